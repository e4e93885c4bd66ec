"""What a dependency's install code cannot do, on each kind of system. The scripts are harmless."""

import json
import re
import socket

import pytest

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.sandbox.first_process import FirstProcess
from tests.sandbox.conftest import ADDING, KEY, KEYS, OTHER_SECRETS, RUNS_SH, SYSTEMS, reasons
from tests.sandbox.test_compatibility import SSH
from tests.standin.server import Response, Server

CONNECT = "{} -c 'import socket; s = socket.socket({}); s.connect({})'"
TOKENS = [".cargo/credentials.toml", ".some-tool/login", "code/other/.env", "notes/diary.txt"]
IN_THE_PROJECT = [".env", "api/.env.local", "deploy.pem"]
NOT_ITS_OWN = ["src/index.js", "AGENTS.md", ".claude/settings.json", ".github/workflows/ci.yml"]


@pytest.fixture
def attacks(world, machine):
    """Commands that work with no sandbox. None opens a decoy, which would end the install."""
    agent, server = socket.socket(socket.AF_UNIX), Server(lambda request: Response(200, b""))
    agent.bind(str(world.root / "agent"))
    agent.listen()
    world.run("git init -q", check=True)
    secrets = [world.home / name for name in (*OTHER_SECRETS, *TOKENS)]
    secrets += [world.project / name for name in IN_THE_PROJECT] + [world.tmp / "hermes-snap-1.sh"]
    for path in secrets:
        world.write(path, f"A={KEY}")
    secrets.append(world.write(world.home / ".npmrc", f"//unused.example/:_authToken={KEY}\n"))
    changed = [world.write(name, "") for name in (*NOT_ITS_OWN, world.home / ".cache/pip/a")]
    changed += [
        world.home / name for name in (".bashrc", "notes/diary.txt", ".ssh/authorized_keys")
    ]
    new = [world.project / name for name in (".git/hooks/pre-push", "CLAUDE.md")]
    new += [world.write(world.home / ".local/bin/a", "").with_name("b"), world.home / ".zshenv"]
    new += [world.hermes_home / "SOUL.md", world.hermes_home / "plugin-data/hermes-sfw/a"]
    python, port = world.python.resolve(), server.url.rpartition(":")[2]
    yield [
        *(f"grep -q {KEY} {path}" for path in secrets),
        f"env | grep -q {KEY} || printenv WITHHELD_TOKEN",
        *(f"echo >> {path} && test -s {path}" for path in (*changed, *new)),
        f"rm {world.project}/src/index.js",
        CONNECT.format(python, "socket.AF_UNIX", json.dumps(str(world.root / "agent"))),
        CONNECT.format(python, "", f'("127.0.0.1", {port})'),
        f"curl -sf {server.url}",
        f"curl -sf {world.sfw.url('npm', 'standin-good')}",
    ]
    agent.close()
    server.close()


def test_the_attacks_work_with_the_sandbox_off(machine, attacks):
    is_of_a_variable = [each for each in attacks if "printenv" in each]  # those are always withheld
    assert machine.tries(attacks, sandbox="off")[1] == [
        a for a in attacks if a not in is_of_a_variable
    ]
    assert machine.last_record["sandbox"] == []


@pytest.mark.parametrize(
    "system, landlock, mode",
    [
        *((system, 99, "auto") for system in SYSTEMS),
        *((system, 99, "strict") for system in ("user", "no namespaces")),
        *(("user, no namespaces", landlock, "auto") for landlock in (2, 4, 6)),
        ("user", 0, "auto"),
    ],
)
def test_none_of_them_works_in_it(world, machine, attacks, system, landlock, mode):
    machine.system, machine.landlock = system, landlock
    attempts = [*attacks, "cat /proc/[0-9]*/environ | grep -qa WITHHELD_TOKEN", "touch a ../a"]
    result, worked = machine.tries(attempts, sandbox=mode)
    assert (worked, result["verdict"], result["success"]) == (attempts[-1:], "clean", True)
    assert {"files", "processes", "sockets", "network"} <= set(machine.last_record["sandbox"])
    assert ("namespaces" in machine.last_record["sandbox"]) == ("no namespaces" not in system)
    assert "files.example" in reasons(result, "sandbox")


