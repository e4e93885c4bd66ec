"""Works out what a manager has to reach from inside the sandbox."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..config import SFWConfig
from ..managers import files, is_managers_variable
from ..managers.model import Fact, FactKind, Machine
from ..policy.secrets import sources_with_logins
from ..sandbox import places
from ..sandbox.policy import Needs
from .preparation import Preparation

_FOLDER_VARIABLE = re.compile(
    r"(?i)(?:PNPM|COREPACK|WORKON|XDG_CACHE|XDG_STATE|XDG_BIN)_HOME|BUN_INSTALL|VIRTUAL_ENV"
    r"|CONDA_PREFIX|PYTHONUSERBASE|UV_PROJECT_ENVIRONMENT"
    r"|PLAYWRIGHT_BROWSERS_PATH|CYPRESS_CACHE_FOLDER|PUPPETEER_CACHE_DIR|ELECTRON_CACHE"
)
_OF_A_TOOLCHAIN = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "etc/npmrc")
_SEARCHED_UPWARDS = """
    package.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml pyproject.toml uv.toml
    .python-version Cargo.toml rust-toolchain.toml .cargo/config.toml .git
""".split()
_HELPERS = ("node", "python", "python3", "rustc", "git", "cc")


def needs(
    config: SFWConfig,
    prepared: Preparation,
    facts: Sequence[Fact],
    argv: Sequence[str],
    env: Mapping[str, str],
) -> Needs:
    """The needs of a call with these `facts`, whose command is `argv` and gets `env`."""
    (op, machine), manager = prepared.call, prepared.call.manager
    # pnpm ignores TMPDIR for its locks.
    writes = [machine.cwd, f"/tmp/pnpm-store-operation-locks-{os.getuid()}", *_folders_in(env)]
    named_writes = [f.value for f in facts if f.kind is FactKind.LOCAL and os.path.isdir(f.value)]
    writes += manager.destinations(op, prepared.as_run)
    named_writes += manager.configured_folders(op, prepared.as_run)

    reads = list(_files_in(env, machine.scratch))
    reads += _toolchains([argv[0], op.argv[0]], machine)
    reads += files.upwards(machine.cwd, *_SEARCHED_UPWARDS)
    typed = _paths_in(argv[1:], machine)
    reads += typed
    named = [each for fact in facts for each in (fact.value, fact.where) if each.startswith("/")]
    named += (  # `--find-links` in a requirements file is relative to that file
        machine.path(f.value, os.path.dirname(f.where))
        for f in facts
        if f.kind is FactKind.SOURCE and f.where.startswith("/")
    )
    return Needs(
        projects=list(manager.projects(op, machine)),
        writes=[*writes, *prepared.cache.folders],
        reads=reads,
        named_writes=named_writes,
        named_reads=list(filter(os.path.exists, named)),
        typed=[machine.cwd, *typed],
        logins=_logins(sources_with_logins(config, machine, facts)),
        allowed=[machine.path(path) for path in config.sandbox_allow],
    )


def _paths_in(words: Iterable[str], machine: Machine) -> list[str]:
    """The files and folders that words name, as in `--file=PATH`, `-rPATH` or `PATH[extra]`."""
    values = [word.rpartition("=")[2] for word in words]
    values += [re.sub(r"^-\w|^file://|\[.*\]$", "", value) for value in values]
    return list(filter(os.path.exists, map(machine.path, filter(None, dict.fromkeys(values)))))


def _folders_in(env: Mapping[str, str]) -> Iterator[str]:
    for name, value in env.items():
        is_own = is_managers_variable(name) and re.search("(?i)_(?:dir|home|cache|folder)$", name)
        if os.path.isabs(value) and (is_own or _FOLDER_VARIABLE.fullmatch(name)):
            yield value


def _files_in(env: Mapping[str, str], scratch: str) -> Iterator[str]:
    """Our certificates, and the settings files that the managers' variables name."""
    for name, value in env.items():
        if value.startswith(f"{scratch}/") or is_managers_variable(name) or name == "RUSTUP_HOME":
            if os.path.isabs(value) and os.path.exists(value):
                yield value


def _toolchains(programs: Iterable[str], machine: Machine) -> Iterator[str]:
    """The folders on PATH, and the installations that the programs there really belong to."""
    found = [*filter(None, map(machine.which, (*programs, *_HELPERS))), sys.executable]
    real = [os.path.realpath(path) for path in found]
    on_path = [folder for folder in machine.env.get("PATH", "").split(":") if os.path.isabs(folder)]
    yield from (
        path.partition("/node_modules/")[0] + "/node_modules"
        for path in real
        if "/node_modules/" in path
    )
    for folder in dict.fromkeys([*on_path, *map(os.path.dirname, (*found, *real))]):
        yield folder
        if folder.endswith("/bin"):
            beside = (f"{os.path.dirname(folder)}/{name}" for name in _OF_A_TOOLCHAIN)
            yield from filter(os.path.exists, beside)


def _logins(sources: Sequence[str]) -> list[str]:
    """git and pip take a private source's password from these files."""
    from_git = any(re.search(r"^git\+|\.git\b", source) for source in sources)
    return [*(places.HOST_LOGINS if sources else ()), *(places.GIT_LOGINS if from_git else ())]
