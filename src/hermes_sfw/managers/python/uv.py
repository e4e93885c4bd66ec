"""Reads the command line of uv and uvx."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from types import MappingProxyType

from .. import files
from ..model import UNKNOWN_VERB, Kind, Operation, known_verb, unlisted
from ..options import Arguments, OptionRules
from .base import PythonGrammar

_VALUED = """
    -C -P -b -c -f -i -o -p -r -t -w --allow-insecure-host --annotation-style --bounds --branch
    --build-constraint --build-constraints --cache-dir --cert --color --config-file --config-setting
    --config-settings --config-settings-package --constraint --constraints --custom-compile-command
    --default-index --depth --directory --env-file --exclude-newer --exclude-newer-package
    --excludes --extra --extra-index-url --find-links --fork-strategy --format --from --group
    --index --index-strategy --index-url --keyring-provider --link-mode --marker
    --no-binary-package --no-build-isolation-package --no-build-package --no-editable-package
    --no-emit-package --no-extra --no-group --no-install-package --no-sources-package --only-binary
    --only-group --optional --out-dir --output-file --output-format --override --overrides --package
    --output-version
    --prefix --prerelease --prerelease-package --project --prompt --prune --python --python-platform
    --python-preference --python-version --refresh-package --reinstall-package --requirement
    --requirements --resolution --rev --tag --target --torch-backend --trusted-host
    --upgrade-group --upgrade-package --with --with-editable --with-executables-from
    --with-requirements
"""
_RUN = OptionRules(_VALUED)
_PIP = OptionRules(_VALUED + " --no-binary")
_PROJECT = OptionRules(_VALUED + " --script")
_FOR_TOOL = (
    *("add", "remove", "sync", "lock", "export", "tool install"),
    *("pip install", "pip uninstall", "pip compile", "pip sync"),
)
_GROUPS = ("pip", "tool", "workspace")  # the next word is part of the verb
_RESOLVES = ("audit", "build", "check", "format", "tree")
_INSTALLS = (*_FOR_TOOL, "tool upgrade", "tool update", "workspace metadata", UNKNOWN_VERB)
# These download no package, unless `_may_download` says so.
_INERT = (
    "",
    *_GROUPS,
    *"auth cache clean generate-shell-completion help init python self venv version".split(),
    *("workspace dir", "workspace list"),
    *(f"pip {verb}" for verb in "check freeze help list ls show tree".split()),
    *(f"tool {verb}" for verb in "audit dir ensurepath list ls uninstall update-shell".split()),
)
_RUNS = ("run", "tool run", "tool uvx")
# A comma between two packages, but not one in `a>1,<2` or `a[x,y]`.
_COMMA = r",(?=[A-Za-z])(?![^[]*\])"


class Uv(PythonGrammar):
    """uv, and its runner uvx."""

    name = "uv"
    example = "uv pip install"
    look_up_hosts = ("api.osv.dev",)  # its own check for malware
    programs = ("uv", "uvx")
    tool_operations = (
        "add, remove, sync, lock, export, pip install/uninstall/compile/sync, tool install"
    )
    cache_options = ("--cache-dir",)
    closed_cache, fetched = "UV_CACHE_DIR", "wheels-v*"
    traces = (".cache/uv/archive-v0",)
    offline_env = MappingProxyType({"UV_OFFLINE": "1"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        words = () if program == "uvx" else _verb_words(argv, head)
        verb = known_verb(" ".join(words))
        runs = program == "uvx" or verb in _RUNS
        if runs:
            arguments = _RUN.read(argv, head, len(words) + 1)
        else:
            grammar = _PIP if verb.startswith("pip") else _PROJECT
            arguments = grammar.read(argv, head)
        if arguments.has("-h", "--help", "-V", "--version"):
            return None
        rest = arguments.operands[len(words) :]
        extras = _extra_packages(arguments)
        op = Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=rest + extras,
            directory=arguments.last("--directory"),
            for_tool=verb in _FOR_TOOL,
            removes=verb in ("remove", "pip uninstall"),
        )
        if not runs:
            return _classify(op, rest)
        if not rest:  # a bare `uv run` syncs the project, to list its commands
            return op if verb == "run" else None
        return _as_project_run(op, extras) if verb == "run" else _as_tool_run(op, extras)

    def resolved(self, op: Operation, cwd: str) -> Operation:
        """Right after `uv run`, `python` is uv's choice. Only a project has that first on PATH."""
        if op.verb != "run" or not op.inner or op.argv[op.inner] != "python":
            return op
        manifest = files.text(files.nearest(os.path.join(cwd, op.directory), "pyproject.toml"))
        is_managed = "[project]" in manifest and not re.search("managed *= *false", manifest)
        is_in_a_project = is_managed and not op.arguments.has("--no-project")
        return op if is_in_a_project else op._replace(inner_as="python")

    def closed_env(self, door: str) -> Mapping[str, str]:
        """uv has no proxy variable of its own."""
        return self.offline_env


def _verb_words(argv: tuple[str, ...], head: int) -> tuple[str, ...]:
    """One word, or two for a group such as `uv pip`."""
    start = _RUN.read(argv, head, 2)
    return start.operands if start.operand(0) in _GROUPS else start.operands[:1]


def _extra_packages(arguments: Arguments) -> tuple[str, ...]:
    values = arguments.values("-w", "--with", "--with-editable", "--from")
    return tuple(spec for value in values for spec in re.split(_COMMA, value))


def _classify(op: Operation, rest: tuple[str, ...]) -> Operation | None:
    """`op` with the kind and the targets that its verb gives it. `rest` follows the verb."""
    if op.verb in ("pip compile", "pip sync"):  # their operands are files
        return op._replace(targets=())
    if op.verb in _INSTALLS:
        return op
    if op.verb == "publish":
        return op._replace(kind=Kind.PUBLISH)
    if _may_download(op, rest):
        return op._replace(kind=Kind.IMPLICIT, targets=())
    return None if op.verb in _INERT else unlisted(op)


def _may_download(op: Operation, rest: tuple[str, ...]) -> bool:
    if op.verb == "version":
        changes = bool(rest) or op.arguments.has("--bump")
        return changes and not op.arguments.has("--frozen", "--dry-run")
    if op.verb == "venv":
        return op.arguments.has("--seed")
    return op.verb in _RESOLVES


def _as_tool_run(op: Operation, extras: tuple[str, ...]) -> Operation:
    """`uvx COMMAND`, where the command names its package unless `--from` does."""
    inner = op.arguments.places[-1]
    command = op.argv[inner]
    targets = extras if op.arguments.has("--from") else (command, *extras)
    inner_as = re.split(r"[@=<>[]", command)[0]
    return op._replace(kind=Kind.RUNNER, targets=targets, inner=inner, inner_as=inner_as)


def _as_project_run(op: Operation, extras: tuple[str, ...]) -> Operation:
    """`uv run COMMAND`, where the command may be a module or a script for Python."""
    inner = op.arguments.places[-1]
    command = op.argv[inner]
    inner_as = ""
    if op.arguments.has("-m", "--module"):
        inner_as = f"python -m {command}"
    elif command.endswith((".py", ".pyw")) or command == "-" or op.arguments.has("-s", "--script"):
        inner_as = f"python {command}"
    kind = Kind.RUNNER if extras else Kind.IMPLICIT
    return op._replace(kind=kind, targets=extras, inner=inner, inner_as=inner_as)


GRAMMAR = Uv()
