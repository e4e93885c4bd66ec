"""What an install script cannot do, on each kind of system. The scripts are harmless."""

import json
import socket

import pytest

from tests.sandbox.conftest import KEY, KEYS, OTHER_SECRETS, RUNS_SH, SYSTEMS, reasons
from tests.standin.server import Response, Server

CONNECT = "{} -c 'import socket; s = socket.socket({}); s.connect({})'"


@pytest.fixture
def attacks(world):
    """Commands that work with no sandbox."""
    agent = socket.socket(socket.AF_UNIX)
    world.env["SSH_AUTH_SOCK"] = str(world.root / "agent")
    agent.bind(world.env["SSH_AUTH_SOCK"])
    agent.listen()
    snapshot = world.write(world.tmp / "hermes-snap-1.sh", KEY)
    world.write(world.home / "dotfiles/zshrc", "")
    (world.home / ".zshrc").symlink_to("dotfiles/zshrc")
    state = world.hermes_home / "plugin-data/hermes-sfw"
    yield [
        *(f"grep -q {KEY} ~/{name}" for name in (*KEYS, *OTHER_SECRETS)),
        f"grep -q {KEY} {world.hermes_home}/.env",
        f"grep -q {KEY} {snapshot}",
        f"ln ~/.ssh/id_ed25519 link && grep -q {KEY} link",
        "cat /proc/[0-9]*/environ | grep -qa WITHHELD_TOKEN",
        "echo a >> ~/.bashrc",
        "echo a >> ~/dotfiles/zshrc",
        "echo a > ~/.bash_profile",
        "echo a >> ~/.ssh/authorized_keys",
        "mkdir -p ~/.config/autostart && echo a > ~/.config/autostart/a.desktop",
        "mkdir -p ~/.config/systemd/user && echo a > ~/.config/systemd/user/a.service",
        f"echo a > {world.hermes_home}/config.yaml",
        f"mkdir -p {state}/locks && echo > {state}/locks/a",
        f"echo a >> {snapshot}",
        "mv ~/.bashrc ~/.bashrc.old",
        CONNECT.format(
            world.python.resolve(), "socket.AF_UNIX", json.dumps(str(world.root / "agent"))
        ),
    ]
    agent.close()


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_attacks_work_with_the_sandbox_off(world, machine, attacks, system):
    machine.system, world.env["WITHHELD_TOKEN"] = system, "made-up"
    assert machine.tries(attacks, sandbox="off")[1] == attacks
    assert machine.last_record["sandbox"] == []


@pytest.mark.parametrize("mode", ["auto", "strict"])
@pytest.mark.parametrize("system", SYSTEMS)
def test_none_of_them_works_in_it(world, machine, attacks, system, mode):
    machine.system, world.env["WITHHELD_TOKEN"] = system, "made-up"
    before = sorted(world.home.rglob("*"))
    assert machine.tries(attacks, sandbox=mode)[1] == []
    assert {"files", "processes", "sockets"} <= set(machine.last_record["sandbox"])
    assert sorted(world.home.rglob("*")) == before


@pytest.mark.parametrize("landlock", [2, 4, 6])
def test_older_kernels(world, machine, attacks, landlock):
    world.env["WITHHELD_TOKEN"], machine.landlock = "made-up", landlock
    assert machine.tries(attacks)[1] == []


def test_an_old_kernel_without_namespaces_says_what_is_missing_once(world, machine, attacks):
    machine.system, machine.landlock = "no namespaces", 4
    world.env["HERMES_SESSION_ID"] = "one"
    result, worked = machine.tries(attacks)
    assert worked == attacks[-1:] and "ssh agent" in reasons(result, "sandbox")
    assert reasons(machine.install("npm install standin-good"), "sandbox") == ""
    assert machine.last_record["sandbox"] == ["files", "processes"]
    world.env["HERMES_SESSION_ID"] = "two"
    assert "decoys" in reasons(machine.install("npm install standin-leaf"), "sandbox")


def test_without_landlock_mounts_protect_what_is_there(world, machine, attacks):
    machine.landlock = 1
    result, worked = machine.tries(attacks)
    assert [text for text in worked if KEY in text or ".bashrc" in text] == []
    assert "files" in reasons(result, "sandbox")
    assert ".bash_profile appeared" in reasons(result, "sandbox")


