"""The decision table."""

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard import message
from hermes_sfw.guard.decision import Rules, Situation, decide
from hermes_sfw.shell.edit import insert
from tests.guard.labelled import KINDS, check_invariants, commands, judge, label


def routed(text, cwd):
    return insert(text, [(site.spot, "@ ") for site in judge(text, cwd, guard="route").sites])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("guard", ["redirect", "route", "off"])
def test_labelled_commands(tmp_path, kind, guard):
    wanted = "allow" if guard == "off" else guard if kind == "redirect" else kind
    found = {text: label(judge(text, tmp_path, guard=guard)) for text in commands(kind)}

    assert found
    assert {text: got for text, got in found.items() if got != wanted} == {}


@pytest.mark.parametrize("kind", KINDS)
def test_the_tool_takes_each_redirect_and_the_hook_passes_each_route(tmp_path, kind):
    for text in commands(kind):
        check_invariants(text, tmp_path)


def test_what_would_go_unchecked_can_be_denied(tmp_path):
    decisions = {judge(t, tmp_path, unchecked="block").action for t in commands("unchecked")}
    harmless = {judge(t, tmp_path, unchecked="block").action for t in commands("allow")}

    assert (decisions, harmless) == ({"deny"}, {"allow"})


@pytest.mark.parametrize(
    "marked",
    [
        "cd a && CI=1 @ npm ci >log 2>&1 | tail; ls",
        "@ npm ci && npm test && @ pip install x",
        "timeout 5 env A=1 @ pip install x",
        "bash -c 'ls; @ npm ci'",
        "echo x | xargs @ pip install",
        "echo x | xargs -I {} @ pip install {}",
        "echo x | @ xargs -I p npm i p",
        "echo x | @ xargs -rIt sh -c 'ls; npm i t'",
        "echo 'npm ci' | @ sh",
        "PM=npm; @ $PM ci",
        "@ uv run @ pip install x",
        "env $(cat .env | xargs) @ npm ci",
        "@ $PRIVILEGE -E npm ci",
        'bash -c "ls $(date); @ npm ci"',
        "@ corepack pnpm i",
        "@ sfw npm ci; ls",
        "mise exec pnpm@9 -- @ pnpm i",
        "proxychains4 -q @ uv pip install x",
        "retry @ python -m pip install x",
        "screen -dmS node @ npm ci",
        "bash <<-E\n\tls\n\t@ npm i $x\n\t@ npm ci\n\tE",
    ],
)
def test_the_prefix_goes_in_front_of_just_that_command(tmp_path, marked):
    assert routed(marked.replace("@ ", ""), tmp_path) == marked


def test_a_redirect_gives_the_exact_call(tmp_path):
    decision = judge("pip install 'six>=1' 2>&1 | tail -3", tmp_path)

    assert message.redirect(decision, "my app").splitlines()[:2] == [
        "dependency operation blocked by hermes-sfw. run it with the sfw tool instead:",
        "sfw action=run command='pip install '\\''six>=1'\\''' workdir='my app'",
    ]


def test_a_background_install_is_routed_since_the_tool_would_wait(tmp_path):
    situation = Situation(str(tmp_path), redirects=False)

    assert decide("npm ci", situation, lambda: Rules(SFWConfig())).action == "route"


@pytest.mark.parametrize(
    ("text", "missing", "wanted"),
    [
        ("npm i -g sfw", True, "allow"),
        ("npm i -g sfw", False, "redirect"),
        ("npm i -g sfw other", True, "redirect"),
        ("npm i -g sfw@npm:other", True, "redirect"),
        ("npm i -g sfw && npm ci", True, "route"),
    ],
)
def test_only_sfw_itself_is_exempt_and_only_while_it_is_missing(tmp_path, text, missing, wanted):
    rules = Rules(SFWConfig(), sfw_needs_install=lambda: missing)

    assert decide(text, Situation(str(tmp_path)), lambda: rules).action == wanted


@pytest.mark.parametrize("text", ["git clone --depth 1 host:a/evil", "git -C a clone host:a/evil"])
def test_a_locked_package_cannot_be_cloned(tmp_path, text):
    rules = Rules(SFWConfig(), locked=["evil"])

    assert decide(text, Situation(str(tmp_path)), lambda: rules).action == "deny"


@pytest.mark.parametrize("text", ["tox --proxy x", "tox --proxy x; sudo tox --proxy x"])
def test_a_proxy_is_denied_even_if_the_same_call_also_runs_unrouted(tmp_path, text):
    decision = judge(text, tmp_path)

    assert decision.action == "deny"
    assert "proxy" in decision.reason


def test_settings_are_not_read_for_a_harmless_command(tmp_path):
    assert decide("npm test", Situation(str(tmp_path)), pytest.fail).action == "allow"