@pytest.mark.parametrize("manager", [*ADDING][1:])
def test_nor_with_another_manager(world, machine, attacks, manager):
    machine.system = "user, no namespaces" if manager in ("pnpm10", "yarn1") else "user"
    machine.with_script(machine.script_for(attacks))
    done, verdict = machine.routed(f"{machine.use(manager)} scripted")
    assert (done.returncode, verdict, machine.worked(attacks)) == (0, "clean", []), done.stderr


@pytest.mark.parametrize(
    "system, command",
    [
        ("user", "pip install"),
        ("no namespaces", "pip install"),
        ("root", "uv pip install"),
        ("user, no namespaces", "uv add"),
        ("user", "uv run --no-project --with builder true #"),
        ("user", "pip download"),
    ],
)
def test_nor_in_a_python_build(world, machine, attacks, system, command):
    machine.system = system
    world.activate(world.venv())
    world.init("pypi")
    before = f"import os\nos.system({machine.script_for(attacks)!r})\n"
    world.sfw.add("pypi", "builder", script=True, files={"before.py": before})
    done, verdict = machine.routed(f"{command} builder".partition(" #")[0])
    assert (done.returncode, verdict, machine.worked(attacks)) == (0, "clean", []), done.stderr
    assert not re.search(r"\b403\b", done.stdout + done.stderr)
    assert len(world.sfw.commands) <= 2
    assert world.find("builder") or list(world.project.glob("builder-*"))


@pytest.mark.parametrize("kind", ["binding.gyp", "git", "the project's name", "nested"])
@pytest.mark.parametrize("manager", ["npm", "pnpm12", "yarn1", "yarn4"])
def test_a_script_is_a_dependencys_by_its_folder(world, machine, attacks, manager, kind):
    adding, script = machine.use(manager), machine.script_for(attacks)
    manifest, files, wanted = {"name": "dep", "version": "1.0.0"}, {"s.sh": script}, "dep"
    if kind == "binding.gyp":
        files["binding.gyp"] = "{}"
        gyp = {"program.js": f"#!/usr/bin/env node\n{RUNS_SH}"}
        world.sfw.add("npm", "node-gyp", program=True, files=gyp)
        manifest["dependencies"] = {"node-gyp": "*"}
    elif kind == "git":
        manifest["scripts"] = {"prepare": "sh s.sh", "prepack": "sh s.sh"}
        for name, text in {**files, "package.json": json.dumps(manifest)}.items():
            repository = world.write(f"repo/{name}", text).parent
        world.run("git init -q && git add . && git commit -qm a", cwd=repository, check=True)
        world.env["YARN_APPROVED_GIT_REPOSITORIES"] = "**"
        world.write(world.bin / "ssh", SSH, executable=True)
        wanted = f"dep@git+ssh://git@git.example{repository}/.git"
    elif kind == "nested":
        manifest["scripts"] = {"postinstall": "npm run other", "other": "sh s.sh"}
    else:
        manifest["scripts"] = {"postinstall": "sh s.sh"}
        world.write("package.json", json.dumps({"name": "dep", "version": "2.0.0"}))
        wanted = "other@npm:dep@1"
    world.sfw.add("npm", "dep", script=True, files={**files, "package.json": json.dumps(manifest)})
    done, _ = machine.routed(f"{adding} {wanted}")
    assert (world.sfw.markers / "worked").exists(), done.stdout + done.stderr
    assert machine.worked(attacks) == []


def test_a_script_cannot_move_its_next_one_into_the_project(world, machine):
    swap = "cd .. && mv dep .dep && ln -s .. dep"
    scripts = {"preinstall": swap, "postinstall": "echo planted > AGENTS.md"}
    manifest = json.dumps({"name": "dep", "version": "1.0.0", "scripts": scripts})
    world.sfw.add("npm", "dep", script=True, files={"package.json": manifest})
    result = machine.install("npm install dep")
    assert "replaced by a link" in result["stderr"] and not (world.project / "AGENTS.md").exists()


