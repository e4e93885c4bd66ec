"""Task runners: programs that make environments, or run recipes, and install as they go."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from . import files
from .launch import plain_name
from .model import Grammar, Kind, Machine, Operation
from .options import OptionRules


class TaskRunner(NamedTuple):
    """What is known of one task runner. Each list is one string, split at blanks."""

    inert_verbs: str = ""  # with these it downloads nothing; a slash joins two words
    inert_options: str = ""
    only: str = ""  # if given, the only verbs with which it downloads
    valued: str = ""  # the options before the verb that take a value
    publishes: bool = False  # its verb `publish` only uploads
    recipes: str = ""  # its files, if it downloads only when they say so
    directory: str = ""  # the options that choose its folder
    file: str = ""  # the options that choose its file


_HOOKS = TaskRunner(
    inert_verbs="install uninstall init-templatedir clean gc cache list sample-config"
    " migrate-config validate-config validate-manifest help"
)
_MAKE = TaskRunner(
    inert_options="-v",
    recipes="GNUmakefile makefile Makefile",
    directory="-C --directory",
    file="-f --file --makefile",
)
_INVOKE = TaskRunner(
    inert_options="-l --list", recipes="tasks.py tasks", directory="-r --search-root"
)
_OF_CMAKE = "CMakeLists.txt CMakeCache.txt"
BUILD_TOOLS = ("cmake", "ninja")  # they work in a build folder, which may be new
RUNNERS: Mapping[str, TaskRunner] = MappingProxyType(
    {
        "tox": TaskRunner(),
        "nox": TaskRunner(inert_options="-l --list --list-sessions"),
        "hatch": TaskRunner(
            inert_verbs="config new status python env/show env/find env/remove env/prune",
            valued="-e -p --env --project --data-dir --cache-dir --config",
            publishes=True,
        ),
        "pre-commit": _HOOKS,
        "prek": _HOOKS,
        "pyproject-build": TaskRunner(),
        "pip-compile": TaskRunner(),
        "pip-sync": TaskRunner(),
        "cibuildwheel": TaskRunner(inert_options="--print-build-identifiers"),
        "install-peerdeps": TaskRunner(),
        "setup.py": TaskRunner(only="install develop easy_install"),
        "flit": TaskRunner(only="install", publishes=True),
        "maturin": TaskRunner(only="develop build publish"),
        "rush": TaskRunner(only="install update add", publishes=True),
        "rye": TaskRunner(only="add sync install lock build", publishes=True),
        "make": _MAKE,
        "gmake": _MAKE,
        "just": TaskRunner(
            inert_options="-l --list -s --show --summary --dump --fmt",
            recipes="justfile Justfile .justfile JUSTFILE",
            directory="-d --working-directory",
            file="-f --justfile",
        ),
        "task": TaskRunner(
            inert_options="-l --list -a --list-all --summary",
            recipes="[Tt]askfile.y*ml [Tt]askfile.dist.y*ml",
            directory="-d --dir",
            file="-t --taskfile",
        ),
        "mise": TaskRunner(
            inert_verbs="activate ls list current which where doctor trust settings version help",
            recipes="mise*.toml .mise*.toml mise .mise .config/mise* mise-tasks .mise-tasks",
            directory="-C --cd",
        ),
        "cmake": TaskRunner(
            inert_options="-E", recipes=_OF_CMAKE, directory="-S --build --install", file="-P"
        ),
        "ninja": TaskRunner(inert_options="-t", recipes=f"{_OF_CMAKE} meson.build", directory="-C"),
        "gulp": TaskRunner(recipes="[Gg]ulpfile.*", directory="--cwd", file="-f --gulpfile"),
        "grunt": TaskRunner(recipes="[Gg]runtfile.*", file="--gruntfile"),
        "invoke": _INVOKE,
        "inv": _INVOKE,
        "poe": TaskRunner(recipes="poe_tasks.* pyproject.toml", directory="-C --directory"),
    }
)
_MISE_PACKAGES = ("npm:", "pipx:", "cargo:")
_MISE_FILLS_IN = ("exec", "x", "env")  # they first install the tools that are missing
_MISE_FILES = ("mise.toml", ".mise.toml", "mise.local.toml", ".config/mise.toml", ".tool-versions")
# One of those packages in such a file, and its version if that is written plainly.
_MISE_TOOL = (
    r"""(?m)^[ \t]*(?:\[?tools\.)?["']?((?:npm|pipx|cargo):[\w@./-]+)["' =]*(latest|\d[\w.-]*)?"""
)
_PREPARES_HOOKS = ("--install-hooks", "--prepare-hooks")


class Tasks(Grammar):
    """Every task runner. Which managers one starts is not predicted: its shims see them."""

    name = "tasks"
    programs = tuple(RUNNERS)

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        runner = RUNNERS[program]
        arguments = OptionRules(f"{runner.valued} {runner.directory} {runner.file}").read(
            argv, head
        )
        verb = arguments.operand(0)
        op = Operation(self, Kind.TASK, program, "", argv, head, arguments)
        if program == "mise" and any(word.startswith(_MISE_PACKAGES) for word in argv):
            return op
        if program == "mise" and verb in _MISE_FILLS_IN:
            return op._replace(kind=Kind.CARRIER, verb=verb, directory=arguments.last("-C", "--cd"))
        if verb == "publish" and runner.publishes:
            return op._replace(kind=Kind.PUBLISH, verb=verb)
        if _is_inert(op, runner) or (runner.only and verb not in runner.only.split()):
            return None
        if runner.recipes:
            directory = os.path.join("", *arguments.values(*runner.directory.split()))
            if program == "just" and "/" in verb:  # `just web/build`
                directory = os.path.dirname(verb)
            elif program == "cmake" and not (directory or arguments.options):  # `cmake SOURCE`
                directory = verb
            return op._replace(kind=Kind.RECIPE, directory=directory)
        return op

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """mise installs the packages among the project's tools that it does not have yet."""
        from glob import glob

        data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        installs = (os.environ.get("MISE_DATA_DIR") or f"{data}/mise") + "/installs"
        for path in files.upwards(os.path.join(cwd, op.directory), *_MISE_FILES):
            for name, version in re.findall(_MISE_TOOL, files.text(path)):
                folder = re.sub(r"[\W_]+", "-", name.lower())
                if not glob(f"{folder}/{version or '*'}", root_dir=installs):
                    return op._replace(kind=Kind.TASK)
        return None


def runner_environments(machine: Machine) -> list[str]:
    """The environments that task runners keep outside the projects."""
    from glob import escape, glob

    env, support = machine.env, machine.path("~/Library/Application Support")
    data = env.get("XDG_DATA_HOME") or machine.path("~/.local/share")
    hooks = env.get("PRE_COMMIT_HOME") or f"{machine.cache_home}/pre-commit"
    patterns = {
        env.get("HATCH_DATA_DIR") or f"{data}/hatch": ["env/virtual/*/*/*"],
        f"{support}/hatch": ["env/virtual/*/*/*"],
        hooks: ["repo*/py_env-*", "repo*/node_env-*/lib"],
        env.get("PREK_HOME") or f"{machine.cache_home}/prek": ["hooks/*", "hooks/*/lib"],
    }
    paths = (f"{escape(home)}/{each}" for home, below in patterns.items() for each in below)
    return [folder for path in paths for folder in glob(path)]


def hook_sources(op: Operation, machine: Machine) -> Iterable[str]:
    """The git repositories that pre-commit or prek takes its hooks from."""
    if op.program not in ("pre-commit", "prek"):
        return ()
    path = files.nearest(machine.cwd, ".pre-commit-config.yaml", "prek.toml")
    return re.findall(r"""\brepo *[:=] *["']?(\w+://[^\s"']+)""", files.text(path))


def _is_inert(op: Operation, runner: TaskRunner) -> bool:
    """After a verb, an option may be meant for the program that the task runs."""
    arguments = op.arguments
    verbs = {arguments.operand(0), "/".join(arguments.operands[:2])}
    if verbs.intersection(runner.inert_verbs.split()):
        return not arguments.has(*_PREPARES_HOOKS)
    first_operand = arguments.places[0] if arguments.places else len(op.argv)
    leading = {option.name for option in arguments.options if option.start < first_operand}
    return bool(leading.intersection((*runner.inert_options.split(), "-h", "--help", "--version")))


GRAMMAR = Tasks()


def as_task(argv: Sequence[str]) -> Operation:
    """Any command at all, as one that may start a manager."""
    arguments = OptionRules("").read((), 0)
    return Operation(GRAMMAR, Kind.TASK, plain_name(argv[0]), "", tuple(argv), 1, arguments)
