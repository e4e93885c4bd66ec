"""Runs a real manager through the tool, through `exec`, or behind the bare stand-in."""

import json
import shlex
import shutil
import sys
from types import SimpleNamespace

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.install.call import ManagerCall, machine_at
from hermes_sfw.install.request import Place, Request
from hermes_sfw.managers import recognise
from hermes_sfw.profile import Profile
from hermes_sfw.result import Finding, Verdict
from tests.support import tools

# The project's kind, and the command that adds a package.
MANAGERS = {
    "npm": ("npm", "npm install"),
    "npm12": ("npm", "npm install"),
    "pnpm10": ("npm", "pnpm add"),
    "pnpm12": ("npm", "pnpm add"),
    "yarn1": ("npm", "yarn add"),
    "yarn4": ("npm", "yarn add"),
    "bun": ("npm", "bun add"),
    "pip": ("pypi", "pip install"),
    "uv": ("pypi", "uv pip install"),
    "uv-project": ("pypi", "uv add"),
    "pipx": ("pypi", "pipx install"),
    "cargo": ("cargo", "cargo install"),
}
# Each manager once, and both ways in; the tool takes neither bun nor pipx.
EACH = [
    (name, "routed" if name in ("bun", "pipx", "pnpm12", "yarn1", "uv-project") else "tool")
    for name in MANAGERS
]
CLI = [sys.executable, "-I", tools.REPO / "src/hermes_sfw/__main__.py"]


def only(*names):
    return [pair for pair in EACH if pair[0] in names]


def but(*names):
    return [pair for pair in EACH if pair[0] not in names]


def reasons(result, kind):
    return " ".join(finding.reason for finding in result.findings if finding.kind == kind)


class Driver:
    def __init__(self, world, monkeypatch, manager, way):
        self.world, self._monkeypatch, self._way = world, monkeypatch, way
        self.ecosystem, self.adding = MANAGERS[manager]
        self.program = self.adding.split()[0]
        if manager != "pip":
            world.use(manager.removesuffix("-project"))
        if self.ecosystem == "pypi":
            world.activate(world.venv())
        world.init(self.ecosystem)

    def add(self, packages, **settings):
        return self.run(f"{self.adding} {packages}", **settings)

    def run(self, command, **settings):
        if self._way == "routed":
            return self._routed(command, settings)
        with self._monkeypatch.context() as patch:
            self.world.apply(patch)
            return SFWManager(SFWConfig(**settings)).run_command(command)

    def _routed(self, command, settings):
        """`exec` leaves its results in the log, one for each manager call."""
        log = self.world.hermes_home / "plugin-data/hermes-sfw/audit.jsonl"
        seen = len(log.read_text().splitlines()) if log.exists() else 0
        env = {f"HERMES_SFW_{name.upper()}": value for name, value in settings.items()}
        done = self.world.run([*CLI, "exec", "--", *shlex.split(command)], env=env)
        lines = log.read_text().splitlines()[seen:] if log.exists() else []
        entries = list(map(json.loads, lines))
        packages = [each for entry in entries for each in entry["packages"]]
        return SimpleNamespace(
            verdict=Verdict.worst(entry["verdict"] for entry in entries) if entries else None,
            success=done.returncode == 0,
            findings=[Finding(**each) for entry in entries for each in entry.get("findings", ())],
            error=done.stderr,
            advice=done.stderr,
            stdout=done.stdout,
            blocked=[each["name"] for each in packages if each["status"] == "blocked"],
        )

    def script(self, text, **settings):
        """Run shell text as a task."""
        self.world.write("script.sh", text)
        return self._routed("bash script.sh", settings)

    @property
    def records(self):
        log = self.world.hermes_home / "plugin-data/hermes-sfw/audit.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()]

    def bare(self, packages):
        return self.world.run(f"sfw {self.adding} {packages}")

    def unprotected(self, command):
        """As the user would have run it, before the plugin."""
        return self.world.run(command, env=self.world.open_proxy().env, check=True)

    def forget(self):
        """Remove what is installed and our caches. Lock files and the user's caches stay."""
        shutil.rmtree(self.world.project / "node_modules", ignore_errors=True)
        shutil.rmtree(self.caches, ignore_errors=True)
        for found in self.world.project.glob(".venv/lib/*/site-packages/standin*"):
            shutil.rmtree(found) if found.is_dir() else found.unlink()

    def start_again(self):
        """Empty the project, and forget which code has run. Every cache stays."""
        for path in (*self.world.project.iterdir(), *self.world.sfw.markers.iterdir()):
            if path.name != ".venv":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for found in self.world.project.glob(".venv/lib/*/site-packages/*"):
            if not found.name.startswith(("pip", "_")) and found.suffix != ".pth":
                shutil.rmtree(found) if found.is_dir() else found.unlink()
        self.world.init(self.ecosystem)

    @property
    def caches(self):
        return self.world.hermes_home / "plugin-data/hermes-sfw/.cache"

    def default_registry(self):
        if self.ecosystem == "npm":
            return self.world.run("npm config get registry").stdout.strip()
        code = "from pip._internal.models.index import PyPI; print(PyPI.simple_url)"
        return self.world.run(["python", "-c", code]).stdout.strip()

    def facts(self, command, kind):
        """What is known before `command` runs, without running it."""
        argv = tuple(shlex.split(command))
        place = Place(str(self.world.project), self.world.env)
        request = Request(command, SFWConfig(), Profile.current(str(self.world.hermes_home)))
        call = ManagerCall(recognise(argv), machine_at(place, request, str(self.world.tmp)))
        return [fact[0] for fact in call.facts() if isinstance(fact, kind)]
