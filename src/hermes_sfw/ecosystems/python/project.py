"""What a pyproject.toml, a pylock.toml or a script's inline metadata asks for."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from .. import files
from ..model import Fact, FactKind, without_wanted
from ..names import normalise
from .spec import spec_facts


def inline_metadata(script: str) -> str:
    """The TOML in a script's `# /// script` comment; empty when there is none."""
    block = re.search(
        r"(?m)^# /// script\s*$((?:\n#(?: .*)?)+?)\n# ///\s*$", script.replace("\r", "")
    )
    return re.sub(r"(?m)^# ?", "", block[1]) + "\n" if block else ""


def facts(path: str, extras: Collection[str] | None = None) -> Iterator[Fact]:
    """The packages and sources in a pyproject.toml, a pylock.toml or a script.

    `extras` names the extras and groups in use. If it is None, the sources of all of them count,
    but none of their packages is taken as asked for.
    """
    text = files.text(path)
    project = files.toml_table(text if path.endswith(".toml") else inline_metadata(text))
    for keys, value in files.leaves(project):
        yield from _entry_facts(keys, value, path, extras)


def _entry_facts(
    keys: tuple[str, ...], value: str, path: str, extras: Collection[str] | None
) -> Iterator[Fact]:
    optional = "optional-dependencies" in keys or "dependency-groups" in keys
    if keys in (("project", "dependencies"), ("dependencies",)):
        yield from spec_facts(value, path)
    elif optional and extras is not None:
        if normalise(keys[-1]) in extras:
            yield from spec_facts(value, path)
    elif optional or "requires" in keys:
        yield from without_wanted(spec_facts(value, path))
    elif keys[0] == "packages" and keys[-1] == "url":
        yield Fact(FactKind.REGISTRY, files.origin(value), path, partial=True)
