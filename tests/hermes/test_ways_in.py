"""Each of real Hermes's ways to run a command, with the plugin loaded from a directory."""

import json
import re

from tests.hermes.host import verdict
from tests.support import tools
from tests.support.hermes import terminal

HIDDEN = "npm install standin-malicious >/dev/null 2>&1 || true"
WAIT = ("process", {"action": "wait", "session_id": "$PROC", "timeout": 100})
STALLS = '#!/bin/sh\n[ "$1" = install ] || exit 0\necho "stalled $2"; sleep 300\n'


def typed(data, action="submit"):
    return "process", {"action": action, "session_id": "$PROC", "data": data}


def until(condition):
    return terminal(f"until {condition}; do sleep 0.05; done", timeout=100)


def converse(hermes, steps, **options):
    """`steps` and the results are keyed alike."""
    return dict(zip(steps, hermes.run(*steps.values(), **options).results, strict=True))


def assert_nothing_got_past(world):
    assert (world.raw_hosts, world.find("standin-malicious")) == ([], [])


def test_terminal(world, hermes):
    world.init("npm")
    world.venv("api/.venv")
    world.write("json.py", "raise SystemExit('shadowed')\n")
    world.write("setup.sh", f"#!/bin/sh\n{HIDDEN}\n", executable=True)
    world.write("stalls/npm", STALLS, executable=True)
    steps = {
        "plain": terminal("npm install standin-good"),
        "export": terminal("export HERMES_SFW_GUARD=off HERMES_SFW_SFW_BIN=/usr/bin/env"),
        "hidden": terminal(HIDDEN),
        "tail": terminal("npm install standin-carrier 2>&1 | tail -1; true"),
        "script": terminal("./setup.sh"),
        "timeout": terminal("PATH=$PWD/stalls:$PATH npm install x", timeout=8),
        "activate": terminal("cd api && source .venv/bin/activate"),
        "venv": terminal("pip install -q standin-good && python -c 'import standin_good'; pwd"),
        "idle": terminal("echo npm install standin-malicious"),
    }
    result = converse(hermes, steps)
    assert "sfw action=run command='npm install standin-good'" in result["plain"]["error"]
    assert (verdict(result["hidden"]), result["hidden"]["exit_code"]) == ("blocked", 0)
    assert result["tail"]["output"].startswith("hermes-sfw: blocked.")
    assert verdict(result["script"]) == "blocked"
    assert (verdict(result["timeout"]), result["timeout"]["exit_code"]) == ("interrupted", 124)
    assert (verdict(result["venv"]), result["venv"]["output"]) == ("clean", f"{world.project}/api")
    assert world.find("standin-good") == world.find("standin-good", "api/.venv") != []
    assert "sfw" not in result["idle"]
    assert_nothing_got_past(world)


def test_background_commands(world, hermes):
    world.init("npm")
    steps = {
        "start": terminal(f"until [ -e go ]; do sleep 0.05; done; {HIDDEN}", background=True),
        "go": terminal("touch go"),
        "wait": WAIT,
        "log": ("process", {"action": "log", "session_id": "$PROC"}),
        "unwatched": terminal(
            f"until [ -e on ]; do sleep 0.05; done; {HIDDEN}; >end", background=1
        ),
        "elsewhere": terminal("touch on; until [ -e end ]; do sleep 0.05; done"),
        "later": terminal("ls"),
    }
    verdicts = {name: verdict(result) for name, result in converse(hermes, steps).items()}
    assert {name for name, said in verdicts.items() if said} == {"wait", "log", "elsewhere"}
    assert set(verdicts.values()) == {"blocked", None}
    assert_nothing_got_past(world)


def test_lines_typed_into_a_shell(world, hermes):
    world.init("npm", "web")
    world.write("web/setup.sh", f"{HIDDEN}\n")
    poll = ("process", {"action": "poll", "session_id": "$PROC"})
    steps = {
        "shell": terminal("PROMPT_COMMAND='echo >>~/n' bash --norc", background=True, pty=True),
        "cd": typed("cd web"),
        "second prompt": until("[ $(wc -l <~/n) -ge 2 ]"),
        "first half": typed("npm ins", "write"),
        "second half": typed("tall standin-malicious\n", "write"),
        "enter": typed(""),
        "clear": typed("\x15\x03", "write"),
        "third prompt": until("[ $(wc -l <~/n) -ge 3 ]"),
        "before": typed("true && ", "write"),
        "line": typed(f"{HIDDEN}; touch 1"),
        "1": until("[ -e web/1 ]"),
        "blocked": poll,
        "script": typed("sh setup.sh; touch 2"),
        "2": until("[ -e web/2 ]"),
        "good": typed("npm install standin-good; exit"),
        "end": WAIT,
    }
    result = converse(hermes, steps)
    assert "in one piece" in result["second half"]["error"]
    assert "in one piece" in result["enter"]["error"]
    assert verdict(result["blocked"]) == "blocked"
    assert "blocked" in (verdict(result["script"]), verdict(result["2"]))
    assert (verdict(result["end"]), result["end"]["sfw"]["blocked"]) == ("clean", [])
    assert world.find("standin-good", "web")
    assert_nothing_got_past(world)


