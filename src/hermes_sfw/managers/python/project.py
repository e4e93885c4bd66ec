"""What a pyproject.toml, a pylock.toml or a script's inline metadata asks for."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator

from .. import files
from ..facts import Fact, Index, Local, unread, without_wanted
from ..names import normalise
from .spec import spec_facts

_NAMED_BY_FILE = re.compile(r"(.+?)(?:\.egg-info|-\d.*\.(?:whl|tar\.gz|zip))")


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
    if not project and path.endswith(".toml"):
        yield from unread(path)
    for keys, value in files.leaves(project):
        yield from _entry_facts(keys, value, path, extras)


def as_local_package(path: str) -> Iterator[Fact]:
    """The fact for the project that a pyproject.toml describes, or for one beside it."""
    folder = os.path.dirname(path)
    names = [files.table(files.toml_table(files.text(path)), "project").get("name")]
    # A build with setuptools leaves its name behind, and an archive has it in its file name.
    inside = [*files.names(folder), *files.names(f"{folder}/src")]
    listed = [os.path.basename(folder), *(name for name in inside if name.endswith(".egg-info"))]
    names += [found[1] for found in map(_NAMED_BY_FILE.fullmatch, listed) if found]
    yield Local(folder, serves=tuple(str(name) for name in names if name))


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
        yield Index(files.origin(value), path, is_extra=True)
