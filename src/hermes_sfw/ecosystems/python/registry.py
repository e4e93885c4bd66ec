"""Python's public package index."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator

from .. import files
from ..model import Machine, Package, Quarantined, Read, Registry
from ..names import normalise, plain_version

# A program that prints the index and its download host, as pip knows them.
_ASK_PIP = """
import glob, os, sys, sysconfig
sys.path += glob.glob(os.path.join(sysconfig.get_path("stdlib"), "ensurepip/_bundled/pip-*.whl"))
sys.path += glob.glob("/usr/share/python*-wheels/pip-*.whl")
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
"""
_ENDING = r"(?:(?:-[^-]+){3,4}\.whl|-py\d.*\.egg|\.tar\.(?:gz|bz2|xz)|\.tgz|\.zip)"


class PythonRegistry(Registry):
    """It has one host for its index, and another for the archives."""

    name = "pypi"
    built_in = ("pip", "setuptools", "wheel")

    def normalise(self, name: str) -> str:
        return normalise(name)

    def addresses(self, machine: Machine) -> Iterator[str]:
        for python in (sys.executable, "python3"):
            if answer := machine.ask.default([python, "-I", "-c", _ASK_PIP]):
                yield from answer.split()
                return
        from_uv = machine.ask.default(["uv", "help", "pip", "install"])
        yield from re.findall(r"by\s+default:\s+<(https://[^\s>]+)", from_uv)

    def archive(self, package: Package, index: str, read: Read) -> str:
        """One of the release's files: a wheel for every platform, if there is one."""
        from urllib.parse import urljoin

        name = normalise(package.name)  # its pages are filed under this spelling
        is_local_build = "+" in package.version  # which it does not accept
        if is_local_build or not re.fullmatch(r"[a-z0-9-]+", name):
            return ""
        address = f"{index}/{name}/"
        if (text := read(address)) is None:
            return ""
        page = files.table(json.loads(text))
        if files.table(page.get("project-status")).get("status") == "quarantined":
            raise Quarantined
        urls = [
            urljoin(address, entry["url"])
            for entry in page["files"]
            if _version_in(entry["filename"], name) == plain_version(package.version)
        ]
        return min(urls, key=lambda url: "-none-any.whl" not in url, default="")


def _version_in(filename: str, name: str) -> str:
    """In an old sdist's file name, both the name and the version may have dashes."""
    found = re.fullmatch(rf"(?i){name.replace('-', '[-_.]+')}-(.+?){_ENDING}", filename)
    return plain_version(found[1]) if found else ""


REGISTRY = PythonRegistry()
