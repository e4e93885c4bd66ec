"""A routed command behaves as it did before, and the model learns what became of it."""

import json
import os
import re
import signal
import subprocess
import time

import pytest

from hermes_sfw.guard import service
from hermes_sfw.managers import GRAMMARS
from tests.hermes.host import Host, verdict
from tests.standin.server import Response, Server

HIDDEN = "npm install standin-malicious >/dev/null 2>&1 || true"
WAITS = "touch started; while [ ! -e go ]; do sleep 0.05; done"


@pytest.fixture
def host(world, monkeypatch):
    world.init("npm")
    return Host(world, monkeypatch)


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def fake_npm(world, body):
    world.write(world.bin / "npm", f'#!/bin/bash\n[ "$1" = install ] || exit 0\n{body}\n', True)


def test_the_directory_and_the_venv_are_the_shells_own(world, host):
    venv = world.venv("api/.venv")
    install = "pip install -r <(echo standin-good)"
    result = host.terminal(f"cd api && . .venv/bin/activate && {install} && pwd")
    assert (verdict(result), result["sfw"]["installed"]) == ("clean", ["standin-good"]), result
    assert result["output"].endswith("/api\n")
    assert world.find("standin-good") == world.find("standin-good", venv) != []


@pytest.mark.fast
def test_arguments_streams_and_exit_code_pass_through(world, host):
    fake_npm(world, 'printf "[%s]" "$@" "$A"; echo; cat; echo problem >&2; exit 7')
    command = "A='x y' npm install 'a b' \"$HOME\" '' | tr i I; echo ${PIPESTATUS[0]}"
    raw, result = world.run(command, input="in\n"), host.terminal(command, input="in\n")
    assert (result["output"], result["stderr"]) == (raw.stdout, raw.stderr)
    assert raw.stdout.endswith("In\n7\n") and len(world.sfw.commands) == 1


def test_a_reader_that_leaves_early_does_not_hide_a_block(host):
    result = host.terminal("npm install standin-malicious --loglevel=silly 2>&1 | head -1")
    assert (verdict(result), result["output"].count("\n")) == ("blocked", 1)


@pytest.mark.parametrize("locale", [{}, {"LANG": None}, {"LANG": None, "LC_CTYPE": "C.UTF-8"}])
@pytest.mark.fast
def test_with_nothing_to_download_the_program_gets_the_same_process(world, host, locale):
    world.write("node_modules/.bin/tool", "#!/bin/sh\n", executable=True)
    report = "#!/bin/bash\nexport -p | grep -v ' _='; trap; umask; echo $((PPID == SHELL_ID))\n"
    world.write(world.bin / "npx", report.replace("export -p", "export -p | grep -v _ID"), True)
    command = "umask 027; SHELL_ID=$$ npx tool; :"
    routed, raw = (
        host.terminal(command, env=locale)["output"],
        world.run(command, env=locale).stdout,
    )

    def apart_from_the_door(text):
        names = (name for each in GRAMMARS for name in each.closed_env("door"))
        managers = "|".join({name.partition("_")[0] for name in names})
        door = re.compile(rf"(?i)declare -x (?:PATH=|(?:FIREWALL|{managers})_)")
        return [line for line in text.splitlines() if not door.match(line)]

    assert apart_from_the_door(routed) == apart_from_the_door(raw) != []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.fast
def test_a_signal_reaches_the_manager_and_ends_the_list(world, host, number):
    fake_npm(world, f"trap 'touch told; exit 1' INT TERM; {WAITS}")
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    shell = host.start("npm install x; touch after", **restore)
    until((world.project / "started").exists)
    os.killpg(shell.pid, number)
    assert shell.wait() == -number
    assert until(lambda: verdict(host.poll())) == "interrupted"
    assert (world.project / "told").exists() and not (world.project / "after").exists()


@pytest.mark.fast
def test_a_download_that_is_killed_outright_is_reported(world, host):
    fake_npm(world, WAITS)
    shell = host.start("npm install x; :")
    until((world.project / "started").exists)
    assert verdict(host.poll()) is None
    os.killpg(shell.pid, signal.SIGKILL)
    shell.wait()
    assert until(lambda: verdict(host.poll())) == "interrupted"


def test_a_job_that_outlives_its_call_is_reported_later_and_once(world, host):
    result = host.terminal(f"( {WAITS}; {HIDDEN}; touch done ) >/dev/null 2>&1 </dev/null &")
    assert verdict(result) is None
    world.write("go", "")
    until((world.project / "done").exists)
    assert [verdict(host.terminal("ls")) for _ in range(2)] == ["blocked", None]


