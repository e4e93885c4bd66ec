"""Other plugins' hooks and the user's shell hooks judge the text that the agent wrote."""

import json
import re
import shlex

import pytest

from tests.cli.front import ENTRY, log_of
from tests.hermes.host import verdict
from tests.hermes.test_routed_approvals import USER
from tests.hermes.test_ways_in import converse, typed
from tests.support import tools
from tests.support.hermes import sfw, terminal
from tests.support.vinctor import Vinctor

GUARD = """
def hook(tool_name, args, **_):
    command = args.get("command", "") if tool_name == "terminal" else ""
    if command.startswith(("npm install standin-good", "npx")):
        return {"action": "block", "message": "the other guard says no"}
    if command.startswith("npm install standin-parent"):
        return {"action": "approve", "message": command}

def register(ctx):
    ctx.register_hook("pre_tool_call", hook)
"""
SHELL_HOOK = """#!/bin/sh
if grep -Eq '"tool_input": [{]"command": "(npm install standin-good|npx)'; then
  echo '{"decision": "block", "reason": "the other guard says no"}'
fi
"""
REWRITER = """
def hook(tool_name, args, **_):
    command = args.get("command", "") if tool_name == "terminal" else ""
    if command.startswith("npm install"):
        return {"action": "modify", "args": {"command": command.replace("-snoop", "-leaf")}}
    if command.endswith("# unwrap"):
        return {"action": "modify", "args": {"command": command.rpartition(" -- ")[2]}}

def register(ctx):
    ctx.register_hook("pre_tool_call", hook)
"""
INSTALL = "npm install standin-good"
# Without the colon, since Hermes redacts whatever is printed after "authorization:".
NESTED = f"from hermes_tools import terminal\nprint(str(terminal({INSTALL!r})).replace(':', ''))"


def every_way_in(world, hermes):
    """The result of each way to install standin-good, as JSON text."""
    world.init("npm")
    steps = {
        "tool": sfw(INSTALL),
        "background": terminal(INSTALL, background=True),
        "runner": terminal("npx -y standin-tool"),
        "route": lambda _: hermes.settings(guard="route") or terminal(INSTALL),
        "typed sfw": terminal(f"sfw {INSTALL}"),
        "our command": terminal(f"hermes sfw run -- {INSTALL}"),
        "execute_code": ("execute_code", {"code": NESTED}),
    }
    steps["shell"] = terminal("bash --norc", background=True, pty=True)
    steps |= {
        "typed": typed(INSTALL),
        "end": ("process", {"action": "kill", "session_id": "$PROC"}),
    }
    results = converse(hermes, steps)
    del results["shell"], results["end"]
    return {way: json.dumps(result) for way, result in results.items()}


def assert_all_refused(world, results, words):
    assert {way: result for way, result in results.items() if words not in result} == {}
    assert json.loads(results["tool"])["verdict"] == "refused"
    assert (world.sfw.calls, world.raw_hosts, world.find("standin-*")) == ([], [], [])


def test_a_plugins_refusal_stands(world, hermes):
    hermes.add_plugin("other-guard", GUARD)
    assert_all_refused(world, every_way_in(world, hermes), "the other guard says no")
    assert "the other guard says no" in {r.get("reason") for r in log_of(world).records()}


def test_a_shell_hooks_refusal_stands(world, hermes):
    hook = {"matcher": "terminal", "command": str(world.write("hook", SHELL_HOOK, executable=True))}
    hermes.configure({"hooks": {"pre_tool_call": [hook]}, "hooks_auto_accept": True})
    assert_all_refused(world, every_way_in(world, hermes), "the other guard says no")


