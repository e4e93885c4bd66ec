"""Which secrets an install may have. The user's own settings decide, and a project's do not."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from ..config import SFWConfig
from ..managers import files
from ..managers.facts import EVERYTHING, Fact, Mirror, Source, Variable, only
from ..managers.model import Machine, Registry
from .sources import host_of, is_trusted

# What a project may ask for, if it goes only to the public registry or to trusted hosts.
_TOKENS = (
    "NPM_TOKEN",
    "NPM_AUTH_TOKEN",
    "NODE_AUTH_TOKEN",
    "YARN_NPM_AUTH_TOKEN",
    "BUN_AUTH_TOKEN",
)
_FOR_GIT = ("GIT_CONFIG_*", "SSH_AUTH_SOCK")
_SETTINGS = """
    .bunfig.toml .npmrc .yarnrc .yarnrc.yml config config.toml config.yaml npmrc pip.conf rc uv.toml
""".split()
_MANAGERS = ("pip", "uv", "pnpm", "pypoetry", "pdm", "npm", "yarn")


def is_users_own(where: str, machine: Machine) -> bool:
    """Whether a setting is in one of the user's variables, or in a file that no project brings."""
    if not os.path.isabs(where):
        return where in machine.env
    folder, name = os.path.split(where)
    bases = (machine.config_home, f"{machine.home}/Library/Application Support", "/etc", "/etc/xdg")
    homes = [*bases, f"{machine.home}/.pip", f"{machine.home}/.cargo"]
    homes += (f"{base}/{manager}" for base in bases for manager in _MANAGERS)
    node = os.path.realpath(machine.which("node"))
    is_global_npmrc = (
        node.endswith("/bin/node") and where == f"{node.removesuffix('/bin/node')}/etc/npmrc"
    )
    is_in_place = name in _SETTINGS and folder in (os.path.normpath(machine.home), *homes)
    return is_in_place or is_global_npmrc or where in machine.env.values()


def released(
    config: SFWConfig, machine: Machine, registry: Registry, facts: Sequence[Fact]
) -> set[str]:
    """Those of the variables that `facts` name which the install gets, as names or globs."""

    def may_receive(variable: str, url: str) -> bool:
        is_public = variable in _TOKENS and registry.is_public(url, machine)
        return is_public or is_trusted(config, url)

    own, granted, refused = set(), set(), set()
    for name, where, sent_to in only(Variable, facts):
        if is_users_own(where, machine):
            own.add(name)
        elif name in _TOKENS + _FOR_GIT and all(may_receive(name, url) for url in sent_to):
            granted.add(name)
        else:
            refused.add(name)
    return own | (granted - refused)


def sources_with_logins(config: SFWConfig, machine: Machine, facts: Iterable[Fact]) -> list[str]:
    """The sources for which the user's login files may be read."""
    logins = re.findall(r"\bmachine\s+(\S+)", files.text(f"{machine.home}/.netrc").lower())

    def is_chosen_by_the_user(fact: Source | Mirror) -> bool:
        is_typed_index = fact.serves == EVERYTHING and not os.path.isabs(fact.where)
        return (
            is_users_own(fact.where, machine)
            or is_trusted(config, fact.address)
            or (is_typed_index and host_of(fact.address) in logins)
        )

    sources = (fact for fact in facts if isinstance(fact, Source | Mirror))
    return [
        fact.address
        for fact in sources
        if fact.address.startswith(("http", "git+http")) and is_chosen_by_the_user(fact)
    ]