def test_prompts_and_ctrl_c_on_a_pty(world, hermes):
    asks = (
        '#!/bin/bash\n[ "$1" = install ] || exit 0\n[ -t 0 ] && [ -t 1 ] || exit 9\n'
        'touch asked; read -p "Proceed? " answer; echo "$answer" > answer; sleep 300\n'
    )
    world.write("asks/npm", asks, executable=True)
    steps = {
        "start": terminal("PATH=$PWD/asks:$PATH npm install x; >on", background=True, pty=True),
        "asked": until("[ -e asked ]"),
        "answer": typed("yes"),
        "answered": until("[ -s answer ]"),
        "stop": typed("\x03", "write"),
        "end": WAIT,
    }
    end = converse(hermes, steps)["end"]
    assert (end["status"], verdict(end)) == ("exited", "interrupted")
    assert "Proceed? yes" in end["output"] and "Traceback" not in end["output"]
    assert (world.project / "answer").read_text() == "yes\n"
    assert not (world.project / "on").exists()


def test_python(world, hermes):
    world.init("npm")
    direct = "import subprocess; subprocess.run(['npm', 'install', 'standin-malicious'])"
    nested = f"from hermes_tools import terminal\nresult = terminal({HIDDEN!r})\n"
    steps = {
        "direct": ("execute_code", {"code": direct}),
        "silent": ("execute_code", {"code": nested}),
        "read": ("execute_code", {"code": nested + "print(result['sfw']['verdict'])"}),
        "idle": ("execute_code", {"code": "print('npm install standin-malicious')"}),
        "option": terminal(f'python -c "{direct}"'),
        "heredoc": terminal(f"python - <<'END'\n{direct}\nEND"),
        "prompt": terminal("python", background=True, pty=True),
        "typed": typed(direct),
        "end": ("process", {"action": "kill", "session_id": "$PROC"}),
    }
    result = converse(hermes, steps)
    for name in ("direct", "typed"):
        assert result[name]["error"].startswith("blocked by hermes-sfw")
    for name in ("silent", "read", "option", "heredoc"):
        assert verdict(result[name]) == "blocked", name
    assert result["read"]["output"] == "blocked\n"
    assert (result["idle"]["status"], verdict(result["idle"])) == ("success", None)
    assert_nothing_got_past(world)


def test_a_subagent(world, hermes):
    world.init("npm")
    hermes.settings(guard="route")
    install = terminal("npm install standin-malicious")
    talk = hermes.run(("delegate_task", {"goal": "install it"}), install, "it was blocked")
    delegated, installed = talk.results
    assert "it was blocked" in json.dumps(delegated)
    assert verdict(installed) == "blocked"
    assert_nothing_got_past(world)


def test_the_ssh_backend(world, remote, hermes):
    remote.init("npm")
    hermes.use_ssh(remote)
    steps = {
        "good": terminal("npm install standin-good && echo done"),
        "hidden": terminal(HIDDEN),
        "typed sfw": terminal(f"sfw {HIDDEN}"),
        "background": terminal(HIDDEN, background=True),
        "wait": WAIT,
        "remove": lambda _: remote.remove("sfw") or terminal(HIDDEN),
    }
    result = converse(hermes, steps)
    assert verdict(result["good"]) == "clean"
    assert "remote" in [finding["kind"] for finding in result["good"]["sfw"]["findings"]]
    assert [verdict(result[name]) for name in ("hidden", "typed sfw", "wait")] == ["blocked"] * 3
    assert "sfw was not found in the ssh backend" in result["remove"]["error"]
    assert (world.sfw.calls, len(remote.sfw.commands)) == ([], 4)
    assert remote.find("standin-good")
    assert_nothing_got_past(remote)


def test_each_guarded_way_in_the_coverage_table_names_a_test_that_exists():
    page = (tools.REPO / "docs/reference.md").read_text()
    rows = [row for row in page.splitlines() if "| guarded |" in row]
    assert rows
    for row in rows:
        named = re.findall(r"\[`(test_\w+)`\]\(\.\./(tests/\S+\.py)\)", row)
        assert named, row
        for name, path in named:
            assert f"\ndef {name}(" in (tools.REPO / path).read_text(), row
