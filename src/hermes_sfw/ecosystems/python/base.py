"""What pip, uv and pipx have in common."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from .. import files
from ..model import Ecosystem, Fact, Kind, Machine, Operation, Package, names_in_toml_lock
from ..names import normalise
from . import installed, project, requirements
from .spec import is_path, option_facts, spec_facts

_FETCHED_FROM = re.compile(
    r"(?m)^(?: *Collecting (?:[\w.,\[\]-]+ ?@ ?)?|[\w.,\[\]-]+ @ | \+ \S+ \(from )"
    r"((?:git\+\w+|https?)://[^\s)]+)"
)
# A program that prints the public index's download host, as pip knows it.
_FILE_HOST = """
import glob, os, sys, sysconfig
sys.path += glob.glob(os.path.join(sysconfig.get_path("stdlib"), "ensurepip/_bundled/pip-*.whl"))
sys.path += glob.glob("/usr/share/python*-wheels/pip-*.whl")
from pip._internal.models.index import PyPI
print("https://" + PyPI.file_storage_domain)
"""


class PythonEcosystem(Ecosystem):
    """A manager that installs Python packages."""

    file_options: tuple[str, ...] = ()  # options that name a requirements file
    constraint_options: tuple[str, ...] = ()  # options that name a file of constraints

    def normalise(self, name: str) -> str:
        return normalise(name)

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield from super().command_facts(op)
        yield from option_facts(op.arguments)
        for target in op.added_targets:
            yield from spec_facts(target, "the command")

    def requirement_files(self, op: Operation) -> list[str]:
        """The requirements files that the command names, as it names them."""
        return op.arguments.values(*self.file_options)

    def requirement_paths(self, op: Operation, machine: Machine) -> list[str]:
        """The absolute paths of `requirement_files`."""
        return [machine.path(name, op.directory) for name in self.requirement_files(op)]

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        seen: set[str] = set()
        for name in self.requirement_files(op):
            yield from requirements.facts(name, op.directory, machine, seen)
        for name in op.arguments.values(*self.constraint_options):
            yield from requirements.facts(name, op.directory, machine, seen, wanted=False)
        for path, extras in self.local_projects(op, machine):
            yield from project.facts(path, extras)
        for value in op.arguments.values("--group"):
            name, _, group = value.rpartition(":")
            path = machine.path(name or "pyproject.toml", op.directory)
            groups = files.table(files.toml_table(files.text(path)), "dependency-groups")
            for _, spec in files.leaves(groups.get(group)):
                yield from spec_facts(spec, path)

    def locked_names(self, op: Operation, machine: Machine) -> Iterable[Fact]:
        for path in self.requirement_paths(op, machine):
            yield from names_in_toml_lock(path)

    def local_projects(self, op: Operation, machine: Machine) -> Iterator[tuple[str, list[str]]]:
        """The pyproject.toml and the extras of each folder that is installed."""
        specs = [*op.targets, *op.arguments.values("-e", "--editable")]
        for line in self.all_lines(op, machine):
            if line.startswith("-"):
                specs += requirements.line_options(line).values("-e", "--editable")
            else:
                specs.append(line)
        for spec in specs:
            location = re.sub(r"^(?:.*@ *)?file:(?://)?| *;.*", "", spec)  # no `file:`, no marker
            if is_path(location):
                folder, _, extras = location.partition("[")
                names = [normalise(name) for name in re.findall(r"[\w.-]+", extras)]
                yield machine.path(folder, op.directory) + "/pyproject.toml", names

    def printed_sources(self, output: str) -> Iterable[str]:
        return _FETCHED_FROM.findall(output) if "://" in output else ()

    def is_pinned(self, op: Operation, machine: Machine) -> bool:
        """True when requirements files fix every version, as a lock file does."""
        paths = self.requirement_paths(op, machine)
        if op.kind is not Kind.INSTALL or not paths or not all(map(is_path, op.targets)):
            return False
        if op.arguments.has("--require-hashes") or all("pylock." in path for path in paths):
            return True
        return requirements.pin_every_version(self.all_lines(op, machine))

    def all_lines(self, op: Operation, machine: Machine) -> Iterator[str]:
        """The lines of the requirements files, and of those that they include."""
        return requirements.all_lines(self.requirement_paths(op, machine), machine)

    def is_public(self, url: str, op: Operation, machine: Machine) -> bool:
        wanted = files.origin(url)
        if not wanted.startswith("https://"):
            return False
        if wanted == files.origin(self.default_index(op, machine)):
            return True
        file_host = machine.ask([sys.executable, "-I", "-c", _FILE_HOST], pristine=True)
        return wanted == file_host.strip()

    def default_index(self, op: Operation, machine: Machine) -> str:
        """The URL of the index that the manager uses when nothing is configured."""
        raise NotImplementedError

    def identify(self, mark: str) -> Iterable[Package]:
        return [installed.package(mark.partition(" ")[2])]
