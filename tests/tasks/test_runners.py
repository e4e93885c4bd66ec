"""Each real task runner, behind the stand-in: a good package arrives, and malware does not."""

import json
from pathlib import Path

import pytest

from tests.hermes.host import verdict
from tests.tasks.hooks import BACKEND, HOOK, allow_hooks

BAD = "standin-malicious"
PROJECT = '[project]\nname = "app"\nversion = "1"\n'
SETUP = {"scripts": {"setup": "npm install --no-save NAME"}}


def package(**fields):
    return json.dumps({"name": "app", "version": "1.0.0", **fields})


WORKSPACE = {
    "package.json": package(workspaces=["packages/*"], packageManager="npm@11.19.1"),
    "packages/a/package.json": package(name="@x/a", **SETUP),
}
PNPM_WORKSPACE = {
    "package.json": package(),
    "pnpm-workspace.yaml": "packages: [packages/*]\n",
    "packages/a/package.json": package(name="@x/a", scripts={"prep": "pnpm add NAME"}),
}
NPMRC = "npm_config_globalconfig"  # without it, npm would read the settings of the real machine
TURBO_TASKS = {"build": {"dependsOn": ["setup"]}, "setup": {}}
TOX = {"tox.ini": "[testenv]\nskip_install = true\ndeps = NAME\n"}
# Each command, with the tools and the files that it needs.
CASES = {
    "make deps": ([], {"Makefile": "include mk/*.mk\n", "mk/a.mk": "deps:\n\tpip install NAME\n"}),
    "make -C sub": ([], {"sub/Makefile": "a:\n\tsh ./a.sh\n", "sub/a.sh": "uv pip install NAME"}),
    "sfw make": ([], {"Makefile": "a:\n\t$$(echo n)pm install NAME\n"}),
    "just deps": (["just"], {"justfile": "deps:\n    yarn add NAME\n"}),
    "task deps": (["task"], {"Taskfile.yml": "version: '3'\ntasks:\n  deps: pnpm add NAME\n"}),
    "MISE_YES=1 MISE_OFFLINE=1 mise run deps": (
        ["mise"],
        {"mise.toml": '[tasks.deps]\nrun = "bun add NAME"\n'},
    ),
    "tox": (["tox"], TOX),
    "uv run --no-project tox": (["tox"], TOX),
    "tox -e js": (
        ["tox"],
        {
            "tox.ini": f"[testenv:js]\nskip_install = true\npass_env = {NPMRC}\n"
            "allowlist_externals=*\ncommands=npm i NAME\n"
        },
    ),
    "nox": (["nox"], {"noxfile.py": "import nox\n@nox.session\ndef a(s): s.install('NAME')\n"}),
    "hatch run true": (
        ["hatch"],
        {
            "pyproject.toml": PROJECT
            + '[tool.hatch.envs.default]\nskip-install = true\ndependencies = ["NAME"]\n'
        },
    ),
    "pyproject-build --wheel": (
        ["pyproject-build"],
        {
            "pyproject.toml": '[build-system]\nrequires = ["NAME"]\nbuild-backend = "backend"\n'
            'backend-path = ["."]\n',
            "backend.py": BACKEND % {"name": "app"},
        },
    ),
    "pip-sync --python-executable .venv/bin/python": (
        ["pip-sync"],
        {"requirements.txt": "NAME==1.0.0"},
    ),
    "npm run setup -w @x/a": ([], WORKSPACE),
    "pnpm --filter @x/a prep": ([], PNPM_WORKSPACE),
    "pnpm -r run prep": ([], PNPM_WORKSPACE),
    "run-s 'set*'": (["run-s"], {"package.json": package(**SETUP)}),
    "concurrently npm:setup": (["concurrently"], {"package.json": package(**SETUP)}),
    "TURBO_TELEMETRY_DISABLED=1 turbo run build": (
        ["turbo"],
        {
            **WORKSPACE,
            "turbo.json": json.dumps({"tasks": TURBO_TASKS, "globalPassThroughEnv": [NPMRC]}),
        },
    ),
    "ni NAME": (["ni"], {"package-lock.json": '{"lockfileVersion": 3}'}),
    "nr setup": (["ni"], {"package.json": package(**SETUP), "package-lock.json": "{}"}),
}


def check(world, host, command, files, name):
    for path, text in files.items():
        world.write(path, text.replace("NAME", name))
    result = host().terminal(command.replace("NAME", name))
    assert world.raw_hosts == []
    if name == BAD:
        assert (verdict(result), result["sfw"]["blocked"]) == ("blocked", [BAD]), result
        assert result["exit_code"] and not world.find(BAD) and not world.sfw.ran(BAD)
    else:
        assert (verdict(result), result["exit_code"]) == ("clean", 0), result
        assert any(name in each["path"].replace("_", "-") for each in world.sfw.requests)


@pytest.mark.parametrize("name", ["standin-good", BAD])
@pytest.mark.parametrize("command", CASES)
def test_a_task_runner(world, host, command, name):
    tools, files = CASES[command]
    world.use(*tools)
    world.init("npm")
    world.activate(world.venv())
    check(world, host, command, files, name)


@pytest.mark.parametrize("name", ["standin-good", BAD])
@pytest.mark.parametrize("tool", ["pre-commit", "prek"])
def test_a_hook_runner(world, host, tool, name):
    allow_hooks(world, tool)
    check(world, host, f"{tool} run -a", {".pre-commit-config.yaml": HOOK}, name)


def test_install_peerdeps(world, host):
    world.use("install-peerdeps")
    world.env |= world.open_proxy().env  # for its look-ups
    world.init("npm")
    result = host().terminal("install-peerdeps standin-carrier --silent")
    assert (verdict(result), world.find(BAD)) == ("blocked", []), result


def test_a_task_gets_the_isolated_caches_and_the_settings(world, host):
    world.init("npm")
    world.write("Makefile", "a:\n\tnpm i standin-fresh standin-snoop\n\tpip install standin-good\n")
    result = host(min_release_age="7d", install_scripts=False).terminal("make")
    assert result["sfw"]["installed"][:1] == ["standin-fresh"]
    manifest = Path(world.find("standin-fresh")[0], "package.json")
    assert json.loads(manifest.read_text())["version"] == "1.0.0"
    assert not world.sfw.ran("standin-snoop")
    assert not (world.home / ".npm/_cacache").exists() and not (world.home / ".cache/pip").exists()


def test_a_hook_from_git_is_an_unchecked_source(world, host):
    world.use("pre-commit")
    world.run("git init -q", check=True)
    world.write(
        ".pre-commit-config.yaml", "repos: [{repo: 'https://git.example/a', rev: a, hooks: []}]"
    )
    result = host().terminal("pre-commit run -a")
    assert verdict(result) == "unchecked" and "git.example" in str(result["sfw"]["findings"])