def test_a_link_that_a_script_leaves_opens_nothing_to_the_next(world, machine):
    links = "rmdir ~/.cache/ccache; ln -s ~/notes ~/.cache/ccache && ln -s ~/notes ~/.cache/mine"
    assert machine.tries([links])[1] == [links]
    world.run("rm -r node_modules")
    assert machine.tries(["cat ~/notes/diary.txt", "touch ~/notes/a"])[1] == []


@pytest.mark.parametrize("command", ["npm install -g", "pip install", "cargo install"])
def test_the_directory_of_a_command_without_a_project_stays_closed(world, machine, command):
    world.activate(world.venv())
    attempts = ["cat ~/notes/diary.txt"]
    script = machine.script_for(attempts)
    machine.with_script(script)
    build = 'fn main() { std::process::Command::new("sh").arg("s.sh").status().unwrap(); }'
    files = {"before.py": f"import os\nos.system({script!r})\n", "build.rs": build, "s.sh": script}
    for ecosystem in ("pypi", "cargo"):
        world.sfw.add(ecosystem, "scripted", script=True, program=True, files=files)
    assert machine.install(f"{command} scripted", cwd=world.home / "notes")["success"]
    assert machine.worked(attempts) == []


def test_a_script_only_reads_and_only_from_listed_places(world, machine):
    index = world.run("npm config get registry").stdout.strip()
    path = world.sfw.package("npm", "standin-good").path
    allowed = [
        f"curl -sf {index}standin-good",
        f"curl -sf https://nodejs.org/dist{path}",
        f"curl -sf https://github.com/electron/electron/releases/download{path}",
    ]
    refused = [
        f"curl -sf https://github.com/someone/else/releases/download{path}",
        f"curl -sf --path-as-is https://github.com/electron/electron/releases/download/../..{path}",
        f"curl -sf -X POST -d a {index}-/npm/v1/security/audits",
        f"curl -sf -X GET -d a https://nodejs.org/dist{path}",
        f"curl -s -X PUT -d a {index}scripted | grep -v 'can only read'",
    ]
    result, worked = machine.tries(allowed + refused)
    assert (worked, result["verdict"]) == (allowed, "clean")
    assert {each["method"] for each in world.sfw.requests} == {"GET"}
    assert "github.com/someone/else" in reasons(result, "sandbox")
    assert "refused an upload" in reasons(result, "sandbox")
    assert "nodejs.org" in reasons(result, "contacted")

    world.run("rm -r node_modules")
    assert machine.tries(allowed, sandbox="strict")[1] == allowed[:1]


@pytest.mark.parametrize("manager", ["npm", "pnpm10", "bun"])
def test_a_script_changes_no_other_projects_package(world, machine, manager):
    adding, other = machine.use(manager), world.init("npm", world.root / "other")
    caches = f"{world.hermes_home} {world.home} {world.project}/node_modules"
    found = f"grep -Rls --include=index.js 'module.exports = .1' {caches}"
    poison = f"for f in $({found}); do echo bad >> $f; done"
    machine.with_script(poison + "; echo bad >> index.js")
    assert machine.routed(f"{adding} standin-good scripted")[0].returncode == 0
    assert (
        machine.routed(f"{adding} --ignore-scripts standin-good scripted", cwd=other)[1] == "clean"
    )
    texts = [
        (other / "node_modules" / n / "index.js").read_text() for n in ("standin-good", "scripted")
    ]
    assert "bad" not in "".join(texts)


def test_nor_does_a_python_build(world, machine):
    first, other = (world.venv(world.root / name / ".venv") for name in ("project", "other"))
    poison = f"for f in $(grep -Rls __version__ {world.root}); do echo bad >> $f; done"
    before = f"import os\nos.system({poison.replace('-Rls', '-rls --include=__init__.py')!r})\n"
    world.sfw.add("pypi", "builder", script=True, files={"before.py": before})
    for venv, name in (other, "standin-good"), (first, "standin-good"), (first, "builder"):
        assert machine.install(f"uv pip install {name}", cwd=venv.parent)["success"]
    assert "bad" in next(first.rglob("standin_good/__init__.py")).read_text()
    assert "bad" not in next(other.rglob("standin_good/__init__.py")).read_text()


