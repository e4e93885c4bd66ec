"""Whatever the guard leaves alone fetches no archive, with the real manager.

Each command gets its own copy of a project whose dependencies are missing, and an empty cache.
"""

import base64
import hashlib
import json
import re
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

from hermes_sfw.managers import GRAMMARS, cargo
from hermes_sfw.managers import task_runners as tasks
from hermes_sfw.managers.node import bun, npm, pnpm, yarn
from hermes_sfw.managers.python import pip, pipx, project_managers, uv
from tests.guard.labelled import judge, label
from tests.hermes.host import Host, verdict
from tests.support.world import PROJECTS
from tests.tasks import hooks

NEEDED = "standin-snoop"  # in Python it is an sdist, which has to be fetched even to be resolved
# Each manager, in its newest version: the source's own table, and the command that locks a project.
MANAGERS = {
    "npm12": (npm._OTHERS.split(), "npm install"),
    "pnpm12": (pnpm._INERT, "pnpm install --ignore-scripts"),
    "yarn1": (yarn._INERT, "yarn"),
    "yarn4": (yarn._INERT, "yarn"),
    "bun": ([*bun._INERT, *(f"pm {word}" for word in bun._INERT_PM)], "bun install"),
    "pip": (pip._INERT, ""),
    "uv": (uv._INERT, "uv lock"),
    "pipx": (pipx._INERT, ""),
    "poetry": (project_managers.Poetry.inert_verbs, "poetry lock"),
    "pdm": (project_managers.Pdm.inert_verbs, "pdm lock"),
    "pipenv": (project_managers.Pipenv.inert_verbs, "pipenv lock"),
    "cargo": (cargo._INERT, "cargo generate-lockfile"),
    **{
        name: (runner.inert_verbs.split(), "")
        for name, runner in tasks.RUNNERS.items()
        if runner.inert_verbs
    },
}
QUICK = ("pnpm12", "bun", "uv", "cargo", "prek")  # these get a third form, and each subcommand
# They look like questions. Each is run in the project that is locked, or in the one that is not.
FETCHING = [
    ("npm12", "npm diff", "locked"),
    ("npm12", "npm init -y -w other", "locked"),
    ("npm12", "npm version patch -w member", "locked"),
    ("npm12", "cd member && npm version patch", "locked"),
    ("npm12", f"npm ad {NEEDED}", "locked"),
    ("npm12", f"npm patch add {NEEDED}@1.0.0", "locked"),
    ("pnpm12", f"pnpm pack {NEEDED}", "locked"),
    ("pnpm12", "pnpm run", "locked"),
    ("yarn1", "yarn check", "locked"),
    ("yarn1", "yarn licenses list", "locked"),
    ("yarn4", "yarn info --manifest", "locked"),
    ("yarn4", f"yarn init {NEEDED}", "locked"),
    ("bun", "bun pm fetch", "locked"),
    ("bun", f"bun pm diff {NEEDED}", "locked"),
    ("bun", "mkdir node_modules; bun --install=force index.js", "unlocked"),
    ("uv", "uv workspace metadata", "unlocked"),
    ("uv", "uv run", "locked"),
    ("cargo", f"cargo clean -p {NEEDED}", "locked"),
    ("hatch", "hatch clean", "unlocked"),
    ("hatch", "hatch project metadata", "unlocked"),
    ("mise", "mise exec -- true", "unlocked"),
    ("pdm", f"pdm show {NEEDED}", "unlocked"),
    ("pdm", "pdm list --resolve", "locked"),
    ("pipenv", "pipenv clean", "unlocked"),
]
NODE = {"name": "standin-good", "version": "1.0.0", "private": True, "workspaces": ["member"]}
PYTHON = PROJECTS["pypi"]["pyproject.toml"].replace("[]", f'["{NEEDED}"]')
FILES = {
    "package.json": json.dumps({**NODE, "dependencies": {NEEDED: "*"}}),
    "member/package.json": '{"name": "member", "version": "1.0.0"}',
    "index.js": f"require('{NEEDED}')",
    "pyproject.toml": PYTHON,
    "Pipfile": f'[packages]\n{NEEDED} = "*"\n',
    "Cargo.toml": f'[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\n{NEEDED} = "*"\n',
    "mise.toml": f'[tools]\n"npm:{NEEDED}" = "1.0.0"\n',
    ".pre-commit-config.yaml": hooks.HOOK.replace("NAME", NEEDED),
    "src/main.rs": "fn main() {}\n",
}
BUILD_SYSTEM = f'[build-system]\nrequires = ["{NEEDED}"]\nbuild-backend = "backend"\n'
QUIET = {"BROWSER": "true", "EDITOR": "true", "SHELL": "/bin/sh", "npm_config_browser": "false"}


