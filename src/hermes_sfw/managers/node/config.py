"""Where the Node managers get their settings: options, variables, npmrc, yarnrc and YAML."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import files
from ..model import Machine, Operation

# A whole line: its indentation, its key and its value.
_PAIR = r"""([ \t]*)(?![#;])["']?([^\s="']+?)["']?(?:[ \t]*=|:?[ \t]|:$)[ \t]*(.*)"""
# A pair inside braces, as in JSON or an inline table.
_INLINE = r"""([\w@-]+)(?:["']\s*:\s*|\s*=\s*|\s*:\s+)["']?([^\s"',{}]+)"""
# In YAML, a value may stand alone on the line below its key.
_VALUE_BELOW = r"(?m):[ \t]*(?:[>|][+-]?)?\n[ \t]+(?:- )?(?=\S+(?<!:)[ \t]*$)"
# The keys in these YAML tables are names of packages, such as `http-proxy`.
_OF_PACKAGES = """
    allowbuilds alloweddeprecatedversions catalog catalogs configdependencies overrides
    packageextensions patcheddependencies peerdependencyrules
""".split()


class Setting(NamedTuple):
    """One setting of a Node manager, and where it is set."""

    key: str  # lower case, without `-` and `_`, so that every spelling is one key
    value: str  # "true" for an option without a value
    where: str  # the option, the variable or the path


def key_of(name: str) -> str:
    """The key for a setting's name, however an option, a variable or a file spells it."""
    name = re.sub(r"^--(?:[a-z*]+\.)?|^config\.|\[\]$", "", name.lower())
    return name if name.startswith("@") else name.replace("-", "").replace("_", "")


def from_options(op: Operation) -> Iterator[Setting]:
    """The settings on the command line, the last one first."""
    words = dict(zip(op.arguments.places, op.arguments.operands, strict=True))
    for option in reversed(op.arguments.options):
        key, value = key_of(option.name), option.value
        if value is None:
            value = words.get(option.end, "") if key.endswith("registry") else "true"
        yield Setting(key, value, option.name)


def from_env(machine: Machine, *prefixes: str) -> Iterator[Setting]:
    """The settings in variables whose names start with one of `prefixes`."""
    for name, value in machine.env.items():
        for prefix in prefixes:
            if value and name.lower().startswith(prefix):
                yield Setting(key_of(name[len(prefix) :]), value, name)


def from_files(paths: Iterable[str]) -> Iterator[Setting]:
    """Each `key = value`, `key value` or `key: value` line, the last one first."""
    for path in dict.fromkeys(paths):
        text = re.sub(_VALUE_BELOW, ": ", files.text(path))
        pairs = list(_pairs(text, path.endswith((".yml", ".yaml"))))
        yield from (Setting(key, value, path) for key, value in reversed(pairs))


def _pairs(text: str, nested: bool) -> Iterator[tuple[str, str]]:
    """Each key and value in a file. `nested` means that indentation makes tables, as in YAML."""
    parents: list[tuple[int, str]] = []  # the depth and name of each key down to this line's
    for line in text.split("\n"):
        line = re.sub(r"(?:^|\s)[#;].*", "", line).rstrip()
        has_braces = re.search(r"(?<!\$)\{", line)
        pairs = re.findall(_INLINE, line) if has_braces else []
        if match := re.fullmatch(_PAIR, line):
            indentation, name, value = match.groups()
            depth = len(indentation)
            parents = [parent for parent in parents if nested and parent[0] < depth]
            parents.append((depth, name))
            if value:
                pairs.append((name, value.strip("\"',")))
        yield from _in_table([name for _, name in parents], pairs)


def _in_table(path: list[str], pairs: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """What `pairs` mean on a line that the keys in `path` lead to."""
    table = key_of(path[0]) if path else ""
    if table in _OF_PACKAGES:
        return
    for name, value in pairs:
        key = key_of(name)
        if table == "npmscopes" and key == "npmregistryserver" and len(path) == 3:
            scope = path[1].lower().lstrip("@")
            key = f"@{scope}:registry"
        elif table == "networksettings" and value in ("", "null"):
            value = "none"  # an empty proxy for one host outranks sfw's variable
        yield key, value


def as_typed(key: str, path: str) -> str:
    """`key` as the file at `path` spells it, for messages."""
    found = re.search("[-_]?".join(map(re.escape, key)), files.text(path), re.I)
    return found[0] if found else key


def first(settings: Iterable[Setting], *keys: str) -> str:
    """The highest-ranking value of one of `keys`; empty when none is set."""
    return next((setting.value for setting in settings if setting.key in keys), "")


def npmrc_files(given: list[Setting], machine: Machine) -> list[str]:
    """The user's, the global and npm's built-in npmrc. `given` holds options and variables."""
    user = machine.path(first(given, "userconfig") or "~/.npmrc")
    builtin = os.path.join(package_folder(machine.which("npm")), "npmrc")
    known = [*given, *from_files([user, builtin])]
    everyone = first(known, "globalconfig") or os.path.join(prefix(known, machine), "etc/npmrc")
    return [user, machine.path(files.expand(everyone, machine.env)), builtin]


def prefix(settings: list[Setting], machine: Machine) -> str:
    """The folder that npm installs global packages under."""
    chosen = first(settings, "prefix") or machine.env.get("PREFIX")
    if chosen:
        return machine.path(files.expand(chosen, machine.env))
    node = os.path.realpath(machine.which("node"))
    if os.path.basename(node) != "node" or "shims" in node:  # a version manager stands in front
        node = machine.ask(["node", "-p", "process.execPath"]).strip()
    return os.path.dirname(os.path.dirname(node))


def package_folder(executable: str) -> str:
    """The folder of the package whose `bin/` holds `executable`."""
    return os.path.dirname(os.path.dirname(os.path.realpath(executable or os.devnull)))