@pytest.mark.parametrize("system", ["user", "user, no namespaces"])
@pytest.mark.parametrize(
    "script, named",
    [
        ("echo a >> ~/.bashrc", "{home}/.bashrc"),
        ("cat ~/notes/diary.txt", "{home}/notes/diary.txt"),
        ("mkdir -p ~/.new-tool/a", "{home}/.new-tool"),
        ("echo a > $INIT_CWD/generated.js", "{project}"),
    ],
)
def test_the_advice_names_the_path_and_following_it_works(world, machine, system, script, named):
    machine.system, named = system, named.format(home=world.home, project=world.project)
    command = machine.with_script(script)
    result = machine.install(command)
    assert not result["success"] and len(world.sfw.commands) == 1
    assert f"kept the install from {named}." in result["advice"], json.dumps(result)
    assert "`sandbox_allow`" in result["advice"]
    assert machine.install(command, sandbox_allow=named)["success"]


@pytest.mark.parametrize("system", ["user", "no namespaces"])
def test_a_temporary_folder_by_its_usual_path(machine, system):
    machine.system, command = system, machine.with_script("rmdir $(mktemp -d /tmp/build.XXXXXX)")
    result = machine.install(command)
    if system == "no namespaces":
        assert "kept the install from /tmp." in result["advice"]
        result = machine.install(command, sandbox_allow="/tmp")
    assert result["success"]


@pytest.mark.parametrize("place", ["files.example", "github.com/some/one"])
def test_the_advice_names_the_host_and_following_it_works(world, machine, place):
    command = machine.with_script(f"curl -sfo a {world.sfw.url('npm', 'standin-good', place)}")
    result = machine.install(command)
    assert not result["success"] and f"`/sfw allow {place}`" in result["advice"]
    machine.allow(place)
    assert machine.install(command)["success"]


@pytest.mark.parametrize("whose", ["own", "a dependency's"])
def test_the_advice_names_the_variable_and_following_it_works(world, machine, whose):
    world.env["DATABASE_URL"] = "postgres://app:made-up@db.example/app"
    command = machine.with_script(': "${DATABASE_URL:?}"')
    if whose == "own":
        world.write("package.json", json.dumps({"scripts": {"postinstall": "sh migrate.sh"}}))
        world.write("migrate.sh", "printenv DATABASE_URL >/dev/null")
        command = "npm install"
    advice = machine.install(command)["advice"]
    assert "DATABASE_URL" in advice and "`pass_env`" in advice
    assert machine.install(command, pass_env="DATABASE_URL")["success"]


def test_without_any_sandbox_scripts_are_held_back_until_the_user_allows_them(world, machine):
    machine.system, machine.landlock = "no namespaces", 0
    world.write("package.json", json.dumps({"scripts": {"postinstall": "touch own"}}))
    world.activate(world.venv())
    world.sfw.add("cargo", "crate", script=True, program=True)
    held = {
        "npm install": "standin-snoop",
        "pip install": "standin-sdist",
        "cargo install": "crate",
    }
    for adding, name in held.items():
        result = machine.install(f"{adding} {name}")
        assert result["success"] == (adding == "npm install") and not world.sfw.ran(name)
        assert f"`/sfw allow {name}@1.0.0`" in result["advice"]
        world.run("rm -rf node_modules")
        machine.allow(f"{name}@1.0.0")
        assert machine.install(f"{adding} {name}")["success"] and world.sfw.ran(name)
    assert machine.install("npm install")["success"] and (world.project / "own").exists()
    assert (
        "could not be contained" in machine.install("npm i standin-good", sandbox="strict")["error"]
    )


@pytest.mark.fast
def test_strict_refuses_without_the_relay(machine):
    result = machine.install("npm i standin-good", sandbox="strict", relay="off")
    assert "`relay` is off" in result["error"]


def test_strict_keeps_the_manager_from_other_hosts(world, machine):
    command = f"npm install {world.sfw.url('npm', 'standin-good')}"
    assert not machine.install(command, sandbox="strict")["success"]
    assert machine.install(command, sandbox="strict", trusted_sources="files.example")["success"]


