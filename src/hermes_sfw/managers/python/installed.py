"""What is installed in a Python environment."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache

from .. import files
from ..facts import Local, Source
from ..model import Mark, Package
from ..names import normalise


def package(folder: str) -> Package:
    """The package that a `.dist-info` folder describes."""
    version = os.path.basename(folder).removesuffix(".dist-info").partition("-")[2]
    direct = files.json_table(files.text(f"{folder}/direct_url.json"))
    url = str(direct.get("url", ""))
    is_local = url.startswith("file:") and "vcs_info" not in direct
    return from_url(name_in(folder), version, url, is_local)


def from_url(name: str, version: str, url: str, is_local: bool) -> Package:
    """A package that came from `url`, or from an index if that is empty."""
    origin = Local(url, (name,)) if is_local else Source(url, f"by way of {name}", (name,))
    return Package(name, version, (origin,) if url else ())


def name_in(path: str) -> str:
    """The package's name in the path of a `.dist-info` folder."""
    return normalise(os.path.basename(path).partition("-")[0])


def is_environment(folder: str) -> bool:
    """Whether a folder is a virtual environment."""
    return os.path.exists(f"{folder}/pyvenv.cfg")


def active(env: Mapping[str, str]) -> str:
    """The environment that is active, if any. Managers take conda's base for the system's."""
    is_base = env.get("CONDA_DEFAULT_ENV") in ("base", "root")
    return env.get("VIRTUAL_ENV") or ("" if is_base else env.get("CONDA_PREFIX", ""))


def sites(prefix: str) -> list[str]:
    """The folders that may hold the packages of the environment in `prefix`."""
    libraries = (f"{prefix}/lib", f"{prefix}/local/lib")  # Debian's Python installs into the second
    pythons = (f"{top}/{n}" for top in libraries for n in files.names(top) if n.startswith("py"))
    return [f"{folder}/{kind}-packages" for folder in pythons for kind in ("site", "dist")]


def marks(prefixes: Iterable[str]) -> set[Mark]:
    """One for each `.dist-info` folder in these environments or target folders."""
    found = set()
    for prefix in prefixes:
        for site in (prefix, *sites(prefix)):
            for name in files.names(site):
                if name.endswith(".dist-info"):
                    with suppress(OSError):  # another install may just have removed it
                        found.add(Mark(os.stat(folder := f"{site}/{name}").st_mtime_ns, folder))
    return found


def needs(folder: str) -> list[str]:
    """The requirements in a `.dist-info` folder, without those of its extras."""
    return re.findall(
        r"(?m)^Requires-Dist: *+(?!.*extra *==)(.*)", files.text(f"{folder}/METADATA")
    )


def files_of(folder: str) -> list[str]:
    """The real paths of the files that a `.dist-info` folder lists, within its environment."""
    import csv

    site = os.path.dirname(folder)
    top = os.path.realpath(re.sub(r"/lib/py[^/]*/\w+-packages$", "", site))
    record = files.text(f"{folder}/RECORD")
    if top == os.path.realpath(site):  # `pip --target` lists its programs where they first were
        record = re.sub(r"(?m)^(?:\.\./)+", "", record)
    rows = csv.reader(record.splitlines())
    real = cache(os.path.realpath)
    listed = (os.path.split(os.path.normpath(os.path.join(site, row[0]))) for row in rows if row)
    paths = (f"{real(parent)}/{name}" for parent, name in listed)
    return [path for path in paths if path.startswith(f"{top}/") and not os.path.isdir(path)]