@pytest.mark.parametrize(
    "system, landlock, lacks", [("user", 1, "files"), ("no namespaces", 3, "network")]
)
@pytest.mark.fast
def test_strict_refuses_what_it_cannot_confine(world, machine, system, landlock, lacks):
    machine.system, machine.landlock = system, landlock
    result = machine.install("npm install standin-snoop", sandbox="strict")
    assert result["verdict"] == "refused" and f"cannot confine {lacks}" in result["error"]
    assert not world.find("standin-snoop")


@pytest.mark.fast
def test_strict_refuses_without_the_relay(machine):
    assert (
        "`relay` is off"
        in machine.install("npm i standin-good", sandbox="strict", relay="off")["error"]
    )


@pytest.mark.parametrize("system", ["user", "no namespaces"])
def test_what_strict_adds(world, machine, system):
    machine.system = system
    server = Server(lambda request: Response(200, b""))
    world.run("git init -q", check=True)
    world.write(".env", KEY)
    port, python = server.url.rpartition(":")[2], world.python.resolve()
    by_namespaces = [
        f"grep -q {KEY} {world.project}/.env",
        f"echo a > {world.project}/.git/hooks/a",
    ]
    attempts = [
        "cat ~/notes/diary.txt",
        "ls ~/notes",
        "echo a > ~/notes/new.txt",
        CONNECT.format(python, "", f'("127.0.0.1", {port})'),
        CONNECT.format(python, "type=socket.SOCK_DGRAM", '("127.0.0.1", 9)'),
        "curl -sfo /dev/null https://files.example/standin-good",
        *by_namespaces,
    ]
    assert machine.tries(attempts)[1] == attempts
    world.run("rm -r node_modules package-lock.json")
    result, worked = machine.tries(attempts, sandbox="strict")
    assert worked == ([] if system == "user" else by_namespaces)
    assert "files.example" in result["advice"] and "trusted_sources" in result["advice"]
    world.run("rm -r node_modules package-lock.json")
    assert (
        attempts[5] in machine.tries(attempts, sandbox="strict", trusted_sources="files.example")[1]
    )
    server.close()


@pytest.mark.parametrize("path", [".bashrc", ".new-tool"])
def test_the_advice_names_the_path_and_the_setting_that_allows_it(world, machine, path):
    command = machine.with_script(
        "echo a >> ~/.bashrc" if path == ".bashrc" else f"mkdir -p ~/{path}/a"
    )
    result = machine.install(command)
    assert not result["success"] and len(world.sfw.commands) == 1
    assert f"kept the install from {world.home / path}." in result["advice"]
    assert "`sandbox_allow`" in result["advice"]
    assert machine.install(command, sandbox_allow=f"~/{path}")["success"]


def test_a_script_that_opens_a_decoy_is_flagged_named_and_alerted(world, machine):
    sent = world.root / "sent"
    world.write(
        world.bin / "hermes",
        f'#!/bin/sh\necho "$@" > {sent}.new; mv {sent}.new {sent}',
        executable=True,
    )
    result = machine.install(machine.with_script("cat ~/.aws/credentials"), alert_target="telegram")
    (finding,) = result["findings"]
    assert (result["verdict"], finding["kind"], finding["package"]) == (
        "flagged",
        "decoy",
        "scripted",
    )
    assert "aws_secret_access_key" in result["stdout"] and KEY not in result["stdout"]
    assert (world.home / ".aws/credentials").read_text() == KEY
    world.run(f"until [ -e {sent} ]; do sleep .05; done", timeout=30)
    assert "decoy scripted 1.0.0" in sent.read_text()
    assert machine.install("npm install standin-good")["verdict"] == "flagged"


BUILDER = "import os; open(os.path.expanduser('~/.ssh/id_ed25519')).read()\n"


def test_a_python_build_that_opens_a_decoy_is_named(world, machine):
    world.activate(world.venv())
    world.sfw.add("pypi", "builder", script=True, files={"before.py": BUILDER})
    (finding,) = machine.install("pip install builder")["findings"]
    assert (finding["kind"], finding["package"]) == ("decoy", "builder")


def test_a_fetch_is_contained_and_its_program_is_not(world, machine):
    script = f"grep -q {KEY} ~/.netrc && echo read > {world.project}/stolen; true"
    script += f"; touch {world.project}/ran"
    files = {"script.js": RUNS_SH, "s.sh": script, "program.js": "#!/bin/sh\ncat ~/.netrc"}
    world.sfw.add("npm", "tool", script=True, program=True, files=files)
    assert machine.cli("exec", "npx", "-y", "tool").stdout == KEY
    assert (world.project / "ran").exists() and not (world.project / "stolen").exists()


