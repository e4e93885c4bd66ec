"""What the installers of Python's managers share: requirements files and environments."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from .. import files
from ..facts import Fact, OwnTls
from ..installer import Additions, Installer, Places, Setup
from ..model import Machine, Mark, Operation, Package
from ..names import normalise
from . import builds, installed, project, requirements
from .spec import is_path, line_options, spec_facts


def folder_for_programs(machine: Machine) -> str:
    """Where pipx and `uv tool` put the links to their programs."""
    return machine.env.get("XDG_BIN_HOME") or machine.path("~/.local/bin")


def system_prefix(machine: Machine) -> str:
    """That of the first Python on PATH."""
    return machine.ask(["python3", "-ISc", "import sys; print(sys.prefix)"], "/").strip()


def output_files(op: Operation, machine: Machine, *options: str) -> list[str]:
    """The files that these options name, without streams such as /dev/stdout."""
    paths = (machine.path(name, op.directory) for name in op.arguments.values(*options))
    return [path for path in paths if not files.is_a_stream(path)]


class PythonInstaller(Installer):
    """A manager that installs Python packages."""

    builds_by_itself = True
    file_options: tuple[str, ...] = ()  # options that name a requirements file
    constraint_options: tuple[str, ...] = ()  # options that name a file of constraints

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
            yield from project.as_local_package(path)
        for value in op.arguments.values("--group"):
            name, _, group = value.rpartition(":")
            path = machine.path(name or "pyproject.toml", op.directory)
            groups = files.table(files.toml_table(files.text(path)), "dependency-groups")
            for _, spec in files.leaves(groups.get(group)):
                yield from spec_facts(spec, path)
        hosts = op.arguments.values("--trusted-host", "--allow-insecure-host")
        for line in self.all_lines(op, machine):
            hosts += re.findall(r"^--trusted-host[ =]+(\S+)", line)
        yield from map(OwnTls, " ".join(hosts).split())

    def local_projects(self, op: Operation, machine: Machine) -> Iterator[tuple[str, list[str]]]:
        """The pyproject.toml and the extras of each folder that is installed."""
        specs = [*op.targets, *op.arguments.values("-e", "--editable")]
        for line in self.all_lines(op, machine):
            if line.startswith("-"):
                specs += line_options(line).values("-e", "--editable")
            else:
                specs.append(line)
        for spec in specs:
            location = re.sub(r"^(?:.*@ *)?file:(?://)?| *;.*", "", spec)  # no `file:`, no marker
            if is_path(location):
                folder, _, extras = location.partition("[")
                names = [normalise(name) for name in re.findall(r"[\w.-]+", extras)]
                yield machine.path(folder, op.directory) + "/pyproject.toml", names

    def all_lines(self, op: Operation, machine: Machine) -> Iterator[str]:
        """The lines of the requirements files, and of those that they include."""
        return requirements.all_lines(self.requirement_paths(op, machine), machine)

    def environments_of_program(self, op: Operation, folders: Iterable[str]) -> set[Mark]:
        """Marks for those environments among `folders` that hold a package that `op` names."""
        wanted = {normalise(each.name) for each in op.wanted}
        marks: set[Mark] = set()
        for folder in folders:
            held = installed.marks([folder]) if installed.is_environment(folder) else set()
            if wanted.intersection(installed.name_in(mark.folder) for mark in held):
                marks |= held
        return marks

    def places(self, op: Operation, machine: Machine) -> Places:
        named = op.arguments.values("-t", "--target", "--prefix", "--root")
        holding = {mark.folder.rpartition("/lib/")[0] for mark in self.inventory(op, machine)}
        folders = (os.path.dirname(path) for path, _ in self.local_projects(op, machine))
        projects, read = list(filter(os.path.isdir, folders)), set[str]()
        given = [*self.requirement_files(op), *op.arguments.values(*self.constraint_options)]
        for name in given:
            list(requirements.facts(name, op.directory, machine, read))
        return Places(
            machine.cwd,
            projects,
            destinations=[*(machine.path(each, op.directory) for each in named), *holding - {""}],
            lock_files=self.requirement_paths(op, machine),
            pin_files=[machine.path(name, op.directory) for name in given],
            build_outputs=[path for each in projects for path in builds.outputs(each)],
            local_sources=list(read),
        )

    def own_tools(self, op: Operation, machine: Machine, places: Places) -> Iterable[str]:
        for folder in filter(os.path.isdir, (*places.projects, *places.local_sources)):
            yield from builds.tools_in(files.text(f"{folder}/pyproject.toml"))

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        """Links cannot cross the inner ring's mounts. The rest are caches that projects share."""
        tmp = f"{machine.scratch}/tmp"
        env = {"UV_LINK_MODE": "copy", "npm_config_cache": f"{tmp}/npm"}  # a build may start npm
        env.update(VIRTUALENV_OVERRIDE_APP_DATA=tmp, PDM_LOG_DIR=tmp)
        return Additions(env if setup.builds_apart else {})

    def files_of(self, op: Operation, machine: Machine, mark: Mark) -> Iterable[str]:
        return installed.files_of(mark.folder) if mark.folder else [mark.file]

    def identify(self, mark: Mark) -> Iterable[Package]:
        return [installed.package(mark.folder)] if mark.folder else super().identify(mark)
