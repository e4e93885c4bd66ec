"""What the shims and hooks pass on ends as it would without them."""

import json
import re
import sys

import pytest

from tests.hermes.host import verdict
from tests.tasks.test_around_the_shims import BAD, was_contained, with_scripts

HARMLESS = {
    "pip": ["list", "-V", "-q freeze", "config list", "cache purge", "install -h"],
    "npm": ["-v", "install --help", "pkg get name", "exec --no -c true", "pack --dry-run"],
    "yarn": ["--version", "config set a b", "add --help"],
    "pnpm": ["-v", "add --help", "root", "node -v", "view standin-good"],
}


@pytest.fixture(autouse=True)
def secret(world):
    world.init("npm")
    world.env["MY_TOKEN"] = "made-up"


@pytest.mark.parametrize("manager", HARMLESS)
def test_a_verb_that_downloads_nothing_comes_to_us_only_once(world, host, manager):
    world.activate(world.venv())
    world.env |= world.open_proxy().env
    ways = [manager, f"{world.bin}/{manager}", f"node {(world.bin / manager).resolve()}"]
    ways = ["pip", ".venv/bin/pip", "python -m pip"] if manager == "pip" else ways
    calls = [f"{way} {words}" for way in ways for words in HARMLESS[manager]]
    world.write("a.sh", "".join(f"timeout 20 {call} >/dev/null 2>&1; echo $?\n" for call in calls))
    result = host().terminal("sh a.sh")
    assert (verdict(result), result["output"].split()) == (None, ["0"] * len(calls)), result


@pytest.mark.parametrize(
    "script",
    [
        "PATH=BIN:$PATH; npm i --ignore-scripts standin-snoop && npm rb",
        "PATH=BIN:$PATH; npm insta standin-snoop",
        "BIN/npm --prefix test install standin-snoop",
        "node --stack-size=2000 $(which npm) install standin-snoop",
        "npm i ${HTTPS_PROXY:+--https-proxy $HTTPS_PROXY} standin-snoop",
    ],
)
def test_other_spellings_of_an_install(world, host, script):
    world.write("a.sh", script.replace("BIN", str(world.bin)))
    result = host().terminal("sh a.sh")
    assert result["exit_code"] == 0 and was_contained(world, result), result


def workspace(world):
    world.write("pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\npackages: [a]\n")
    world.write("a/package.json", '{"name": "a"}')


def test_a_call_is_not_taken_for_the_one_around_it(world, host):
    workspace(world)
    world.write("a/add", "#!/bin/sh\npnpm --filter a add standin-snoop\n", executable=True)
    world.write("a.sh", f"PATH={world.bin}:$PATH; pnpm --filter a exec ./add")
    assert was_contained(world, host().terminal("sh a.sh"))


@pytest.mark.parametrize(
    "command",
    [
        "yarn node setup.js",
        "pnpm --filter a exec make",
        "pnpm -r exec make",
        "dotenv run make -C a",
    ],
)
def test_a_script_behind_another_program_is_a_task(world, host, command):
    world.use("dotenv")
    workspace(world)
    world.write(".env", "A=1")
    world.write("setup.js", "require('child_process').execSync('make -C a')")
    world.write("a/Makefile", "all:\n\tcd ui && npm install\n")
    world.write("a/ui/package.json", json.dumps({"dependencies": {BAD: "1"}}))
    assert verdict(host().terminal(command)) == "blocked" and not world.sfw.ran(BAD)


@pytest.mark.parametrize(
    "start", ["poetry run", "poetry -q run --", "poetry run timeout 60 env A=1"]
)
def test_poetry_passes_the_prefix_on(world, host, start):
    world.use("poetry")
    world.init("pypi")
    world.write("a.sh", 'echo "$@"; npm i -s standin-snoop')
    result = host().terminal(f"{start} sh a.sh -x")
    assert result["output"].split() == ["-x"] and was_contained(world, result), result


@pytest.mark.parametrize("manifest", ["", '[project]\nname = "a"\nversion = "1"\n'])
def test_uv_chooses_the_python_outside_a_project_of_its_own(world, host, manifest):
    if manifest:
        world.write("pyproject.toml", f"{manifest}[tool.uv]\nmanaged = false\n")
    world.write("a.py", "import subprocess, sys\nprint(sys.executable)  # pip")
    world.write(world.bin / "python", "#!/bin/sh\nexit 9\n", executable=True)
    python = world.root / "other/python3"
    python.parent.mkdir()
    python.symlink_to(sys._base_executable)
    result = host().terminal(f"uv run --python {python} python a.py")
    assert (result["exit_code"], result["output"].strip()) == (0, str(python)), result


def test_a_manager_that_stores_the_proxy_stores_the_users(world, host):
    world.write("a.sh", 'npm config set https-proxy "$HTTPS_PROXY"')
    assert host().terminal("sh a.sh")["exit_code"] == 0
    assert (world.home / ".npmrc").read_text() == f"https-proxy={world.env['HTTPS_PROXY']}\n"


def test_a_runners_program_keeps_its_arguments(world, host):
    world.write("a.sh", 'npx -y standin-tool --proxy "$HTTPS_PROXY" last')
    assert re.search(r"\[--proxy] \[http\S+] \[last]", host().terminal("sh a.sh")["output"])


def test_stopping_a_hooked_pip_stops_its_install(world, host):
    world.activate(world.venv())
    build = f"import time\nopen({str(world.sfw.markers / 'began')!r}, 'w')\ntime.sleep(20)\n"
    world.sfw.add("pypi", "slow", script=True, files={"before.py": build})
    wait = f"until [ -e {world.sfw.markers}/began ] || ! kill -0 $!; do sleep .05; done"
    world.write("a.sh", f"{{ python -m pip install slow & {wait}; kill $!; }} | cat")
    assert verdict(host().terminal("sh a.sh")) == "interrupted" and not world.find("slow")


def test_a_project_can_be_linked_by_its_name(world, host):
    with_scripts(world)
    world.write("../use/package.json", "{}")
    result = host().terminal("npm link && cd ../use && npm link app")
    assert (verdict(result), result["exit_code"]) == ("clean", 0), result
    assert (world.root / "use/node_modules/app").resolve() == world.project.resolve()


@pytest.mark.parametrize("python", ["python", "../other/bin/python"])
def test_a_python_can_run_the_pip_that_it_finds(world, host, python):
    world.run(f"{sys.executable} -m venv ../other", check=True)
    world.activate(world.venv())
    script = f"{python} $(which pip) --version && {python} $(which pip) install standin-snoop"
    world.write("a.sh", f"{script} && {python} -m pip show -q standin-snoop")
    result = host().terminal("sh a.sh")
    assert result["exit_code"] == 0 and was_contained(world, result), result


def test_xargs_may_fill_in_any_letter(world, host):
    result = host().terminal("echo standin-snoop | xargs -I t npm i t")
    assert result["exit_code"] == 0 and was_contained(world, result), result


@pytest.mark.parametrize(
    "script",
    [
        "pip install -q --report /dev/stdout standin-good | cat",
        "exec 3>out; pip install -q --report /dev/fd/3 standin-good; cat out",
        "{ .venv/bin/pip install -q --report >(cat >&2) standin-good; } 2>&1 | cat",
        "echo standin-good >a.in; uv pip compile -q a.in -o /dev/stdout | cat",
    ],
)
def test_an_output_file_may_be_a_stream(world, host, script):
    world.activate(world.venv())
    world.write("a.sh", script)
    result = host().terminal("bash a.sh")
    assert verdict(result) == "clean" and "standin-good" in result["output"], result
