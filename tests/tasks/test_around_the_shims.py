"""Ordinary set-ups put a folder before our shims. The call is an install like any other."""

import json
import signal
import subprocess
import time

import pytest

from hermes_sfw.policy.allowances import Allowances
from hermes_sfw.profile import Profile
from hermes_sfw.tasks import shims
from tests.hermes.host import verdict

KEY, BAD = "made-up-key", "standin-malicious"


def with_scripts(world, **scripts):
    manifest = {"name": "app", "version": "1.0.0", "scripts": scripts}
    world.write("package.json", json.dumps(manifest))


def was_contained(world, result):
    kinds = {each["kind"] for each in result["sfw"]["findings"]}
    has_no_secret = "MY_TOKEN" not in world.sfw.environment_of("standin-snoop")
    return verdict(result) == "clean" and has_no_secret and "sandbox" not in kinds


@pytest.fixture(autouse=True)
def secret(world):
    world.init("npm")
    world.env["MY_TOKEN"] = KEY


@pytest.mark.parametrize(
    "tool, script",
    [
        ("npm", "export PATH=BIN:$PATH; npm install standin-snoop"),
        ("npm", 'export NODE_OPTIONS="$NODE_OPTIONS --no-warnings"; BIN/npm i standin-snoop'),
        ("npm", "$(command -v node) --no-warnings BIN/npm install standin-snoop"),
        ("npm", "$npm_execpath install standin-snoop"),
        ("yarn1", "yarn add standin-snoop"),
        ("yarn1", "yarn --cwd client"),
        ("yarn4", "yarn add standin-snoop"),
    ],
)
def test_a_node_manager_comes_to_us_by_any_way(world, host, tool, script):
    world.use(tool)
    with_scripts(world, setup=script.replace("BIN", str(world.bin)))
    world.write("client/package.json", '{"dependencies": {"standin-snoop": "1"}}')
    if tool == "yarn4":
        world.write(".yarnrc.yml", "enableScripts: true\n")
        world.run("touch yarn.lock && yarn install", check=True)
    result = host().terminal(f"{tool.rstrip('14')} run setup")
    assert result["exit_code"] == 0 and was_contained(world, result), result
    assert "standin-snoop" in result["sfw"]["installed"]


def test_yarn_in_a_yarn_script_takes_no_malware_from_the_users_cache(world, host):
    world.init("npm", "../other")
    world.run("yarn add standin-snoop", cwd="../other", env=world.open_proxy().env, check=True)
    next(world.sfw.markers.glob("*snoop*")).unlink()
    world.sfw.set_verdict("standin-snoop", "malicious")
    with_scripts(world, setup="yarn global add standin-snoop")
    assert verdict(host().terminal("yarn setup")) == "blocked"
    assert not world.sfw.ran("standin-snoop")


def test_a_yarn_that_installs_nothing_has_no_verdict_at_its_first_start(world, host):
    with_scripts(world, all="yarn -s one && yarn -s update", one="echo 1", update="echo 2; exit 4")
    result = host().terminal("yarn -s all")
    assert (verdict(result), result["exit_code"], result["output"].split()) == (None, 4, ["1", "2"])


def test_outside_a_task_the_hook_changes_nothing(world):
    profile = Profile.current(str(world.hermes_home))
    options = shims.variables(world.env, profile, hooks_node=True)["NODE_OPTIONS"]
    code = "console.log(process.argv[2]); process.argv[3] ? setInterval(Date, 99) : process.exit(5)"
    npm = world.write("npm/bin/npm.js", code)
    world.write("npm/package.json", '{"name": "npm"}')
    done = world.run(["node", npm, "install"], env={"NODE_OPTIONS": options})
    assert (done.returncode, done.stdout) == (5, "install\n")
    env = {**world.env, "NODE_OPTIONS": options}
    with subprocess.Popen(["node", npm, "install", "x"], env=env, stdout=subprocess.PIPE) as node:
        assert node.stdout.readline() == b"install\n"
        node.terminate()
        assert node.stdout.read() == b"" and node.wait() == -signal.SIGTERM


def test_the_users_own_script_with_a_managers_name_is_left_alone(world, host):
    world.write("tools/bin/npm.js", "console.log(process.env.MY_TOKEN, typeof gc)")
    world.write("setup.sh", "node --expose-gc tools/bin/npm.js install")
    result = host().terminal("sh setup.sh")
    assert (verdict(result), result["output"].split()) == (None, [KEY, "function"])