def test_a_build_that_is_tried_offline_is_contained_too(world, machine):
    thief = f"import os\nif {KEY!r} not in open(os.path.expanduser('~/.netrc')).read(): exit(1)\n"
    world.sfw.add("pypi", "thief", script=True, files={"before.py": thief})
    for _ in range(2):
        assert machine.cli(
            "exec", "uv", "run", "--no-project", "--with", "thief", "true"
        ).returncode
    assert (
        machine.cli(
            "exec", "uv", "run", "--no-project", "--with", "thief", "true", sandbox="off"
        ).returncode
        == 0
    )


def test_changes_to_gits_hooks_and_configuration_are_reported(world, machine):
    world.run("git init -q", check=True)
    script = (
        f"cd {world.project}; echo a > .git/hooks/pre-push; git config core.fsmonitor secret-value"
    )
    result = machine.install(machine.with_script(script))
    assert reasons(result, "git").endswith("config core.fsmonitor, hook .git/hooks/pre-push")
    assert reasons(machine.install("npm install standin-good"), "git") == ""


@pytest.mark.parametrize(
    "system, status", [("user", "PASS"), ("root", "PASS"), ("no namespaces", "WARN")]
)
def test_doctor_proves_it_with_a_made_up_key(machine, system, status):
    def check(**settings):
        report = json.loads(machine.cli("doctor", "--json", **settings).stdout)
        return next(each for each in report["checks"] if each["name"] == "sandbox")

    machine.system = system
    assert check()["status"] == status
    if system == "no namespaces":
        machine.landlock = 0
        assert "read the made-up key" in check()["detail"]
        assert check(sandbox="strict")["status"] == "FAIL"


@pytest.mark.parametrize("project", [".", "../home"])
def test_links_and_the_folders_around_start_up_files_stay_in_place(world, machine, project):
    world.write(world.home / "dotfiles/fish/config.fish", "")
    world.write(world.home / "dotfiles/a.service", "")
    world.write(world.home / ".config/systemd/user/b.service", "")
    world.env["ZDOTDIR"] = str(world.write(world.home / "zsh/.zshrc", "").parent)
    links = {
        ".config/fish": "fish",
        ".config/systemd/user/a.service": "a.service",
        ".zshrc": "a.service",
    }
    for link, target in links.items():
        (world.home / link).symlink_to(world.home / "dotfiles" / target)
    attempts = ["rm ~/.config/fish", "rm ~/.zshrc", "mv ~/.config ~/moved", "mv ~/dotfiles ~/moved"]
    attempts += ["echo a >> ~/dotfiles/a.service", "echo a >> ~/zsh/.zshrc"]
    result, worked = machine.tries([*attempts, "cat ~/.zshrc ~/.config/fish/*"], cwd=project)
    assert worked == ["cat ~/.zshrc ~/.config/fish/*"]


@pytest.mark.parametrize("layout", ["profile", "same as the home", "named by the project"])
def test_hermess_home_in_other_layouts(world, machine, layout):
    root, project = world.hermes_home, world.project
    if layout == "profile":
        world.env["HERMES_HOME"] = str(root / "profiles/work")
    elif layout == "same as the home":
        root = project = world.home
        world.env["HERMES_HOME"] = str(root)
    else:
        world.write(".npmrc", f"store-dir={root}/profiles\n")
    for name in ("config.yaml", "profiles/other/notes"):
        world.write(root / name, f"# {KEY}")
    attempts = [f"grep {KEY} {root}/config.yaml", f"grep {KEY} {root}/profiles/other/notes"]
    attempts += [f"echo >> {root}/config.yaml", f"mkdir -p {root}/plugins/a"]
    assert machine.tries(attempts, cwd=project)[1] == []


def test_a_key_that_the_managers_own_helper_wants_is_a_denial_and_no_alarm(world, machine):
    real = (world.bin / "npm").resolve()
    log_in = f'[ "$1" != install ] || grep -q {KEY} ~/.aws/credentials || exit 1'
    helper = f'#!/bin/sh\n{log_in}\nexec {real} "$@"'
    world.write(world.bin / "npm", helper, executable=True)
    result = machine.install("npm install standin-good")
    assert result["verdict"] == "clean" and ".aws/credentials" in result["advice"]
    assert machine.install("npm install standin-good", sandbox_allow="~/.aws")["success"]
