"""A throwaway machine: its own home, project, package managers and stand-in firewall."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

from ..standin.control import OpenProxy, StandIn
from ..standin.server import Response, Server
from . import tools, venvs

DEFAULT_TOOLS = ("node", "npm", "pnpm10", "yarn1", "bun", "uv", "pipx", "cargo")
NPMRC = "audit=false\nfund=false\nupdate-notifier=false\nfetch-retries=0\n"
SWITCHES = {
    "LANG": "C.UTF-8",
    "CARGO_NET_RETRY": "0",
    "FAKEROOTKEY": "1",  # or yarn 1, as root, ignores HOME and shares one cache among worlds
    "GIT_CONFIG_NOSYSTEM": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_RETRIES": "0",
    "UV_HTTP_RETRIES": "0",
    "UV_PYTHON_DOWNLOADS": "never",
    "YARN_ENABLE_TELEMETRY": "0",
    "YARN_HTTP_RETRY": "0",
    "YARN_NODE_LINKER": "node-modules",
    "pnpm_config_fetch_retries": "0",
    "pnpm_config_update_notifier": "false",
}
FILES = ("package.json", "METADATA", "Cargo.toml")
PROJECTS = {
    "npm": {"package.json": json.dumps({"name": "app", "version": "1.0.0", "private": True})},
    "pypi": {
        "pyproject.toml": '[project]\nname = "app"\nversion = "1.0.0"\n'
        'requires-python = ">=3.11"\ndependencies = []\n'
    },
    "cargo": {
        "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
        "[dependencies]\n",
        "src/main.rs": "fn main() {}\n",
    },
}


class World:
    """Its HTTPS proxy is a dead end, so a manager that runs raw fails and shows in `raw_hosts`."""

    def __init__(self, root, authority=None):
        self.root = root = Path(root).resolve()
        self.home, self.hermes_home = root / "home", root / "hermes-home"
        self.project, self.tmp, self.bin = root / "project", root / "tmp", root / "bin"
        self.npm_prefix = root / "npm-global"
        for directory in (self.home, self.hermes_home, self.project, self.tmp, self.bin):
            directory.mkdir(parents=True)
        self.raw_hosts = []
        self._tripwire_log = root / "tripwire.log"
        self._servers = [Server(self._dead_end)]
        self.sfw = StandIn(root / "standin", authority)
        self.link(self.sfw.path)
        self.python = self.venv(root / "python") / "bin/python"
        for tool in DEFAULT_TOOLS:
            with contextlib.suppress(tools.MissingTool):
                self.use(tool)
        self.write(self.home / ".gitconfig", "[user]\nname = Test\nemail = test@mail.example\n")
        self.write(root / "etc/uv/uv.toml", "")
        self.write(self.home / ".config/uv/.python-version", f"{self.python.resolve()}\n")
        path = [self.bin, self.python.parent, self.npm_prefix / "bin", "/usr/bin", "/bin"]
        self.env = {
            **SWITCHES,
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
            "HERMES_HOME": str(self.hermes_home),
            "TMPDIR": str(self.tmp),
            "XDG_CONFIG_DIRS": str(root / "etc"),
            "PUPPETEER_CACHE_DIR": str(self.sfw.markers),  # a cache that scripts may write
            "PREFIX": str(self.npm_prefix),
            "npm_config_globalconfig": str(self.write(self.npm_prefix / "etc/npmrc", NPMRC)),
            "HTTPS_PROXY": self._servers[0].url,
            "YARN_HTTPS_PROXY": self._servers[0].url,
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.close()

    def use(self, *names):
        """Put tools on PATH, in place of other versions: "pnpm12", "yarn4", "cargo"..."""
        for name in names:
            for program in tools.programs(name):
                self.link(program)

    def link(self, program):
        self.remove(program.name)
        (self.bin / program.name).symlink_to(program)

    def remove(self, *programs):
        """Take programs out of `bin`. Those in /usr/bin stay visible until PATH is cut."""
        for program in programs:
            (self.bin / program).unlink(missing_ok=True)

    def write(self, path, text, executable=False):
        """A relative path is in the project."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # never write through a link to a shared tool
        path.write_text(text)
        path.chmod(0o755 if executable else 0o644)
        return path

    def init(self, ecosystem, directory="."):
        """Start an empty "npm", "pypi" or "cargo" project."""
        for name, text in PROJECTS[ecosystem].items():
            self.write(Path(directory, name), text)
        return self.project / directory

    def venv(self, path=".venv", borrow=()):
        return venvs.create(self.project / path, self._tripwire_log, borrow)

    def activate(self, venv):
        self.env["VIRTUAL_ENV"] = str(venv)
        self.env["PATH"] = f"{venv / 'bin'}{os.pathsep}{self.env['PATH']}"

    def keep_path_on_login(self, path=None):
        """The system's profile resets PATH in login shells, which Hermes's terminal starts."""
        path = shlex.quote(str(path or self.env["PATH"]))
        self.write(self.home / ".profile", f"export PATH={path}\n")

    def open_proxy(self):
        self._servers.append(OpenProxy(self.sfw))
        return self._servers[-1]

    def apply(self, monkeypatch):
        """Move this process into the world as it is now, until the monkeypatch is undone."""
        for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("tempfile.tempdir", None)
        monkeypatch.chdir(self.project)

    def run(self, command, *, cwd=".", env=None, input="", timeout=120, check=False):
        """Run an argument list, or text in bash. None in `env` unsets a variable."""
        argv = ["bash", "-c", command] if isinstance(command, str) else list(map(str, command))
        merged = self.env | (env or {})
        with subprocess.Popen(
            argv,
            cwd=self.project / cwd,
            env={name: str(value) for name, value in merged.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        if check and process.returncode:
            raise RuntimeError(f"{shlex.join(argv)}: exit {process.returncode}\n{stdout}{stderr}")
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def find(self, name, under=None):
        """Where a package is installed, or for a crate unpacked, in the world or under a path."""
        module = name.replace("-", "_")
        patterns = (
            f"node_modules/{name}/package.json",
            f"site-packages/{module}-*.dist-info/METADATA",
            f"registry/src/*/{name}-[0-9]*/Cargo.toml",
        )
        top = self.root if under is None else self.project / under
        paths = (
            Path(folder, file)
            for folder, _, files in os.walk(top)
            for file in files
            if file in FILES
        )
        return [path.parent for path in paths if any(map(path.match, patterns))]

    @property
    def escapes(self):
        """Hosts beyond loopback that Python in one of the world's venvs tried to reach."""
        return self._tripwire_log.read_text().split() if self._tripwire_log.exists() else []

    def _dead_end(self, request):
        self.raw_hosts.append(request.host)
        return Response(403, b"This download did not go through the stand-in firewall.")
