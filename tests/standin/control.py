"""The tests' handle on the stand-in: install it, tell it how to behave, read what it saw."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from . import archives
from .authority import Authority
from .catalogue import Package, default_packages, marker_name
from .firewall import proxy_variables
from .registry import Registry
from .report import BLOCK_FORMS
from .server import Server
from .settings import FAULTS, Settings

LAUNCHER = """{shebang}
# A stand-in for Socket Firewall, for tests and demonstrations. It protects nothing.
import sys
sys.path.insert(0, {repo!r})
from tests.standin.firewall import main
sys.exit(main(__file__))
"""


def _shebang(python):
    """The kernel takes neither a space nor a long path, so sh starts those."""
    if " " not in python and len(python) < 120:
        return f"#!{python} -I"
    return f"#!/bin/sh\n'''exec' {shlex.quote(python)} -I \"$0\" \"$@\" #'''"


class StandIn:
    """`path` is the executable. Link to it to place it elsewhere: a copy loses its settings.

    Stand-ins that share an `authority` share its certificates, which are slow to make.
    """

    def __init__(self, directory, authority=None):
        self.directory = directory
        self.path = directory / "sfw"
        self.markers = directory / "markers"
        self.markers.mkdir(parents=True)
        self.authority = Authority(directory / "authority")
        if authority:
            self.authority.directory.symlink_to(authority.directory)
        else:
            self.authority.create()
        repo = str(Path(__file__).resolve().parents[2])
        self.path.write_text(LAUNCHER.format(shebang=_shebang(sys.executable), repo=repo))
        self.path.chmod(0o755)
        self.settings = Settings(str(directory), default_packages())
        self.configure()

    def configure(self, **changes):
        """Change fields of Settings for the runs to come."""
        self.settings = replace(self.settings, **changes)
        if self.settings.fault not in (None, *FAULTS) or self.settings.form not in BLOCK_FORMS:
            raise ValueError(f"unknown fault or form in {changes}")
        self.settings.save(self.directory / "sfw.json")

    def add(self, ecosystem, name, version="1.0.0", **fields):
        """Publish a release, which becomes the package's latest."""
        key = (ecosystem, name, version)
        others = [
            each
            for each in self.settings.packages
            if (each.ecosystem, each.name, each.version) != key
        ]
        self.configure(packages=[*others, Package(*key, **fields)])

    def set_verdict(self, name, verdict, version=None):
        """In every ecosystem. The archives stay the same, so caches and lock files still fit."""
        packages = [
            (
                replace(each, verdict=verdict)
                if each.name == name and version in (None, each.version)
                else each
            )
            for each in self.settings.packages
        ]
        self.configure(packages=packages)

    def package(self, ecosystem, name):
        """The latest release."""
        releases = reversed(self.settings.packages)
        return next(each for each in releases if (each.ecosystem, each.name) == (ecosystem, name))

    def url(self, ecosystem, name, host="files.example"):
        return f"https://{host}{self.package(ecosystem, name).path}"

    def archive(self, ecosystem, name):
        return archives.build(self.package(ecosystem, name), self.markers)

    def outside_root(self):
        """Make the CA of the host that the stand-in only tunnels, and return its certificate."""
        outside = Authority(self.directory / "outside")
        outside.create()
        return outside.certificate

    def ran(self, name):
        """Whether the package's install script or program has run."""
        return (self.markers / marker_name(name)).exists()

    def environment_of(self, name):
        """The variables that the package's install script or program last saw."""
        pairs = (self.markers / marker_name(name)).read_text().split("\0")
        return dict(pair.split("=", 1) for pair in pairs if pair)

    @property
    def calls(self):
        """Every invocation, `--version` too: argv (without `sfw`), cwd, env, pid."""
        return self._read("calls.jsonl")

    @property
    def commands(self):
        """The command of each invocation that had one."""
        commands = (call["argv"][call["argv"][:1] == ["--verbose"] :] for call in self.calls)
        return [command for command in commands if command not in ([], ["--version"])]

    @property
    def requests(self):
        """Every request to the proxy: method, host, path, status, and what `answer` adds."""
        return self._read("requests.jsonl")

    def _read(self, name):
        path = self.directory / name
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


class OpenProxy:
    """Serves the stand-in's catalogue with no checks, as a proxy and as a plain HTTP registry.

    It shares the stand-in's CA, so a manager that slips past the stand-in to here succeeds.
    """

    def __init__(self, standin):
        self._standin = standin
        self._server = Server(self._answer, standin.authority.context)
        self.url = self._server.url
        self.env = proxy_variables(self.url, standin.authority.certificate)
        self.env["CURL_CA_BUNDLE"] = str(standin.authority.certificate)
        self.hits = []

    def close(self):
        self._server.close()

    def _answer(self, request):
        self.hits.append(request.origin + request.path)
        return Registry(self._standin.settings.packages, self._standin.markers).answer(request)