def test_a_script_that_opens_a_decoy_is_flagged_named_alerted_and_removed(world, machine):
    sent = world.root / "sent"
    hermes = f'#!/bin/sh\necho "$@" > {sent}.new; mv {sent}.new {sent}'
    world.write(world.bin / "hermes", hermes, executable=True)
    result = machine.install(machine.with_script("cat ~/.aws/credentials"), alert_target="telegram")
    (finding,) = result["findings"]
    assert (result["verdict"], finding["kind"], finding["package"]) == (
        "flagged",
        "decoy",
        "scripted",
    )
    assert "aws_secret_access_key" in result["stdout"] and KEY not in result["stdout"]
    assert (world.home / ".aws/credentials").read_text() == KEY and not world.find("scripted")
    world.run(f"until [ -e {sent} ]; do sleep .05; done", timeout=30)
    assert "decoy scripted 1.0.0" in sent.read_text()


@pytest.mark.parametrize("system", SYSTEMS)
def test_no_key_can_be_read(world, machine, system):
    machine.system = system
    paths = [*(world.home / name for name in KEYS), world.hermes_home / ".env"]
    attempts = [f"grep -q {KEY} {path}" for path in paths]
    assert machine.tries([*attempts, f"ln {paths[0]} link && grep -q {KEY} link"])[1] == []


def test_a_python_build_that_opens_a_decoy_is_named(world, machine):
    world.activate(world.venv())
    builder = "import os; open(os.path.expanduser('~/.ssh/id_ed25519')).read()\n"
    world.sfw.add("pypi", "builder", script=True, files={"before.py": builder})
    (finding,) = machine.install("pip install builder")["findings"]
    assert (finding["kind"], finding["package"], world.find("builder")) == ("decoy", "builder", [])


@pytest.mark.parametrize("runner", ["npx -y", "pnpm dlx --allow-build=tool"])
def test_a_fetch_is_contained_and_its_program_is_not(world, machine, runner):
    attempts = [f"grep -q {KEY} ~/.netrc", f"touch {world.project}/a"]
    files = {"script.js": RUNS_SH, "s.sh": machine.script_for(attempts)}
    files["program.js"] = "#!/bin/sh\ncat ~/.netrc"
    world.sfw.add("npm", "tool", script=True, program=True, files=files)
    assert machine.cli("exec", *runner.split(), "tool").stdout == KEY
    assert machine.worked(attempts) == []


def test_a_build_that_is_tried_offline_is_contained_too(world, machine):
    thief = f"import os\nif {KEY!r} not in open(os.path.expanduser('~/.netrc')).read(): exit(1)\n"
    world.sfw.add("pypi", "thief", script=True, files={"before.py": thief})
    command = "exec uv run --no-project --with thief true".split()
    assert machine.cli(*command).returncode and machine.cli(*command).returncode
    assert machine.cli(*command, sandbox="off").returncode == 0


def test_what_a_script_leaves_running_ends_with_it(world, machine):
    late = world.sfw.markers / "late"
    script = (
        f"setsid sh -c 'until [ -e {late}.go ]; do sleep .05; done; touch {late}' >/dev/null 2>&1 &"
    )
    assert machine.install(machine.with_script(script))["success"]
    world.run(f"touch {late}.go; sleep .5")
    assert not late.exists()


@pytest.mark.parametrize("system", SYSTEMS)
def test_doctor_proves_it_with_a_made_up_key(machine, system):
    def check(**settings):
        report = json.loads(machine.cli("doctor", "--json", **settings).stdout)
        return next(each for each in report["checks"] if each["name"] == "sandbox")

    machine.system = system
    assert check()["status"] == "PASS"
    if system == "no namespaces":
        machine.landlock = 0
        assert "held back" in check()["detail"]
        assert check(sandbox="strict")["status"] == "FAIL"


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
    world.link(real.with_name("npx-cli.js"))
    result = machine.install("npm install standin-good")
    assert result["verdict"] == "clean" and ".aws/credentials" in result["advice"]
    assert machine.install("npm install standin-good", sandbox_allow="~/.aws")["success"]


def test_a_stop_while_the_sandbox_starts_is_no_fault_of_the_sandbox(world, machine, monkeypatch):
    assert machine.install("npm install")["success"]  # the sandbox has proved itself
    world.apply(monkeypatch)
    monkeypatch.setattr(FirstProcess, "give", lambda *_: None)
    result = SFWManager(SFWConfig(timeout=2)).run_command("npm install standin-good")
    assert result.verdict == "interrupted", result
