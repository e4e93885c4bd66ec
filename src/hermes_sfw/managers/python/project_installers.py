"""How poetry, pdm and pipenv are run, and where they keep their environments."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from .. import files
from ..facts import Fact, Index, Variable, Wanted, unread, without_wanted
from ..installer import Additions, Places, Setup, Switch
from ..model import Machine, Mark, Operation, Package
from ..names import normalise
from . import builds, in_place, installed, project
from .installer import PythonInstaller, system_prefix
from .project_managers import ProjectManager
from .spec import source_facts

_TABLES_OF_PACKAGES = ("dependencies", "dev-dependencies", "packages", "dev-packages")


class ProjectInstaller(PythonInstaller):
    """A manager that keeps a lock file, and an environment for each project."""

    grammar: ProjectManager
    only_binary = ""  # the variable that keeps it from building packages
    knows_conda = True  # it installs into an active environment of conda's
    notes: tuple[str, ...] = ()  # the other files that it writes in a project
    added = ""  # a pattern for the name and version of each package that it says it has installed

    def folder(self, op: Operation, machine: Machine) -> str:
        """The project's folder."""
        start = machine.path(op.directory)
        return os.path.dirname(files.nearest(start, self.grammar.manifest)) or start

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        yield from super().configured_facts(op, machine, arrived)
        folder = self.folder(op, machine)
        path = f"{folder}/{self.grammar.manifest}"
        facts = [*project.facts(f"{folder}/pyproject.toml"), *self._settings_facts(path)]
        yield from without_wanted(facts) if op.removes else facts
        yield from project.as_local_package(f"{folder}/pyproject.toml")
        # Its own variables hold the logins for sources. Those for publishing are withheld.
        for name in machine.env:
            if name.lower().startswith(self.grammar.variable_prefix) and "PYPI_TOKEN" not in name:
                yield Variable(name, name)

    def _settings_facts(self, path: str) -> Iterator[Fact]:
        document = files.toml_table(files.text(path))
        if not document:
            yield from unread(path)
        for keys, value in files.leaves(files.table(document, *self.grammar.settings_table)):
            tables = [index for index, key in enumerate(keys[:-1]) if key in _TABLES_OF_PACKAGES]
            name = keys[tables[0] + 1] if tables else ""
            if keys[0] == "source":
                yield from (Variable(n, path) for n in re.findall(r"\$\{?(\w+)", value))
            if keys == ("source", "url"):
                yield Index(value, path)
            elif name and keys[-1] in ("git", "url", "file") and "://" in value:
                yield from source_facts(value, path, name)
            elif name and name != "python":
                yield Wanted(name, path)

    def environment_home(self, folder: str, machine: Machine) -> str:
        """Where it keeps the environments of all projects."""
        raise NotImplementedError

    def environment_name(self, folder: str) -> str:
        """How the names of this project's environments start."""
        return os.path.basename(folder)

    def _own_environments(self, folder: str, machine: Machine) -> list[str]:
        start = normalise(self.environment_name(folder).replace(" ", "-"))[:40]
        kept = files.children(self.environment_home(folder, machine))
        return [path for path in kept if normalise(os.path.basename(path)).startswith(start)]

    def places(self, op: Operation, machine: Machine) -> Places:
        """They include all projects' environments only until this project has its own."""
        places, folder = super().places(op, machine), self.folder(op, machine)
        home = self.environment_home(folder, machine)
        there = list(filter(os.path.isdir, self._environments(op, machine)))
        is_edited = op.targets or op.verb != "install" or op.arguments.has(*self.file_options)
        names = [self.grammar.lock_file, *[self.grammar.manifest] * bool(is_edited), *self.notes]
        inside = [f"{folder}/.venv"] * self.makes_environment_inside(folder, machine)
        return places._replace(
            target=folder,
            projects=[folder],
            destinations=[*places.destinations, *(there or [home])],
            stores=[home],
            lock_files=[f"{folder}/{self.grammar.lock_file}"],
            project_files=[f"{folder}/{name}" for name in names],
            build_outputs=[*places.build_outputs, *builds.outputs(folder), *inside],
        )

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        folder, hook = self.folder(op, machine), f"{machine.scratch}/tmp/hook"
        env = in_place.variables(folder, machine.env, hook) if setup.builds_apart else {}
        return super().additions(op, machine, setup).with_env(env)

    def makes_environment_inside(self, folder: str, machine: Machine) -> bool:
        """Whether a new environment would be `.venv` in the project."""
        return machine.env.get("PIPENV_VENV_IN_PROJECT", "0").lower() not in ("0", "false", "")

    def outside_folders(self, machine: Machine) -> list[str]:
        """The environments that it keeps for this project, outside the project's folder."""
        folder = os.path.dirname(files.nearest(machine.cwd, self.grammar.manifest))
        return self._own_environments(folder, machine) if folder else []

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        return installed.marks(self._environments(op, machine))

    def _environments(self, op: Operation, machine: Machine) -> list[str]:
        """The environments that it may install into."""
        folder = self.folder(op, machine)
        places = [f"{folder}/.venv", *self._own_environments(folder, machine)]
        places += [f"{each}/lib" for each in files.children(f"{folder}/__pypackages__")]
        # pdm remembers the interpreter that the user chose.
        interpreter = files.text(f"{folder}/.pdm-python").strip()
        active = (
            installed.active(machine.env) if self.knows_conda else machine.env.get("VIRTUAL_ENV")
        )
        places += [active or "", interpreter.rpartition("/bin/")[0]]
        if self.uses_the_system(op, machine):
            places.append(system_prefix(machine))
        return list(filter(None, places))

    def uses_the_system(self, op: Operation, machine: Machine) -> bool:
        """Whether it is told to do without an environment, as in many containers."""
        return op.arguments.has("--system")

    def possible_install(self, machine: Machine) -> str:
        """It may be inside a virtual environment that a script makes."""
        is_used = files.nearest(machine.cwd, self.grammar.lock_file)
        return self.grammar.example if is_used else super().possible_install(machine)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return f"{self.name.upper()}_CACHE_DIR"

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        return Switch(True, env={self.only_binary: ":all:"})

    def printed(self, output: str) -> Iterable[Package]:
        found = re.findall(self.added, output) if self.added else ()
        return [Package(normalise(name), version) for name, version in found]


