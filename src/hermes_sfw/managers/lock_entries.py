"""Reads each package of any manager's lock file, and tells when a file cannot be read whole."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from . import files
from .lock_entry import LOCAL, PUBLIC, LockEntry
from .node import lock_entries as node

MAX_SIZE = 200_000_000  # bytes
_REQUIREMENTS = re.compile(r"(?:^|/)(?:[^/]*requirements[^/]*|requirements/[^/]*)\.(?:txt|lock)$")
_PINNED = re.compile(
    r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^]]*\])?\s*===?\s*([\w.!+-]+)\s*(?:[;\\#]|--|$)"
)


def python_name(requirement: str) -> str:
    """The name that a requirement starts with."""
    return re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]


def _tables(value: object) -> list[files.Table]:
    return list(map(files.table, value)) if isinstance(value, list) else []


def _packages(text: str) -> list[files.Table]:
    import tomllib

    lock = tomllib.loads(text)
    packages = _tables(lock.get("package", lock.get("packages")))
    is_a_lock_file = packages or lock.keys() & {"version", "metadata", "lock-version"}
    if not is_a_lock_file or not all("name" in each for each in packages):
        raise ValueError("it lists no packages by name")
    return packages


def _of_cargo(text: str) -> Iterator[LockEntry]:
    for package in _packages(text):
        source = str(package.get("source", LOCAL))
        is_public = source.startswith("registry+https://github.com/rust-lang/")
        words = ([*each.split(), ""] for _, each in files.leaves(package.get("dependencies")))
        needs = {name: version for name, version, *_ in words}
        name, version = str(package["name"]), str(package.get("version", ""))
        yield LockEntry(name, version, PUBLIC if is_public else source, needs)


def _of_python(text: str, default_source: str = "") -> Iterator[LockEntry]:
    """The four formats that are TOML differ mostly in their keys."""
    for package in _packages(text):
        needs = package.get("dependencies")
        extras = [package.get("optional-dependencies"), needs if isinstance(needs, list) else ()]
        listed = (text for keys, text in files.leaves(extras) if keys[-1:] in ((), ("name",)))
        names = [*files.table(needs), *map(python_name, listed)]
        name, version = str(package["name"]), str(package.get("version", ""))
        source = _python_source(package) or default_source
        yield LockEntry(name, version, source, dict.fromkeys(names, ""))


def _python_source(package: files.Table) -> str:
    source = files.table(package, "source")
    local = {"editable", "virtual", "directory", "path"}
    if local & {*source, *package} or source.get("type") in ("directory", "file"):
        return LOCAL
    for keys, address in files.leaves({"source": source, **package}):
        if keys[-1] in ("registry", "index", "git", "url"):
            is_from_an_index = not {"git", "vcs", "archive"} & {*keys, source.get("type")}
            return address if is_from_an_index else f"direct+{address}"
    return ""


def _of_pipenv(text: str) -> Iterator[LockEntry]:
    lock = files.table(json.loads(text))
    if "_meta" not in lock:
        raise ValueError("it has no `_meta`")
    sources = _tables(files.table(lock.pop("_meta")).get("sources"))
    indexes = {str(each.get("name")): str(each.get("url")) for each in sources}
    for name, entry in (pair for group in lock.values() for pair in files.table(group).items()):
        entry = files.table(entry)
        only_index = "".join(indexes.values()) if len(indexes) < 2 else "one of several indexes"
        source = _python_source(
            {**entry, "index": indexes.get(str(entry.get("index")), only_index)}
        )
        yield LockEntry(name, str(entry.get("version", "")).lstrip("="), source)


def _of_requirements(text: str) -> Iterator[LockEntry]:
    """Each line with an exact version. pip-compile and uv note what needs it in a comment."""
    if "\0" in text:
        raise ValueError("it is not text")
    pins: dict[tuple[str, str], None] = {}
    needs: dict[str, dict[str, str]] = {}
    name = ""
    for line in text.splitlines():
        if pin := _PINNED.match(line.strip()):
            name, pins[pin[1], pin[2]] = pin[1], None
        elif parent := re.fullmatch(r" +#(?: via)? +([\w.-]+)", line):
            needs.setdefault(parent[1], {})[name] = ""
    return (LockEntry(name, version, "", needs.get(name, {})) for name, version in pins)


class Format(NamedTuple):
    """One kind of lock file."""

    manager: str
    registry: str
    read: Callable[[str], Iterable[LockEntry]]


REQUIREMENTS = Format("pip", "pypi", _of_requirements)
FORMATS: Mapping[str, Format] = {
    "pnpm-lock.yaml": Format("pnpm", "npm", node.of_pnpm),
    "yarn.lock": Format("yarn", "npm", node.of_yarn),
    "bun.lock": Format("bun", "npm", node.of_bun),
    "bun.lockb": Format("bun", "npm", node.of_binary_bun),
    "npm-shrinkwrap.json": Format("npm", "npm", node.of_npm),
    "package-lock.json": Format("npm", "npm", node.of_npm),
    "uv.lock": Format("uv", "pypi", _of_python),
    "poetry.lock": Format("poetry", "pypi", lambda text: _of_python(text, PUBLIC)),
    "pdm.lock": Format("pdm", "pypi", _of_python),
    "Pipfile.lock": Format("pipenv", "pypi", _of_pipenv),
    "Cargo.lock": Format("cargo", "cargo", _of_cargo),
}


def format_of(path: str) -> Format | None:
    """None for a file that is no lock file, and no requirements file."""
    name = os.path.basename(path)
    if name in FORMATS or not name.endswith((".txt", ".lock", ".toml")):
        return FORMATS.get(name)
    if re.fullmatch(r"pylock\.(?:.*\.)?toml|.*\.py\.lock", name):
        return Format("pip", "pypi", _of_python)
    return REQUIREMENTS if _REQUIREMENTS.search(path) else None


def included_by(path: str) -> list[str]:
    """The files that a requirements file names with `-r` or `-c`."""
    names = re.findall(
        r"(?m)^\s*(?:-[rc]\s*|--(?:requirement|constraint)[ =]+)(\S+)", files.text(path)
    )
    return [os.path.normpath(os.path.join(os.path.dirname(path), name)) for name in names]


def entries(path: str, kind: Format) -> list[LockEntry]:
    """Raises ValueError, with the cause, if some of the file may be missing from them."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        raise ValueError("it is missing, or no file that may be read")
    if os.path.getsize(path) > MAX_SIZE:
        raise ValueError(f"it is larger than {MAX_SIZE // 1_000_000} MB")
    text = files.text(path)
    if re.search(r"(?m)^<{7} ", text):
        raise ValueError("it has a merge conflict")
    try:
        return list(kind.read(text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