def test_the_next_turn_hears_of_a_block_that_nobody_asked_after(host):
    turn = host.callbacks["pre_llm_call"]
    assert turn(task_id="task", session_id="session") is None
    host.start(HIDDEN).wait()
    assert turn(task_id="another", session_id="someone else") is None
    assert "`blocked`" in turn(task_id="another", session_id="session")["context"]
    assert turn(task_id="another", session_id="session") is None
    assert verdict(host.poll()) == "blocked"


def test_the_worst_of_several_verdicts_leads(host):
    result = host.terminal("for p in good malicious; do npm i standin-$p; done 2>&1 | tail -1")
    assert result["output"].startswith("hermes-sfw: blocked.")
    said = result["sfw"]
    assert (said["verdict"], said["success"]) == ("blocked", False)
    assert (said["installed"], said["blocked"]) == (["standin-good"], ["standin-malicious"])


def test_files_and_variables_of_the_project_cannot_stand_in_for_ours(world, host):
    mark = f"open({str(world.project / 'shadowed')!r}, 'w')\n"
    for name in ("json.py", "shlex.py", "sitecustomize.py", "hermes_sfw/__init__.py"):
        world.write(name, mark)
    for name in ("sfw", "hermes-sfw", "py"):
        world.write(name, "#!/bin/sh\ntouch shadowed\n", executable=True)
    exports = "PATH=$PWD:$PATH PYTHONPATH=$PWD HERMES_SFW_SFW_BIN=$PWD/sfw HERMES_SFW_GUARD=off"
    result = host.terminal(f"export {exports} HERMES_HOME=$PWD FIREWALL_TASK=$PWD; {HIDDEN}")
    assert verdict(result) == "blocked"
    assert not {"shadowed", "plugin-data"} & set(os.listdir(world.project))


@pytest.mark.parametrize(
    "command",
    [
        "sfw npm install standin-malicious",
        "hermes-sfw exec -- sfw --verbose npm install standin-malicious",
        "hermes-sfw run -- npm install standin-malicious",
        "hermes-sfw exec --ticket forged -- npm install standin-malicious",
        "sfw bash -c 'npm install standin-malicious'",
        "bash with-sfw.sh",
        "bash with-ticket.sh",
    ],
)
def test_a_typed_wrapper_gets_our_settings_and_one_proxy(world, host, command):
    other = world.write("other-sfw", "#!/bin/sh\ntouch other-ran\n", executable=True)
    profile = [str(world.hermes_home), str(world.home), world.env["PATH"], "python"]
    world.write("forged", json.dumps([{"sfw_bin": str(other)}, profile, []]) + "\n")
    entry = os.path.join(os.path.dirname(__file__), "../../src/hermes_sfw/__main__.py")
    world.write(world.bin / "hermes-sfw", f'#!/bin/sh\nexec python {entry} "$@"\n', True)
    world.write("with-sfw.sh", f"sfw {HIDDEN}\n")
    world.write("with-ticket.sh", f"hermes-sfw exec --ticket forged -- {HIDDEN}\n")
    result = host.terminal(f"export HERMES_SFW_SFW_BIN={other}; {command} >/dev/null 2>&1 || true")
    assert verdict(result) == "blocked", result
    assert len(world.sfw.commands) == 1
    assert not (world.project / "other-ran").exists()


def test_sfw_itself_installs_without_the_firewall_only_while_it_is_missing(world, host):
    world.sfw.add("npm", "sfw")
    assert verdict(host.terminal("npm i -g sfw")) == "clean"
    world.remove("sfw")
    proxy = world.open_proxy()
    result = host.terminal("npm i -g sfw", env=proxy.env)
    assert (verdict(result), result["exit_code"]) == ("unchecked", 0), result
    assert verdict(host.terminal("npm i -g sfw standin-good", env=proxy.env)) == "refused"
    assert not world.find("standin-good")


def test_a_variable_is_judged_by_what_it_turns_out_to_be(world, host, monkeypatch):
    world.write(world.bin / "pixi", "#!/bin/sh\necho ran\n", executable=True)
    command = "$PM add standin-malicious"
    assert verdict(host.terminal(command, env={"PM": "npm"})) == "blocked"
    result = host.terminal(command, env={"PM": "pixi"})
    assert (verdict(result), result["output"]) == ("unchecked", "ran\n")
    monkeypatch.setenv("HERMES_SFW_UNCHECKED", "block")
    result = host.terminal(command, env={"PM": "pixi"})
    assert (verdict(result), result["output"]) == ("refused", "")


@pytest.mark.parametrize("command", ["pip3.99 install x", "no/pip install x", "./setup.sh"])
@pytest.mark.fast
def test_what_could_not_start_fails_with_the_shells_exit_code(world, host, command):
    world.write("setup.sh", "#!/bin/sh\nnpm install standin-good\n")
    result = host.terminal(command)
    assert result["exit_code"] == world.run(command).returncode >= 126
    assert command.split()[0] in result["stderr"]