class PoetryInstaller(ProjectInstaller):
    """Poetry keeps its environments inside its cache, unless it is told otherwise."""

    only_binary = "POETRY_INSTALLER_ONLY_BINARY"
    added = r"(?m)^ *[-•] (?:Installing|Updating|Downgrading) ([\w.-]+) \((?:\S+ -> )?(\S+)\)"

    def _setting(self, folder: str, machine: Machine, *keys: str) -> str:
        variable = "_".join(("poetry", *keys)).replace("-", "_").upper()
        usual = "~/Library/Application Support" if sys.platform == "darwin" else machine.config_home
        home = machine.env.get("POETRY_CONFIG_DIR") or machine.path(f"{usual}/pypoetry")
        values = [machine.env.get(variable)]
        for path in (f"{folder}/poetry.toml", f"{home}/config.toml"):
            values.append(files.table(files.toml_table(files.text(path)), *keys[:-1]).get(keys[-1]))
        return str(next((each for each in values if each not in (None, "")), ""))

    def environment_home(self, folder: str, machine: Machine) -> str:
        usual = "~/Library/Caches" if sys.platform == "darwin" else machine.cache_home
        cache = self._setting(folder, machine, "cache-dir") or f"{usual}/pypoetry"
        chosen = self._setting(folder, machine, "virtualenvs", "path") or "{cache-dir}/virtualenvs"
        return machine.path(chosen.replace("{cache-dir}", cache))

    def environment_name(self, folder: str) -> str:
        manifest = files.toml_table(files.text(f"{folder}/{self.grammar.manifest}"))
        tables = (files.table(manifest, "project"), files.table(manifest, "tool", "poetry"))
        return next((str(each["name"]) for each in tables if "name" in each), "non-package-mode")

    def uses_the_system(self, op: Operation, machine: Machine) -> bool:
        creates = self._setting(self.folder(op, machine), machine, "virtualenvs", "create")
        return creates.lower() in ("false", "0") and not installed.active(machine.env)

    def makes_environment_inside(self, folder: str, machine: Machine) -> bool:
        return self._setting(folder, machine, "virtualenvs", "in-project").lower() in ("true", "1")

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        home = self.environment_home(self.folder(op, machine), machine)
        env = {"POETRY_VIRTUALENVS_PATH": home} if setup.cache else {}
        return super().additions(op, machine, setup).with_env(env)


class PdmInstaller(ProjectInstaller):
    """PDM."""

    only_binary = "PDM_ONLY_BINARY"
    notes = (".pdm-python",)
    makes_hard_links = True
    added = r"(?:Install|Update) ([\w.-]+) (?:\S+ -> )?(\d\S*) successful"

    def environment_home(self, folder: str, machine: Machine) -> str:
        usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
        return machine.path(f"{machine.env.get('XDG_DATA_HOME') or usual}/pdm/venvs")

    def makes_environment_inside(self, folder: str, machine: Machine) -> bool:
        return not (machine.env.get("VIRTUAL_ENV") or os.path.exists(f"{folder}/.pdm-python"))

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        return super().additions(op, machine, setup).with_env({"PDM_CHECK_UPDATE": "false"})


class PipenvInstaller(ProjectInstaller):
    """Pipenv installs with a copy of pip."""

    only_binary = "PIP_ONLY_BINARY"
    knows_conda = False
    file_options = ("-r", "--requirements")

    def environment_home(self, folder: str, machine: Machine) -> str:
        data = machine.env.get("XDG_DATA_HOME") or "~/.local/share"
        return machine.path(machine.env.get("WORKON_HOME") or f"{data}/virtualenvs")

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        for_pip = {"PIP_CACHE_DIR": setup.cache} if setup.cache else {}
        return super().additions(op, machine, setup).with_env(for_pip)
