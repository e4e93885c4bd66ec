"""What is installed in a Python environment."""

from __future__ import annotations

import os
from collections.abc import Iterable

from .. import files
from ..model import Package
from ..names import normalise


def package(folder: str) -> Package:
    """The package that a `.dist-info` folder describes."""
    name, _, version = os.path.basename(folder).removesuffix(".dist-info").partition("-")
    direct = files.json_table(files.text(f"{folder}/direct_url.json"))
    url = str(direct.get("url", "file:"))
    foreign = "vcs_info" in direct or not url.startswith("file:")
    return Package(normalise(name), version, (url,) if foreign else ())


def sites(prefix: str) -> list[str]:
    """The folders that may hold the packages of the environment in `prefix`."""
    pythons = (name for name in files.names(f"{prefix}/lib") if name.startswith("py"))
    return [f"{prefix}/lib/{name}/{kind}-packages" for name in pythons for kind in ("site", "dist")]


def marks(prefixes: Iterable[str]) -> set[str]:
    """`mtime path` of each `.dist-info` folder in these environments or target folders."""
    found = set()
    for prefix in prefixes:
        for site in (prefix, *sites(prefix)):
            for name in files.names(site):
                if name.endswith(".dist-info") and os.path.isdir(f"{site}/{name}"):
                    found.add(f"{os.stat(f'{site}/{name}').st_mtime_ns} {site}/{name}")
    return found
