"""Where the Node managers get their settings: options, variables, npmrc, yarnrc and YAML."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import files
from ..model import Machine, Operation

_PAIR = re.compile(r"""([ \t]*)(?![#;])["']?([^\s="']+?)["']?(?:[ \t]*=|:?[ \t]|:$)[ \t]*(.*)""")
_INLINE = re.compile(r"""([\w@-]+)(?:["']\s*:\s*|\s*=\s*|\s*:\s+)["']?([^\s"',{}]+)""")
_VALUE_BELOW = re.compile(r"(?m):[ \t]*(?:[>|][+-]?)?\n[ \t]+(?:- )?(?=\S+(?<!:)[ \t]*$)")
# The keys in these YAML tables are names of packages, such as `http-proxy`.
_OF_PACKAGES = """
    allowbuilds alloweddeprecatedversions catalog catalogs configdependencies overrides
    packageextensions patcheddependencies peerdependencyrules
""".split()


class Setting(NamedTuple):
    key: str  # lower case, without `-` and `_`, so that every spelling is one key
    value: str
    where: str
    decisive: bool = False  # it certainly outranks the settings that follow


def key_of(name: str) -> str:
    name = re.sub(r"^--(?:[a-z*]+\.)?|^config\.|\[\]$", "", name.lower())
    return name if name.startswith("@") else name.replace("-", "").replace("_", "")


def from_options(op: Operation) -> Iterator[Setting]:
    words = dict(zip(op.arguments.places, op.arguments.operands, strict=True))
    for option in reversed(op.arguments.options):
        key, value = key_of(option.name), option.value
        if value is None:
            value = words.get(option.end, "") if key.endswith("registry") else "true"
        yield Setting(key, value, option.name, decisive=option.value is not None)


def from_env(machine: Machine, *prefixes: str, decisive: bool = False) -> Iterator[Setting]:
    for name, value in machine.env.items():
        for prefix in prefixes:
            if value and name.lower().startswith(prefix):
                yield Setting(key_of(name[len(prefix) :]), value, name, decisive)


def from_files(paths: Iterable[str], decisive: bool = False) -> Iterator[Setting]:
    """Each `key = value`, `key value` or `key: value` line, the last one first."""
    for path in dict.fromkeys(paths):
        text = _VALUE_BELOW.sub(": ", files.text(path))
        pairs = list(_pairs(text, path.endswith((".yml", ".yaml"))))
        yield from (Setting(key, value, path, decisive) for key, value in reversed(pairs))


def _pairs(text: str, nested: bool) -> Iterator[tuple[str, str]]:
    above: list[tuple[int, str]] = []
    for line in text.split("\n"):
        line = re.sub(r"(?:^|\s)[#;].*", "", line).rstrip()
        pairs = _INLINE.findall(line) if re.search(r"(?<!\$)\{", line) else []
        if match := _PAIR.fullmatch(line):
            depth, value = len(match[1]), match[3].strip("\"',")
            above = [*(entry for entry in above if nested and entry[0] < depth), (depth, match[2])]
            pairs += [(match[2], value)] if match[3] else []
        table = key_of(above[0][1]) if above else ""
        for name, value in () if table in _OF_PACKAGES else pairs:
            key = key_of(name)
            if table == "npmscopes" and key == "npmregistryserver" and len(above) == 3:
                key = f"@{above[1][1].lower().lstrip('@')}:registry"
            elif table == "networksettings" and value in ("", "null"):
                value = "none"  # for this host, it outranks sfw's variable
            yield key, value


def as_typed(key: str, path: str) -> str:
    found = re.search("[-_]?".join(map(re.escape, key)), files.text(path), re.I)
    return found[0] if found else key


def first(settings: Iterable[Setting], *keys: str) -> str:
    return next((setting.value for setting in settings if setting.key in keys), "")


def npmrc_files(given: list[Setting], machine: Machine) -> list[str]:
    """The user's, the global and npm's built-in npmrc. `given` holds options and variables."""
    user = machine.path(first(given, "userconfig") or "~/.npmrc")
    builtin = os.path.join(package_folder(machine.which("npm")), "npmrc")
    known = [*given, *from_files([user, builtin])]
    everyone = first(known, "globalconfig") or os.path.join(prefix(known, machine), "etc/npmrc")
    return [user, machine.path(files.expand(everyone, machine.env)), builtin]


def prefix(settings: list[Setting], machine: Machine) -> str:
    chosen = first(settings, "prefix") or machine.env.get("PREFIX")
    if chosen:
        return machine.path(files.expand(chosen, machine.env))
    node = os.path.realpath(machine.which("node"))
    if os.path.basename(node) != "node" or "shims" in node:  # a version manager stands in front
        node = machine.ask(["node", "-p", "process.execPath"]).strip()
    return os.path.dirname(os.path.dirname(node))


def package_folder(executable: str) -> str:
    return os.path.dirname(os.path.dirname(os.path.realpath(executable or os.devnull)))
