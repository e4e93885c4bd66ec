"""Reads the command lines of poetry, pdm and pipenv."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from .. import files
from ..model import UNKNOWN_VERB, Kind, Operation, known_verb, unlisted
from ..options import OptionRules
from .base import PythonGrammar

_NAME_PACKAGES = ("add", "install", "update", "upgrade")
_REMOVE = ("remove", "uninstall")
_OTHER_INSTALLS = ("build", "lock", "sync", UNKNOWN_VERB)
_VERBS = (*_NAME_PACKAGES, *_REMOVE, *_OTHER_INSTALLS, "publish", "run")


class ProjectManager(PythonGrammar):
    """Socket does not list these as supported, so their verdict rests on evidence alone."""

    options = OptionRules("")
    inert_verbs: Sequence[str] = ()  # those that download nothing; a slash joins two words
    fetching_options: tuple[str, ...] = ()  # with one of these, those verbs download after all
    directory_options: tuple[str, ...] = ()
    manifest = "pyproject.toml"
    lock_file = ""
    settings_table: tuple[str, ...] = ()  # where the manifest has its sources and scripts

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        first = known_verb(self.options.read(argv, head, 1).operand(0))
        arguments = self.options.read(argv, head, 2 if first == "run" else None)
        pair = "/".join(arguments.operands[:2])
        is_inert = not first or first in self.inert_verbs or pair in self.inert_verbs
        # After any other word, `--help` may be meant for a script or a plugin that installs first.
        own = arguments if first in _VERBS else self.options.read(argv, head, 1)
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


class Poetry(ProjectManager):
    """Poetry."""

    name = "poetry"
    example = "poetry add"
    programs = ("poetry",)
    options = OptionRules(
        "-C -E -G -P -f -o --directory --extras --format --group --markers --only --optional"
        " --output --platform --project --python --source --with --without"
    )
    inert_verbs = """
        about cache check completions config debug/info debug/tags env help init list new python
        search self/show shell show source version
    """.split()
    directory_options = ("-C", "--directory", "-P", "--project")
    lock_file = "poetry.lock"
    settings_table = ("tool", "poetry")

    def closed_env(self, door: str) -> Mapping[str, str]:
        """It has no variable for a proxy or an index. With these two, no file suits it."""
        return {"POETRY_INSTALLER_NO_BINARY": ":all:", "POETRY_INSTALLER_ONLY_BINARY": ":all:"}


class Pdm(ProjectManager):
    """PDM."""

    name = "pdm"
    example = "pdm add"
    programs = ("pdm",)
    options = OptionRules(
        "-C -G -L -S -c -e -f -k -o -p --config --config-setting --editable --exclude-newer"
        " --format --group --lockfile --output --override --platform --project --python --skip"
        " --strategy --venv --with --without"
    )
    inert_verbs = """
        cache completion config fix import info list outdated python search self/list use
        venv/activate venv/list venv/purge venv/remove version
    """.split()
    fetching_options = ("--resolve",)
    directory_options = ("-p", "--project")
    lock_file = "pdm.lock"
    settings_table = ("tool", "pdm")

    def closed_env(self, door: str) -> Mapping[str, str]:
        return {"PDM_PYPI_URL": f"{door}/simple", "PDM_CHECK_UPDATE": "false"}


class Pipenv(ProjectManager):
    """Pipenv."""

    name = "pipenv"
    example = "pipenv install"
    programs = ("pipenv",)
    options = OptionRules(
        "-e -i -r --categories --editable --extra-pip-args --index --pypi-mirror --python"
        " --requirements"
    )
    inert_verbs = "activate graph open pylock requirements scripts shell verify".split()
    manifest = "Pipfile"
    lock_file = "Pipfile.lock"


PROJECT_MANAGERS = (Poetry(), Pdm(), Pipenv())
