"""Python's public package index."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator

from .. import files
from ..model import Machine, Package, Registry
from ..names import normalise

# A program that prints the index and its download host, as pip knows them.
_ASK_PIP = """
import glob, os, sys, sysconfig
sys.path += glob.glob(os.path.join(sysconfig.get_path("stdlib"), "ensurepip/_bundled/pip-*.whl"))
sys.path += glob.glob("/usr/share/python*-wheels/pip-*.whl")
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
"""
_VERSION_IN_FILE = re.compile(r".+?-(\d[^-]*?)(?:(?:-[^-]+){3,4}\.whl|\.tar\.gz|\.tar\.bz2|\.zip)")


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

    def archive(self, package: Package, index: str, read: Callable[[str], str]) -> str:
        """One of the release's files: a wheel for every platform, if there is one."""
        from urllib.parse import urljoin

        page = f"{index}/{package.name}/"
        urls = [
            urljoin(page, str(entry.get("url")))
            for entry in map(files.table, files.json_table(read(page)).get("files", ()))
            if _is_of_version(str(entry.get("filename")), package.version)
        ]
        return min(urls, key=lambda url: "-none-any.whl" not in url, default="")


def _is_of_version(filename: str, version: str) -> bool:
    def plain(text: str) -> str:
        return re.sub(r"(?:\.0)+$", "", text.lower())  # 1.2 and 1.2.0 are one version

    found = _VERSION_IN_FILE.fullmatch(filename)
    return bool(found and plain(found[1]) == plain(version))


REGISTRY = PythonRegistry()
