"""Reads requirements files, and the files that they include."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from .. import files
from ..facts import Fact, Source, Variable, without_wanted
from ..model import Machine
from . import project
from .spec import line_options, option_facts, spec_facts

_INCLUDES = ("-r", "--requirement")
_CONSTRAINTS = ("-c", "--constraint")


def _lines(path: str) -> list[str]:
    """A file's lines, with continuations joined, and without comments and blank lines."""
    joined = re.sub(r"\\\r?\n", "", files.text(path))
    lines = (re.sub(r"(?:^|\s)#.*", "", line).strip() for line in joined.splitlines())
    return [line for line in lines if line]


def all_lines(paths: Iterable[str], machine: Machine) -> Iterator[str]:
    """The lines of these files, and then of those that they include."""
    queue = list(paths)
    for path in queue:  # it grows as includes are found
        for line in _lines(path):
            yield line
            if not line.startswith("-"):
                continue
            for name in line_options(line).values(*_INCLUDES):
                included = machine.path(name, os.path.dirname(path))
                if included not in queue:
                    queue.append(included)


def pin_every_version(lines: Iterable[str]) -> bool:
    """Whether the lines name packages, each with an exact version or a URL."""
    specs = [line for line in lines if not re.match(r"[-.]|[\w+.-]*:?/|\S*\.whl", line)]
    return bool(specs) and all(re.match(r"[^;*]*(?:==|@)[^;*]*(?:;|$)", spec) for spec in specs)


def facts(
    name: str, base: str, machine: Machine, seen: set[str], wanted: bool = True
) -> Iterator[Fact]:
    """The packages and sources in a requirements file, and in those that it includes.

    `name` is relative to `base`, and `seen` collects the paths that have been read. `wanted` is
    false for a file of constraints, which does not ask for its packages.
    """
    if "://" in name and not name.startswith("file://"):
        yield Source(name, "a requirements file that cannot be read beforehand")
        return
    path = machine.path(name.removeprefix("file://"), base)
    if name in ("-", "/dev/stdin") or (os.path.exists(path) and not os.path.isfile(path)):
        yield Source(f"whatever {name} holds", "requirements that cannot be read beforehand")
    if path in seen:
        return
    seen.add(path)
    if path.endswith((".toml", ".py")):
        yield from project.facts(path)
        return
    for line in _lines(path):
        for variable in re.findall(files.VARIABLE, line):
            yield Variable(variable, "a requirements file")
        found = _line_facts(files.expand(line, machine.env), path, machine, seen, wanted)
        yield from found if wanted else without_wanted(found)


def _line_facts(
    line: str, path: str, machine: Machine, seen: set[str], wanted: bool
) -> Iterator[Fact]:
    if not line.startswith("-"):
        spec = line.partition(" --")[0]  # options such as `--hash` may follow it
        yield from spec_facts(spec, path)
        return
    arguments = line_options(line)
    yield from option_facts(arguments, path)
    for option in arguments.named(*_INCLUDES, *_CONSTRAINTS):
        if option.value:
            asks = wanted and option.name in _INCLUDES
            yield from facts(option.value, os.path.dirname(path), machine, seen, asks)
    for spec in arguments.values("-e", "--editable"):
        yield from spec_facts(spec, path)
