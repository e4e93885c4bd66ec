"""Routing changes nothing that Hermes's approvals and deny rules decide."""

import json

from tests.support import tools
from tests.support.hermes import Hermes, terminal
from tests.support.world import World

# Stands in for the user, who allows what is marked "yes", once.
USER = """
import json, os

def answer(command, description, **_):
    with open(os.environ["HOME"] + "/questions", "a") as file:
        print(json.dumps(command), file=file)
    return "once" if "yes" in command else "deny"

def sit_down(args, next_call, **_):
    from tools.terminal_tool import set_approval_callback
    os.environ.pop("HERMES_SINGLE_QUERY_SESSION", None)  # or later versions ask nobody
    set_approval_callback(answer)
    return next_call(args)

def register(ctx):
    ctx.register_middleware("tool_execution", sit_down)
"""
NPM = '#!/bin/sh\n[ "$1" = install ] && echo "$2" >> ran\nexit 0\n'
TIRITH = """#!/bin/sh
# A stand-in for Hermes's command scanner.
case "$*" in *scanned*) echo '{"findings": [{"rule_id": "standin"}]}'; exit 2; esac
"""
# A command with a place for its mark, whether it runs, and how often the user is asked.
CASES = [
    ("npm install {}", True, 0),
    ("rm -rf node_modules && npm install {}-yes", True, 1),
    ("rm -rf node_modules && npm install {}", False, 1),
    ("bash -c 'npm install {}-yes'", True, 1),
    ("bash -c 'npm install {}'", False, 1),
    ("sfw bash -c 'npm install {}-yes'", True, 0),
    ("chmod +x setup.sh && ./setup.sh {}-yes", True, 1),
    ("chmod +x setup.sh && ./setup.sh {}", False, 1),
    ("python -c 'import os; os.system(\"npm install {}-yes\")'", True, 1),
    ("python -c 'import os; os.system(\"npm install {}\")'", False, 1),
    ("false && pkill no-such-program; npm install {}", True, 0),
    ("npm install denied-{}", False, 0),
    ("npm install denied-{}-yes && rm -rf node_modules", False, 0),
    ("bash -c 'npm install {}-listed-yes'", True, 0),
]
SCANNED = [
    ("npm install {}-scanned-yes", True, 1),
    ("cd . && npm install {}-scanned-yes", True, 1),
    ("cd . && npm install {}-scanned", False, 1),
]
CASES += [] if tools.IS_FORK else SCANNED  # later versions have no scanner
COMMANDS = [command.format(f"case{n:02}") for n, (command, *_) in enumerate(CASES)]


def observe(hermes):
    """What became of each command, and the questions."""
    world = hermes.world
    world.write(world.bin / "npm", NPM, executable=True)
    world.write("setup.sh", '#!/bin/sh\nnpm install "$1"\n', executable=True)
    tirith = world.write(world.bin / "tirith", TIRITH, executable=True)
    hermes.add_plugin("a-user", USER)
    hermes.settings(guard="route")
    hermes.configure(
        {
            "approvals": {"deny": ["npm install denied*", "*hermes*", "*python3*"]},
            # The second entry fits only routed text, and must let nothing through.
            "command_allowlist": ["bash -c 'npm install *-listed-yes'", "*--ticket*case04*"],
            "security": {"tirith_enabled": True, "tirith_path": str(tirith)},
        }
    )
    hermes.run(*map(terminal, COMMANDS), mode="chat")
    ran, asked = (world.project / "ran").read_text(), (world.home / "questions").read_text()
    marks = [f"case{n:02}" for n in range(len(CASES))]
    outcomes = [
        (c, mark in ran, asked.count(mark)) for c, mark in zip(COMMANDS, marks, strict=True)
    ]
    return outcomes, [json.loads(line) for line in asked.splitlines()]


def test_the_same_commands_run_and_the_same_questions_are_asked(world, hermes, tmp_path):
    expected = [(command, *case[1:]) for command, case in zip(COMMANDS, CASES, strict=True)]
    with World(tmp_path) as other:
        assert observe(Hermes(other, with_plugin=False))[0] == expected
    outcomes, questions = observe(hermes)
    # The allowlist knows the command's own text, so its routed form costs a question.
    assert outcomes == [(c, runs, asked + ("listed" in c)) for c, runs, asked in expected]
    assert len(world.sfw.commands) == sum(runs for _, runs, _ in CASES)
    assert COMMANDS[4] in questions


def test_deny_rules_hold_when_approvals_are_off(world, hermes):
    hermes.settings(guard="route")
    hermes.configure({"approvals": {"deny": ["npm install standin-good*", "*--ticket*leaf"]}})
    talk = hermes.run(terminal("npm install standin-good"), terminal("npm install standin-leaf"))
    by_the_text, by_the_prefix = (result["error"] for result in talk.results)
    assert "npm install standin-good*" in by_the_text
    assert "matches the prefix" in by_the_prefix
    assert world.sfw.calls == []
