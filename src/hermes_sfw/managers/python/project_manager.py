"""What poetry, pdm and pipenv have in common: each keeps a lock file and an environment."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from .. import files
from ..model import (
    UNKNOWN_VERB,
    Fact,
    FactKind,
    Kind,
    Machine,
    Operation,
    Package,
    known_verb,
    names_in_toml_lock,
    unlisted,
    unread,
    without_wanted,
)
from ..names import normalise
from ..options import Grammar
from . import installed, project
from .base import PythonEcosystem
from .spec import source_facts

_NAME_PACKAGES = ("add", "install", "update", "upgrade")
_REMOVE = ("remove", "uninstall")
_OTHER_INSTALLS = ("build", "lock", "sync", UNKNOWN_VERB)
_VERBS = (*_NAME_PACKAGES, *_REMOVE, *_OTHER_INSTALLS, "publish", "run")
_TABLES_OF_PACKAGES = ("dependencies", "dev-dependencies", "packages", "dev-packages")


class ProjectManager(PythonEcosystem):
    """Socket does not list these as supported, so their verdict rests on evidence alone."""

    grammar = Grammar("")
    inert_verbs: Sequence[str] = ()  # those that download nothing; a slash joins two words
    fetching_options: tuple[str, ...] = ()  # with one of these, those verbs download after all
    directory_options: tuple[str, ...] = ()
    manifest = "pyproject.toml"
    lock_file = ""
    settings_table: tuple[str, ...] = ()  # where the manifest has its sources and scripts

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        first = known_verb(self.grammar.read(argv, head, 1).operand(0))
        arguments = self.grammar.read(argv, head, 2 if first == "run" else None)
        pair = "/".join(arguments.operands[:2])
        is_inert = not first or first in self.inert_verbs or pair in self.inert_verbs
        # After any other word, `--help` may be meant for a script or a plugin that installs first.
        own = arguments if first in _VERBS else self.grammar.read(argv, head, 1)
        fetches = arguments.has(*self.fetching_options)
        if (is_inert and not fetches) or own.has("-h", "--help", "--version"):
            return None
        directory = arguments.last(*self.directory_options)
        op = Operation(self, Kind.INSTALL, program, first, argv, head, arguments, (), directory)
        if first == "run":
            inner = arguments.places[1:]
            return op._replace(kind=Kind.CARRIER, inner=inner[0]) if inner else None
        if first == "publish":
            builds = arguments.has("--build") or (program == "pdm" and "--no-build" not in argv)
            return op._replace(kind=Kind.TASK if builds else Kind.PUBLISH)
        if first in _NAME_PACKAGES or first in _REMOVE:
            return op._replace(targets=arguments.operands[1:], removes=first in _REMOVE)
        return op if first in _OTHER_INSTALLS else unlisted(op)

    def resolved(self, op: Operation, cwd: str) -> Operation:
        """`pdm run setup`, or just `pdm setup`, may name a script in the manifest."""
        name = op.argv[op.inner] if op.inner else op.verb if op.is_unlisted else ""
        path = files.nearest(os.path.join(cwd, op.directory), self.manifest) if name else ""
        if files.parse_error(path):  # the manager's parser may take more than ours
            return op._replace(kind=Kind.TASK, inner=0, is_unlisted=False)
        scripts = files.table(files.toml_table(files.text(path)), *self.settings_table, "scripts")
        if name not in scripts:
            return op
        # A script can run the others by name, so all of them count.
        text = "\n".join(text for _, text in files.leaves(scripts))
        return op._replace(kind=Kind.RECIPE, code=text, inner=0, is_unlisted=False)

    def folder(self, op: Operation, machine: Machine) -> str:
        """The project's folder."""
        start = machine.path(op.directory)
        return os.path.dirname(files.nearest(start, self.manifest)) or start

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        yield from super().configured_facts(op, machine, arrived)
        folder = self.folder(op, machine)
        path = f"{folder}/{self.manifest}"
        facts = [*project.facts(f"{folder}/pyproject.toml"), *self._settings_facts(path)]
        yield from without_wanted(facts) if op.removes else facts
        yield from project.as_local_package(f"{folder}/pyproject.toml")
        # Its own variables hold the logins for sources. Those for publishing are withheld.
        for name in machine.env:
            if name.lower().startswith(self.variable_prefix) and "PYPI_TOKEN" not in name:
                yield Fact(FactKind.NEEDED, name, name)

    def _settings_facts(self, path: str) -> Iterator[Fact]:
        document = files.toml_table(files.text(path))
        if not document:
            yield from unread(path)
        for keys, value in files.leaves(files.table(document, *self.settings_table)):
            tables = [index for index, key in enumerate(keys[:-1]) if key in _TABLES_OF_PACKAGES]
            name = keys[tables[0] + 1] if tables else ""
            if keys[0] == "source":
                yield from (
                    Fact(FactKind.NEEDED, n, path) for n in re.findall(r"\$\{?(\w+)", value)
                )
            if keys == ("source", "url"):
                yield Fact(FactKind.REGISTRY, value, path)
            elif name and keys[-1] in ("git", "url", "file") and "://" in value:
                yield from source_facts(value, path, name)
            elif name and name != "python":
                yield Fact(FactKind.WANTED, name, path)

    def locked_names(self, op: Operation, machine: Machine) -> Iterable[Fact]:
        return names_in_toml_lock(f"{self.folder(op, machine)}/{self.lock_file}")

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

    def projects(self, op: Operation, machine: Machine) -> Iterable[str]:
        return [self.folder(op, machine)]

    def destinations(self, op: Operation, machine: Machine) -> Iterable[str]:
        home = self.environment_home(self.folder(op, machine), machine)
        return [*super().destinations(op, machine), home]

    def outside_folders(self, machine: Machine) -> Iterable[str]:
        folder = os.path.dirname(files.nearest(machine.cwd, self.manifest))
        return self._own_environments(folder, machine) if folder else ()

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        folder = self.folder(op, machine)
        places = [f"{folder}/.venv", *self._own_environments(folder, machine)]
        places += [f"{each}/lib" for each in files.children(f"{folder}/__pypackages__")]
        # pdm remembers the interpreter that the user chose.
        interpreter = files.text(f"{folder}/.pdm-python").strip()
        places += [machine.env.get("VIRTUAL_ENV", ""), interpreter.rpartition("/bin/")[0]]
        return installed.marks(filter(None, places))

    def is_at_hand(self, machine: Machine) -> bool:
        """It may be inside a virtual environment that a script makes."""
        return super().is_at_hand(machine) or bool(files.nearest(machine.cwd, self.lock_file))