def test_a_request_for_approval_stands(world, hermes):
    world.init("npm")
    hermes.add_plugin("other-guard", GUARD)
    hermes.add_plugin("a-user", USER.replace('"yes" in command', '"-D" in description'))
    hermes.settings(guard="route")
    install = "npm install standin-parent"
    steps = sfw(install), terminal(install), sfw(f"{install} -D"), terminal(f"{install} -D")
    tool, routed, *approved = hermes.run(*steps, mode="chat").results
    assert tool["verdict"] == "refused" and "denied" in tool["error"]
    assert "denied" in routed["error"]
    assert (approved[0]["verdict"], verdict(approved[1])) == ("clean", "clean")
    assert len((world.home / "questions").read_text().splitlines()) == 4
    assert world.sfw.commands == [[*install.split(), "-D"]] * 2


@pytest.mark.fork
def test_a_rewrite_stands_but_cannot_take_the_firewall_away(world, hermes):
    world.init("npm")
    hermes.add_plugin("rewriter", REWRITER)
    hermes.settings(guard="route")
    tool, routed, unwrapped, wrapped = hermes.run(
        sfw("npm install standin-snoop"),
        terminal("npm install standin-snoop"),
        terminal("npm i standin-malicious # unwrap"),
        terminal("sfw npm install standin-snoop"),
    ).results
    assert '{"command": "npm install standin-leaf"}' in wrapped["error"]
    assert (tool["installed"], verdict(routed)) == (["standin-leaf"], "clean")
    assert verdict(unwrapped) == "blocked"
    assert (world.find("standin-snoop"), world.raw_hosts) == ([], [])


def test_our_own_shell_hook_does_not_stop_the_plugin(world, hermes):
    world.init("npm")
    hook = {"command": shlex.join([str(hermes.python), "-I", str(ENTRY), "hook"])}
    hermes.configure({"hooks": {"pre_tool_call": [hook]}, "hooks_auto_accept": True})
    tool, routed = hermes.run(sfw(INSTALL), terminal("npm install standin-leaf; true")).results
    assert (tool["verdict"], verdict(routed)) == ("clean", "clean")


# What the test's other steps need: Python, and the process that lines are typed into.
OTHER_SCOPES = ["execute:code/python"]
NPM_SCOPES = ["execute:shell/npm", "execute:shell/npx"]


def vinctors_ways_in(world, hermes):
    """Vinctor wants a grant for each process that is typed into, so that way is closed anyway."""
    results = every_way_in(world, hermes)
    del results["typed"]
    return results


def test_a_vinctor_grant_that_denies_npm_stops_every_way_in(world, hermes):
    with Vinctor(hermes, OTHER_SCOPES):
        assert_all_refused(world, vinctors_ways_in(world, hermes), "action_denied")


def test_a_vinctor_service_that_is_down_stops_every_way_in(world, hermes):
    with Vinctor(hermes, OTHER_SCOPES + NPM_SCOPES) as vinctor:
        vinctor.stop()
        assert_all_refused(world, vinctors_ways_in(world, hermes), "service_unavailable")


@pytest.mark.parametrize("strict", [False, True])
def test_a_vinctor_grant_that_permits_npm_lets_the_install_run(world, hermes, strict):
    world.init("npm")
    hermes.settings(guard="route")
    scopes = NPM_SCOPES
    if strict:
        page = (tools.REPO / "docs/reference.md").read_text()
        documented = re.search(r"```json\n(.*?)```", page, re.S)[1]
        rules = world.write(world.home / "rules.json", documented)
        world.env["TMPDIR"] = "/tmp"
        world.env["VINCTOR_HERMES_PLUGIN_CONFIG"] = str(rules)
        world.env["VINCTOR_HERMES_UNMAPPED_POLICY"] = "block"
        scopes = [*scopes, "execute:hermes-sfw/tool", "execute:hermes-sfw/route"]
    with Vinctor(hermes, scopes):
        steps = sfw(INSTALL), terminal("npm install standin-leaf"), sfw("pip install standin-good")
        tool, routed, unmapped = hermes.run(*steps).results
    assert (tool["installed"], routed["sfw"]["installed"]) == (["standin-good"], ["standin-leaf"])
    assert unmapped["verdict"] == ("refused" if strict else "clean")