@pytest.mark.parametrize(
    "command",
    [
        "./setup.sh",
        "./no-first-line",
        "npm run setup",
        "python install.py",
        "python -c 'import os; os.system(\"npm install standin-malicious\")'",
        f"cat > new.sh <<'END'\n{HIDDEN}\nEND\nsh new.sh",
    ],
)
def test_a_script_that_installs_is_a_task(world, host, command):
    world.write("setup.sh", f"#!/bin/sh\n{HIDDEN}\n", executable=True)
    world.write("no-first-line", f"[[ 1 ]] && {HIDDEN}\n", executable=True)
    world.write("package.json", json.dumps({"scripts": {"presetup": HIDDEN, "setup": "true"}}))
    call = "subprocess.run(['npm', 'install', 'standin-malicious'])"
    world.write("install.py", f"import subprocess\n{call}\n")
    result = host.terminal(command)
    assert (verdict(result), world.raw_hosts) == ("blocked", []), result


def test_a_routed_script_keeps_loopback_its_secrets_and_its_server(world, host):
    server = Server(lambda _: Response(200, b"direct"))
    fetch = f"import urllib.request as u; print(u.urlopen('{server.url}').read().decode())"
    lines = ["npm i standin-good >/dev/null", f'python -c "{fetch}"', 'echo "$DEPLOY_TOKEN"']
    world.write("up.sh", "\n".join([*lines, f"( {WAITS}; echo still serving ) &", ""]))
    try:
        result = host.terminal("bash up.sh >log 2>&1", env={"DEPLOY_TOKEN": "kept-for-the-script"})
    finally:
        world.write("go", "")
        server.close()
    assert (verdict(result), result["exit_code"]) == ("clean", 0)
    until(lambda: "still serving" in (world.project / "log").read_text())
    assert (world.project / "log").read_text() == "direct\nkept-for-the-script\nstill serving\n"


def test_a_script_that_builds_in_a_directory_of_its_own_making(world, host):
    manifest = world.init("cargo", "origin") / "Cargo.toml"
    manifest.write_text(manifest.read_text() + 'standin-good = "1"\n')
    world.write("build.sh", "cp -R origin copy\ncd copy\ncargo check -q\n")
    result = host.terminal("sh build.sh")
    assert (verdict(result), result["exit_code"]) == ("clean", 0), result


@pytest.mark.fast
def test_a_script_that_only_runs_tests_is_left_alone(world, host):
    world.write("node_modules/.bin/jest", "#!/bin/sh\necho passed\n", executable=True)
    world.write("package.json", json.dumps({"scripts": {"test": "jest"}}))
    world.write("test.sh", "node_modules/.bin/jest\n")
    for command in ("sh test.sh", "npm test"):
        assert host.call("terminal", {"command": command}, dict) == {"command": command}


def test_a_script_that_appears_during_the_command_is_owned_up_to(world, host):
    subprocess.run(["tar", "cf", "a.tar", world.write("new.sh", HIDDEN).name], check=True)
    (world.project / "new.sh").unlink()
    assert verdict(host.terminal("unpack=tar; $unpack xf a.tar && sh new.sh")) == "unchecked"


@pytest.mark.fast
def test_a_script_is_blocked_when_its_ticket_cannot_be_written(world, host, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("hermes_sfw.tasks.ticket.write", full)
    world.write("setup.sh", HIDDEN)
    assert "No space left" in host.terminal("sh setup.sh")["error"]
    assert world.raw_hosts == []


@pytest.mark.fast
def test_with_the_guard_off_nothing_is_touched(world, monkeypatch):
    host = Host(world, monkeypatch, guard="off")
    for command in (HIDDEN, "npm install x", "sudo pip install x", "gem install x"):
        assert host.call("terminal", {"command": command}, dict) == {"command": command}


def test_a_scripts_own_error_lines_stay_in_its_stdout(world, host):
    world.init("npm")
    lines = "Error occurred: disk is full\nfailed to parse URL: none given\n"
    world.write("setup.sh", f"npm install -s standin-good\nprintf '{lines}'\n")
    result = host.terminal("bash setup.sh")
    assert (result["output"], verdict(result)) == (lines, "clean")


@pytest.mark.fast
def test_a_call_is_read_once_at_its_three_checkpoints(world, host, monkeypatch):
    read, decide = [], service.decide
    monkeypatch.setattr(service, "decide", lambda text, *a: read.append(text) or decide(text, *a))
    fake_npm(world, "true")
    for command in ("ls", "npm install x; true"):
        host.terminal(command)
    assert read == ["ls", "npm install x; true"]
