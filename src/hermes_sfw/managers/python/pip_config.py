"""Where pip gets its settings: pip.conf files and `PIP_` variables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from .. import files
from ..facts import Fact, OtherProxy, OwnTls, Source, Variable
from ..model import Machine, Operation
from . import requirements
from .spec import index_facts

_MAIN_INDEX_KEYS = ("index-url", "pypi-url")
_SOURCE_KEYS = (*_MAIN_INDEX_KEYS, "extra-index-url", "find-links")


def python_prefix(op: Operation, machine: Machine) -> str:
    """`sys.prefix` of the Python behind the command."""
    program = machine.which(op.arguments.last("--python") or op.argv[0])
    try:
        with open(program, "rb") as file:
            shebang = re.match(rb"#!\s*(\S+)", file.read(1024))
    except OSError:
        return machine.path(op.arguments.last("--python"))
    if shebang and b"python" in os.path.basename(shebang[1]):
        program, shebang = os.fsdecode(shebang[1]), None
    prefix = os.path.dirname(os.path.dirname(program))
    if shebang and not os.path.exists(f"{prefix}/pyvenv.cfg"):  # a shim, or the user's wrapper
        sibling = machine.which(os.path.join(os.path.dirname(program), "python3")) or "python3"
        return machine.ask([sibling, "-Ic", "import sys; print(sys.prefix)"]).strip()
    return prefix


def settings(op: Operation, machine: Machine) -> dict[str, tuple[str, str]]:
    """The value that wins for each key, and where it is set."""
    # A later section outranks an earlier one. The nameless one is for the variables.
    sections: dict[str, dict[str, tuple[str, str]]] = {"global": {}, op.verb: {}, "": {}}
    for path in _paths(op, machine):
        for section, key, value in _entries(path):
            if section in sections:
                sections[section][key] = value, path
    for name, value in machine.env.items():
        if name.startswith("PIP_") and not op.arguments.has("--isolated"):
            key = name.removeprefix("PIP_").lower().replace("_", "-")
            sections[""][key] = value, name
    winners = {}
    for entries in sections.values():
        for key, (value, where) in entries.items():
            if value:
                winners[key] = value, where
    return winners


def _paths(op: Operation, machine: Machine) -> list[str]:
    """The configuration files, the lowest rank first."""
    chosen = machine.env.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    shared = machine.env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    paths = [f"{folder}/pip/pip.conf" for folder in (*shared, "/Library/Application Support")]
    paths.append("/etc/pip.conf")
    if not os.path.exists(chosen):
        homes = ("~/.pip", f"{machine.config_home}/pip", "~/Library/Application Support/pip")
        paths += [machine.path(f"{home}/pip.conf") for home in homes]
    return [*paths, f"{python_prefix(op, machine)}/pip.conf", machine.path(chosen)]


def _entries(path: str) -> Iterator[tuple[str, str, str]]:
    """The section, key and value of each setting in one file."""
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(files.text(path))
    except configparser.Error:
        return  # pip itself stops at such a file, and names it
    for section in parser.sections():
        for key, value in parser.items(section):
            yield section, key.replace("_", "-").removeprefix("--"), value


def facts(op: Operation, machine: Machine) -> Iterator[Fact]:
    """The proxies, sources and requirements in pip's settings."""
    for key, (value, where) in settings(op, machine).items():
        is_variable = "/" not in where
        if key in _SOURCE_KEYS and is_variable:
            yield Variable(where, where)
        if "proxy" in key and os.path.isabs(where):
            yield OtherProxy(key, where)
        elif key in _SOURCE_KEYS:
            yield from _source_facts(op, key, value, where)
        elif key == "trusted-host":
            yield from map(OwnTls, value.split())
        elif key in ("requirement", "constraint"):
            for name in value.split():
                yield from requirements.facts(name, "", machine, set(), wanted=key == "requirement")


def _source_facts(op: Operation, key: str, value: str, where: str) -> Iterator[Fact]:
    if key == "find-links":
        for link in value.split():
            if link.startswith("http"):  # a folder counts once pip's report shows it was used
                yield Source(link, where)
    elif key not in _MAIN_INDEX_KEYS or not op.arguments.has("-i", "--index-url"):
        yield from index_facts(value, where, is_extra="extra" in key)
