"""What building a Python package from its source starts, and where such a build writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import escape, glob
from typing import IO

from .. import files
from ..names import normalise

_MAX_READ = 1_000_000  # bytes of a manifest
_WITHOUT_A_MANIFEST = ("setuptools", "wheel")
_NAME = r"""\bname *= *["']?([\w.-]+)"""
_OUTPUT_FOLDERS = ("build", "dist", "target", ".eggs", ".pdm-build")
_OUTPUT_FILES = ("*.egg-info", "*/*.egg-info", "*/_version.py", "*/*/_version.py")


def tools_in(pyproject: str) -> list[str]:
    """The packages that the text of a pyproject.toml has its build start."""
    system = files.table(files.toml_table(pyproject), "build-system")
    return _names(text for _, text in files.leaves(system.get("requires", [*_WITHOUT_A_MANIFEST])))


def tools_of_source(archive: IO[bytes]) -> list[str]:
    """The same for a packed source."""
    return tools_in("\n".join(_texts(archive, r"(?:\./)?[^/]+/pyproject\.toml")))


def needs_of(wheel: IO[bytes]) -> list[str]:
    """The packages that a wheel depends on."""
    metadata = "\n".join(_texts(wheel, r"[^/]+\.dist-info/METADATA"))
    return _names(re.findall(r"(?m)^Requires-Dist: *(?!.*\bextra *==)(.*)", metadata))


def outputs(project: str) -> list[str]:
    """What the usual backends write in a project's folder. Some of it may not be there yet."""
    manifest = files.toml_table(files.text(f"{project}/pyproject.toml"))
    older = files.text(f"{project}/setup.cfg") + files.text(f"{project}/setup.py")
    names = [files.table(manifest, "project").get("name"), *re.findall(_NAME, older), ""]
    name = re.sub(r"[^\w.]+", "_", str(next(each for each in names if each is not None)))
    tops = filter(os.path.isdir, (project, f"{project}/src") if name else ())
    there = (path for each in _OUTPUT_FILES for path in glob(f"{escape(project)}/{each}"))
    folders = (f"{project}/{each}" for each in _OUTPUT_FOLDERS)
    return [*folders, *(f"{top}/{name}.egg-info" for top in tops), *there]


def _names(requirements: Iterable[str]) -> list[str]:
    return [normalise(found[0]) for each in requirements if (found := re.match(r"[\w.-]+", each))]


def _texts(archive: IO[bytes], pattern: str) -> Iterator[str]:
    """The files with such a path. The manager will say what is wrong with a broken archive."""
    import tarfile
    import zipfile

    with suppress(Exception):
        archive.seek(0)
        if archive.read(2) == b"PK":
            with zipfile.ZipFile(archive) as zipped:
                for name in filter(re.compile(pattern).fullmatch, zipped.namelist()):
                    yield zipped.open(name).read(_MAX_READ).decode(errors="replace")
            return
        archive.seek(0)
        with tarfile.open(fileobj=archive) as packed:
            for member in packed:
                if re.fullmatch(pattern, member.name) and (file := packed.extractfile(member)):
                    yield file.read(_MAX_READ).decode(errors="replace")
