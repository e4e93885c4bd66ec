"""Finds the programs, libraries and headers that a build may use, wherever they are installed."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from ..managers import files
from ..managers.model import Machine
from ..managers.python import installed
from ..sandbox import places
from ..sandbox.homes import Homes
from ..sandbox.rules import real

# These name files or lists of folders that a build reads.
_BUILD_VARIABLE = re.compile(
    r"(?:LD_|DYLD_)?LIBRARY_PATH|C(?:PLUS)?_INCLUDE_PATH|CPATH|(?:PKG_CONFIG|NODE|CMAKE_PREFIX)_PATH"
    r"|PYTHON(?:PATH)?|CC|CXX|AR|PROTOC|RUSTC(?:_WRAPPER)?|RUSTDOC|\w+_(?:LIB|INCLUDE)_DIR"
    r"|npm_config_(?:python|nodedir)"
)
_OF_A_TOOLCHAIN = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "etc/npmrc")
_SEARCHED_UPWARDS = """
    package.json pnpm-workspace.yaml pyproject.toml uv.toml .python-version .nvmrc .node-version
    .tool-versions mise.toml Cargo.toml rust-toolchain.toml rust-toolchain clippy.toml
""".split()
_HELPERS = ("node", "python", "python3", "rustc", "git", "cc")


def around(launcher: Sequence[str], machine: Machine, homes: Homes) -> list[str]:
    """Those for a manager's `launcher`, and the files above it that choose their versions."""
    scripts = [word for word in launcher[1:] if "/" in word]  # as in `node …/yarn.js`
    found = [*_installations([launcher[0], *scripts, *_HELPERS], machine)]
    found += files.upwards(machine.cwd, *_SEARCHED_UPWARDS)
    for name, value in machine.env.items():
        if _BUILD_VARIABLE.fullmatch(name):
            found += filter(os.path.isabs, value.split(":"))
        elif os.path.isabs(value) and re.search("_(?:HOME|ROOT|DIR|PATH|PREFIX)$", name):
            found += () if homes.is_closed(value) else _parts_of(value)
    return list(filter(os.path.exists, dict.fromkeys(found)))


def _installations(programs: Iterable[str], machine: Machine) -> Iterator[str]:
    """The folders on PATH, and the installations that the programs there really belong to."""
    on_path = [folder for folder in machine.env.get("PATH", "").split(":") if os.path.isabs(folder)]
    found = [*filter(None, map(machine.which, programs)), sys.executable]
    system = tuple(f"{each}/" for each in places.SYSTEM)
    users = (each for each in on_path if not f"{each}/".startswith(system))
    linked = [path for folder in users for path in files.children(folder) if os.path.islink(path)]
    folders = [*on_path, *map(os.path.dirname, (*found, *real(found)))]
    for path in real([*found, *linked]):
        if "/node_modules/" in path:
            yield path.partition("/node_modules/")[0] + "/node_modules"
        elif os.path.dirname(path).endswith("/bin"):
            folders.append(os.path.dirname(path))
    yield from (*found, *(p for p in linked if os.path.isfile(p) and os.access(p, os.X_OK)))
    for folder in dict.fromkeys(folders):
        yield folder
        if folder.endswith("/bin"):
            yield from _parts_of(os.path.dirname(folder))


def _parts_of(prefix: str) -> list[str]:
    """What a build needs of an installation."""
    if os.path.isdir(f"{prefix}/conda-meta"):
        return [prefix]
    return list(filter(os.path.exists, (f"{prefix}/{name}" for name in _OF_A_TOOLCHAIN)))


def added_by_pth(found: Iterable[str]) -> Iterator[str]:
    """The folders from which these virtual environments take more packages, and links in those."""
    prefixes = {os.path.dirname(path) for path in found if path.endswith("/pyvenv.cfg")}
    sites = (site for prefix in prefixes for site in installed.sites(prefix))
    for path in (each for site in sites for each in files.children(site) if each.endswith(".pth")):
        for line in filter(os.path.isabs, files.text(path).splitlines()):
            is_a_project = any(os.path.exists(f"{line}/{n}") for n in (".git", "pyproject.toml"))
            if not is_a_project:
                yield from (line, *filter(os.path.islink, files.children(line)))
