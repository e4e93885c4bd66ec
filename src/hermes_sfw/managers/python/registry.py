"""Python's public package index."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from ..model import Machine, Registry
from ..names import normalise

# A program that prints the index and its download host, as pip knows them.
_ASK_PIP = """
import glob, os, sys, sysconfig
sys.path += glob.glob(os.path.join(sysconfig.get_path("stdlib"), "ensurepip/_bundled/pip-*.whl"))
sys.path += glob.glob("/usr/share/python*-wheels/pip-*.whl")
from pip._internal.models.index import PyPI
print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
"""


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


REGISTRY = PythonRegistry()
