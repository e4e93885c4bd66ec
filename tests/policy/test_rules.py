"""Denied names, locks and unchecked sources, as docs/reference.md gives them."""

import shlex

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.managers import recognise
from hermes_sfw.policy.locks import locked_name
from hermes_sfw.policy.rules import denying_pattern, objection, taken_as_sources
from hermes_sfw.result import Refusal

MIRROR = "--registry https://mirror.example"
LOCKED = ["evil-pkg", "@scope/bad"]


def read(command):
    """The operation, and what its command line says. No registry here is the public one."""
    op = recognise(tuple(shlex.split(command)))
    return op, taken_as_sources(op.grammar.command_facts(op))


@pytest.mark.parametrize(
    "manager, pattern, name, denied",
    [
        ("npm", "left-pad", "left-pad", True),
        ("npm", "left-pad", "left-pads", False),
        ("npm", "left-pad", "left_pad", False),  # two packages on npm
        ("npm", "left-pad", "@scope/left-pad", False),
        ("npm", "left-*", "left-pad", True),
        ("npm", "left-pad@1.3.0", "left-pad", True),
        ("npm", "@scope", "@scope/a", True),
        ("npm", "@scope", "@scopes/a", False),
        ("npm", "@scope/*", "@scope/a", True),
        ("npm", "@scope/a@2", "@scope/a", True),
        ("npm", "@scope/a", "@scope/b", False),
        ("npm", "lib[12]", "lib2", True),
        ("pip", "Foo_Bar", "foo-bar", True),
        ("pip", "foo-bar", "Foo.Bar", True),
        ("pip", "six==1.16.0", "six", True),
        ("pip", "six!=1.16.0", "six", True),
        ("pip", "requests[socks]>=2", "requests", True),
        ("cargo", "serde_json", "serde-json", True),
    ],
)
def test_which_names_a_pattern_denies(manager, pattern, name, denied):
    op, _ = read(f"{manager} install a")
    config = SFWConfig(deny_packages=["another", pattern])
    normalise = op.grammar.registry.normalise
    assert denying_pattern(config, normalise, name) == (pattern if denied else None)


@pytest.mark.parametrize(
    "command, name",
    [
        ("npm install evil-pkg", None),  # sfw checks it again
        ("npm install evil-pkg@2.0.0", None),
        (f"npm install evil-pkg {MIRROR}", "evil-pkg"),
        (f"npm install @scope/bad {MIRROR}", "@scope/bad"),
        (f"npm install other {MIRROR}", None),
        (f"npm uninstall evil-pkg {MIRROR}", None),
        ("npm install https://files.example/evil-pkg-1.0.0.tgz", "evil-pkg"),
        ("npm install https://files.example/evil-pkg-tools-1.0.0.tgz", None),
        ("npm install https://files.example/not-evil-pkg-1.0.0.tgz", None),
        ("npm install https://files.example/%40scope%2fbad/-/bad-1.0.0.tgz", "@scope/bad"),
        ("npm install ./scope-bad-1.0.0.tgz", "@scope/bad"),
        ("npm install github:someone/evil-pkg", "evil-pkg"),
        ("pip install Evil_Pkg -i https://mirror.example/simple", "evil-pkg"),
        ("pip install ./evil_pkg-1.0-py3-none-any.whl", "evil-pkg"),
        ("pip install git+https://git.example/someone/evil-pkg.git", "evil-pkg"),
        ("cargo install --git https://git.example/someone/evil_pkg", "evil-pkg"),
    ],
)
def test_a_lock_holds_where_sfw_does_not_look(command, name):
    assert locked_name(LOCKED, *read(command)) == name
    assert locked_name([], *read(command)) is None


@pytest.mark.parametrize(
    "settings, command, named",
    [
        ({}, "pip install a --proxy http://proxy.example", "`--proxy`"),
        ({}, f"npm install evil-pkg {MIRROR}", "/sfw unlock evil-pkg"),
        ({"unchecked": "block"}, f"npm install evil-pkg {MIRROR}", "/sfw unlock evil-pkg"),
        ({"unchecked": "block"}, f"npm install a {MIRROR}", "mirror.example"),
        ({"unchecked": "block"}, "npm install github:someone/a", "`unchecked: block`"),
        ({"deny_packages": "b"}, "npm install a b@2", "`deny_packages`"),
        ({"deny_packages": "b"}, "npm install alias@npm:b@2", "`deny_packages`"),
        ({"deny_packages": "b"}, "pip install 'B[extra]>=1'", "`deny_packages`"),
    ],
)
def test_a_refusal_names_its_cause(settings, command, named):
    refusal = objection(SFWConfig(**settings), LOCKED, *read(command))
    assert isinstance(refusal, Refusal) and named in str(refusal)


@pytest.mark.parametrize(
    "settings, command",
    [
        ({}, "npm install evil-pkg"),
        ({}, f"npm install a {MIRROR}"),
        ({"lockdown": False}, f"npm install evil-pkg {MIRROR}"),
        ({"unchecked": "block"}, "npm install a ./folder"),
        ({"deny_packages": "b"}, "npm install a"),
        ({"deny_packages": "b"}, "npm uninstall b"),
    ],
)
def test_what_may_run(settings, command):
    assert objection(SFWConfig(**settings), LOCKED, *read(command)) is None


def test_a_refusal_names_a_source_without_its_credentials():
    command = "npm install a --registry https://me:hunter2@mirror.example"
    message = str(objection(SFWConfig(unchecked="block"), [], *read(command)))
    assert "mirror.example" in message and "hunter2" not in message