class Projects:
    """The project in two states, `locked` and `unlocked`. Nothing is installed in either."""

    def __init__(self, world, manager):
        self._world, self._proxy = world, cache(lambda _thread: world.open_proxy())
        if manager != "pip":
            world.use(manager)
        world.env |= QUIET | {"POETRY_KEYRING_ENABLED": "false"}
        world.env["MISE_TRUSTED_CONFIG_PATHS"] = str(world.root)
        world.env["NODE_COMPILE_CACHE"] = str(world.root / "compiled")
        for name, text in FILES.items():
            world.write(f"unlocked/{name}", text)
        if manager == "hatch":
            world.write("unlocked/pyproject.toml", PYTHON + BUILD_SYSTEM)
            # Or `hatch new` keeps asking for a licence's text.
            world.write(world.home / ".config/hatch/config.toml", "template.licenses.default = []")
        if manager in ("pre-commit", "prek"):
            hooks.allow_hooks(world, manager)
            world.run("git init -q && git add .", cwd="unlocked", check=True)
        folder, done, _ = self.run(MANAGERS[manager][1] or "true", "unlocked")
        assert done.returncode == 0, done
        installed = shutil.ignore_patterns("node_modules", ".yarn", ".venv", ".pdm-python")
        shutil.copytree(folder, world.project / "locked", ignore=installed)

    def run(self, command, state):
        """The copy that it ran in, how it ended, and the archives that it fetched."""
        world, proxy = self._world, self._proxy(threading.get_ident())
        proxy.hits.clear()
        top = Path(tempfile.mkdtemp(dir=world.root))
        folder = shutil.copytree(world.project / state, top / "app")
        home = shutil.copytree(world.home, top / "home")
        done = world.run(command, cwd=folder, env=proxy.env | {"HOME": home})
        paths = tuple(package.path for package in world.sfw.settings.packages)
        return folder, done, [url for url in proxy.hits if url.endswith(paths)]

    def is_left_alone(self, command, state):
        return label(judge(command, self._world.project / state)) == "allow"

    def subcommands(self, command):
        text = self._world.run(f"{command} --help", cwd="unlocked").stdout
        section = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
        return [f"{command} {word}" for word in re.findall(r"(?m)^  ([a-z][\w-]*)", section)]


@pytest.mark.fast
def test_every_manager_has_a_row():
    covered = {each.name for each in GRAMMARS if each.is_covered_manager}
    assert covered <= {name.rstrip("0123456789") for name in MANAGERS}


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_harmless_verb_fetches_no_archive(world, manager):
    projects, program = Projects(world, manager), manager.rstrip("0123456789")
    verbs = [*MANAGERS[manager][0], "run", "exec"]  # with nothing to run, these count as harmless
    commands = [f"{program} {verb.replace('/', ' ')}" for verb in verbs]
    forms = [("", "locked"), (NEEDED, "unlocked")]
    if manager in QUICK:
        commands += [inner for each in commands for inner in projects.subcommands(each)]
        forms.append(("", "unlocked"))
    cases = {(f"{each} {operand}", state) for each in commands for operand, state in forms}
    cases = [case for case in sorted(cases) if projects.is_left_alone(*case)]
    with ThreadPoolExecutor(3) as pool:
        runs = dict(zip(cases, pool.map(lambda case: projects.run(*case), cases), strict=True))

    assert any(done.returncode == 0 for _, done, _ in runs.values())
    assert {case: archives for case, (_, _, archives) in runs.items() if archives} == {}


@pytest.mark.parametrize("manager", dict.fromkeys(row[0] for row in FETCHING))
def test_what_only_looks_harmless_is_blocked(world, monkeypatch, manager):
    """Only a command that fetches the package can end so."""
    Projects(world, manager)
    for name in (NEEDED, NODE["name"]):
        world.sfw.set_verdict(name, "malicious")
    plugin = Host(world, monkeypatch)
    verdicts = {}
    for number, (owner, command, state) in enumerate(FETCHING):
        if owner == manager:
            folder = shutil.copytree(world.project / state, world.project / str(number))
            result = plugin.terminal(f"cd {folder}; {command}")
            verdicts[command] = verdict(result) if verdict(result) == "blocked" else result
            shutil.rmtree(world.hermes_home / "plugin-data/hermes-sfw/locks", ignore_errors=True)

    assert verdicts == dict.fromkeys(verdicts, "blocked")
    # A task's other connections go their usual way, but none to the registry.
    assert {each["host"] for each in world.sfw.requests}.isdisjoint(world.raw_hosts)


def test_the_plugins_that_pnpm_fetches_for_any_verb_are_checked(world, monkeypatch):
    world.use("pnpm12")  # pnpm 10 can hang when that download is refused, with or without us
    world.init("npm")
    digest = base64.b64encode(hashlib.sha512(world.sfw.archive("npm", NEEDED)).digest()).decode()
    world.write("pnpm-workspace.yaml", f"configDependencies:\n  {NEEDED}: 1.0.0+sha512-{digest}\n")
    world.sfw.set_verdict(NEEDED, "malicious")
    result = Host(world, monkeypatch).terminal("pnpm list")

    assert (verdict(result), world.raw_hosts) == ("blocked", []), result


def test_mise_is_left_alone_once_its_tools_are_installed(world, monkeypatch):
    world.use("mise")
    world.env["MISE_TRUSTED_CONFIG_PATHS"] = str(world.root)
    world.write(
        "mise.toml", '[tools]\n"npm:@standin/scoped" = "1"\n"npm:standin-tool" = "latest"\n'
    )
    plugin = Host(world, monkeypatch)
    results = [plugin.terminal("mise exec -- standin-tool") for _ in range(2)]

    assert [each["output"] for each in results] == ["standin-tool ran with\n"] * 2, results
    assert [verdict(each) is None for each in results] == [False, True], results