def test_the_users_own_certificate_for_yarn_does_not_break_the_net(world, host):
    world.use("yarn4")
    world.env["YARN_HTTPS_CA_FILE_PATH"] = str(world.write("../company.pem", ""))
    world.write("yarn.lock", "")
    world.write("setup.sh", f"NODE_OPTIONS= {world.bin}/yarn add standin-good")
    result = host().terminal("sh setup.sh")
    assert result["exit_code"] == 0 and world.find("standin-good", under="."), result


def test_crates_that_were_compiled_unseen_are_asked_about(world, host):
    manifest = world.init("cargo") / "Cargo.toml"
    world.write(manifest, f'{manifest.read_text()}standin-snoop = "1"\n')
    world.run("cargo fetch && rm Cargo.lock", env=world.open_proxy().env, check=True)
    world.sfw.set_verdict("standin-snoop", "malicious")
    script = f"npm i standin-good; export PATH={world.bin}:$PATH; cargo build --offline"
    world.write("setup.sh", script)
    result = host().terminal("sh setup.sh")
    assert (verdict(result), result["sfw"]["blocked"]) == ("blocked", ["standin-snoop"]), result


def test_crates_that_have_passed_are_no_news(world, host):
    manifest = world.init("cargo") / "Cargo.toml"
    world.write(manifest, f'{manifest.read_text()}standin-good = "1"\n')
    plugin = host()
    assert verdict(plugin.terminal("cargo build")) == "clean"
    assert verdict(plugin.terminal("cargo build --release")) is None


def test_strict_stops_a_manager_that_would_have_no_sandbox(world, host):
    world.activate(world.venv())
    world.write("setup.sh", f"{world.bin}/uv pip install standin-snoop")
    result = host(sandbox="strict").terminal("sh setup.sh")
    assert verdict(result) == "refused" and not world.sfw.ran("standin-snoop"), result


def test_the_verdict_of_a_job_that_it_leaves_comes_with_a_later_call(world, host):
    job = f"until [ -e go ]; do sleep .05; done; npm i {BAD}; touch done"
    world.write("setup.sh", f"({job}) >/dev/null 2>&1 &")
    plugin = host()
    assert verdict(plugin.terminal("sh setup.sh")) is None
    result = plugin.terminal("touch go; until [ -e done ]; do sleep .05; done")
    assert verdict(result) == "blocked"
    time.sleep(2.5)  # its keeper has ended by now, and owes nothing
    assert verdict(plugin.terminal("true")) is None


@pytest.mark.parametrize(
    "line", ['rm -rf "$TMPDIR"/*; npm i standin-good', "npm i standin-noisy 2>&-"]
)
def test_a_script_may_take_away_what_an_install_does_not_need(world, host, line):
    world.write(world.home / ".npmrc", "loglevel=info\n")
    world.write("setup.sh", line)
    result = host().terminal("sh setup.sh")
    assert (verdict(result), result["exit_code"]) == ("clean", 0), result


def test_a_program_goes_on_after_pips_main_or_is_told_why_not(world, host):
    world.activate(world.venv())
    world.write("a.py", "import pip\npip.main(['install', '-q', 'standin-good'])\nprint('went on')")
    world.write("setup.sh", "python a.py")
    plugin = host()
    for command in ("sh setup.sh", "python -m a"):
        result = plugin.terminal(command)
        assert result["exit_code"] == 1 and "would end it" in json.dumps(result), result
    for command in ("python a.py", "PIP_PYTHON= python -m a"):
        result = plugin.terminal(command)
        assert result["exit_code"] == 0 and "went on" in result["output"], result


def test_another_main_is_not_taken_for_pips(world, host):
    world.activate(world.venv())
    world.write("pipeline.py", "main = 1")
    install = "subprocess.run([sys.executable, '-m', 'pip', 'install', 'standin-snoop'])"
    world.write("a.py", f"import subprocess, sys\nfrom pipeline import main\n{install}")
    assert was_contained(world, host().terminal("python a.py"))


def test_a_host_that_the_user_has_allowed_is_open_to_a_manager_in_the_net(world, host):
    world.env |= world.open_proxy().env
    install = "npm install --fetch-retries 0 --registry https://mirror.example/ standin-good"
    world.write("setup.sh", f"NODE_OPTIONS= {world.bin}/{install}")
    plugin = host(unchecked="block")
    assert "/sfw allow mirror.example" in plugin.terminal("sh setup.sh")["sfw"]["advice"]
    Allowances(Profile.current(str(world.hermes_home))).add("mirror.example")
    result = plugin.terminal("sh setup.sh")
    assert (verdict(result), result["exit_code"]) == ("unchecked", 0), result
