"""Takes each script that a manager starts: none runs before sfw's answer, and each in its ring."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property

from ..firewall.relay import Relay
from ..managers import ECOSYSTEMS, files
from ..managers.installer import Switch
from ..managers.model import Package
from ..managers.node import hooks, tree
from ..result import Finding, Refusal
from ..runtime import copies, environment
from ..runtime.process import Supervision
from ..sandbox.errands import Errand, offer
from ..sandbox.rules import is_within, parents, real
from .containment import Containment
from .evidence import Evidence
from .install import Install
from .relays import Relays

_MODULES = "/node_modules"
_PACKAGE = r"(?:@[^/]+/)?[^/]+"
_SHARED = (".cache", ".prisma")  # what scripts write in node_modules, beside their own folder
_GLOBAL_AGENT = ("GLOBAL_AGENT_HTTP_PROXY", "GLOBAL_AGENT_HTTPS_PROXY")
_CACHES = [each.closed_cache for each in ECOSYSTEMS if each.closed_cache]
_OTHER_CACHES = ("YARN_CACHE_FOLDER", "YARN_GLOBAL_FOLDER", "pnpm_config_store_dir", "CARGO_HOME")
_WITH_A_SHORT_LIVED_CACHE = {"UV_LINK_MODE": "copy", "npm_config_update_notifier": "false"}


class Scripts:
    """Use it in a `with` block. `objection` is the gate: it is given the folder of a package."""

    def __init__(
        self,
        install: Install,
        containment: Containment,
        relays: Relays,
        objection: Callable[[str], Finding | None],
    ) -> None:
        self._config, self._install, self._facts = install.config, install, install.facts
        self._containment, self._relays, self._objection = containment, relays, objection
        self._call, self._cleanup, self._lock = install.call, ExitStack(), threading.Lock()
        self.folder = f"{self._call.machine.scratch}/hooks"
        self._outer = ""
        self._inner: Relay | None = None
        self._complaints: list[str] = []
        self._has_run_own = False

    def __enter__(self) -> Scripts:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._cleanup.close()

    def hook_into(self, env: Mapping[str, str], relay: Relay) -> Switch:
        """What a manager with `env` needs, to start its scripts through `relay`."""

        def hook(name: str, first: Sequence[str]) -> str:
            return offer(f"{self.folder}/{name}", relay, self._answer, *first)

        self._outer, (op, machine) = relay.address, self._call
        return self._call.manager.hooks(op, machine._replace(env=env), hook)

    def add_to(self, evidence: Evidence) -> None:
        """Add what failing scripts have said, which a manager may have cut or hidden."""
        evidence.script_output, evidence.ran_own_script = self._complaints, self._has_run_own
        if "/build.log" in evidence.output.text:  # Yarn's goes with our temporary folder
            evidence.output.streams[-1].feed("".join(self._complaints[:3]).encode(errors="replace"))

    def _answer(self, errand: Errand) -> None:
        if self._call.manager.compiles(*self._call) and "CARGO_CRATE_NAME" not in errand.env:
            return errand.become(errand.argv, errand.env)  # a question to the compiler
        named, errand.env = hooks.unpacked(errand.env)
        is_own = self._is_own(errand.cwd) and (not tree.is_installed(named) or _is_listed(errand))
        is_own |= self._call.manager.compiles(*self._call)  # the compiler's ring is around it
        if found := self._objection("" if is_own else errand.cwd):
            what = " ".join(filter(None, (found.kind, found.package, found.version)))
            return errand.end(1, f"no install code may run ({what}): {found.reason}")
        if is_own and not self._call.manager.compiles(*self._call):
            return self._run_own(errand)
        if is_own or not self._containment.is_wanted:
            self._has_run_own |= is_own
            return errand.become(errand.argv, errand.env)
        if not _is_in_its_place(errand.cwd, named):
            return errand.end(1, f"{named} has been replaced by a link, so its script may not run")
        package = _package_in(errand.cwd)
        if self._containment.hold_back(package):
            return errand.end(0)
        if self._containment.why_off:
            return errand.become(errand.argv, errand.env)
        try:
            self._run_inside(errand, package)
        except Refusal as refusal:
            errand.end(126, str(refusal))

    def _run_own(self, errand: Errand) -> None:
        """A manager that it starts is a part of this install, and gets no cache of the user's."""
        self._has_run_own, running = True, self._relays.gateway.admission.own_scripts
        tmp, env = f"{self._call.machine.scratch}/tmp", errand.env
        if self._config.isolated_cache:
            caches = _throwaway(tmp, (n for n in _CACHES if n not in self._install.cache.env))
            env = environment.override(env, {**caches, **_WITH_A_SHORT_LIVED_CACHE})
        running.add(errand)
        errand.become(errand.argv, env)
        errand.wait()
        running.remove(errand)

    def _is_own(self, folder: str) -> bool:
        """By its folder: one of the user's, and not where a manager puts what it has fetched."""
        is_fetched = any(is_within(folder, each) for each in self._fetched)
        is_the_users = any(is_within(folder, top) for top in self._own_folders)
        return is_the_users and not (is_fetched or tree.is_installed(folder))

    @cached_property
    def _own_folders(self) -> list[str]:
        return real(self._containment.reach.own_folders)

    @cached_property
    def _fetched(self) -> list[str]:
        """The caches and the like, which may lie in a project, as all do if that is the home."""
        op, machine = self._call.op, self._install.as_run
        homes, manager = self._containment.homes, self._call.manager
        folders = [machine.scratch, *self._install.cache.folders, *homes.of_hermes]
        folders += manager.configured_folders(op, machine)
        folders += (
            p for home in homes.of_user for p in files.children(home) if "/." in p[len(home) :]
        )
        folders += (f"{top}/.pnpm-store" for top in self._own_folders)
        return [f for f in real(folders) if not any(is_within(o, f) for o in self._own_folders)]

    def _run_inside(self, errand: Errand, package: Package) -> None:
        with self._lock:
            if self._inner is None:
                self._inner = self._cleanup.enter_context(self._relays.inner(self._facts, True))
        top, writes = self._places_of(errand.cwd)
        writes = [each for each in writes if not os.path.islink(each)]
        if self._call.manager.makes_hard_links:
            copies.unshare(writes)
        tmp = os.path.realpath(f"{self._call.machine.scratch}/tmp")
        on_path = filter(os.path.isabs, errand.env.get("PATH", "").split(":"))
        wrappers = (each for each in on_path if is_within(os.path.realpath(each), tmp))
        needs = self._containment.reach.of_script(writes, [top, *wrappers], self._relays.trust)
        with self._containment.for_script(package, needs) as box:
            env = self._variables(errand.env, self._inner, box.tmp)
            argv, variables = box.command(errand.argv, env, self._inner)
            exit_code = errand.run(argv, errand.cwd, variables, Supervision())
        box.output = errand.output.decode(errors="replace")
        self._complaints += [box.output] if exit_code else []
        errand.end(exit_code, box.failure)

    def _places_of(self, folder: str) -> tuple[str, list[str]]:
        """The folder that holds a package and its dependencies, and what its script may write."""
        if found := re.match(r".*?/\.yarn/unplugged/[^/]+", folder):
            return found[0], [found[0]]
        start, modules, rest = folder.partition(f"{_MODULES}/")
        if not modules:  # a clone, from which a git dependency is made
            above = (each for each in parents(folder) if os.path.exists(f"{each}/package.json"))
            clone = [folder, *(each for each in above if not self._holds_ours(each))][-1]
            return clone, [clone]
        top, manager = start + _MODULES, self._call.manager
        own = re.findall(rf"^(?:\.(?:pnpm|bun|store)/[^/]+|{_PACKAGE})", rest)[0]
        if start.endswith("/lib") or "/global/" in top:  # its neighbours are the user's programs
            return top, [f"{top}/{own}"]
        if manager.makes_hard_links or own.startswith("."):  # its neighbours are a store's
            return top, [f"{top}/{name}" for name in (own, *_SHARED)]
        return top, [top]

    def _holds_ours(self, folder: str) -> bool:
        return any(is_within(each, folder) for each in (*self._own_folders, *self._fetched))

    def _variables(self, given: Mapping[str, str], relay: Relay, tmp: str) -> dict[str, str]:
        """A script's variables, without secrets and without a way back to the outer ring."""
        own = self._call.machine.env
        paths = (
            p for top in self._own_folders for p in files.children(top) if "/.env" in p[len(top) :]
        )
        in_files = re.findall(r"(?m)^\s*(?:export\s+)?(\w+)\s*=", "\n".join(map(files.text, paths)))
        dropped = [name for name in in_files if name not in own]  # bun and Yarn load those files
        dropped += environment.secrets(given, (), self._config.pass_env)
        env = {}
        for name, value in environment.without(given, dropped).items():
            value = value.replace(hooks.preload(f"{self.folder}/run"), "")
            if name == "PATH":
                env[name] = ":".join(p for p in value.split(":") if not is_within(p, self.folder))
            elif self.folder not in value:
                env[name] = value.replace(self._outer, relay.address)
            elif name in own:
                env[name] = own[name]
        private = _throwaway(tmp, (*_CACHES, *_OTHER_CACHES))
        # Without these, Node's own downloads and Electron's ignore the proxy.
        env.update({"NODE_USE_ENV_PROXY": "1", "ELECTRON_GET_USE_PROXY": "1"})
        env["npm_config_audit"] = "false"  # the question is a POST, which would pass for an upload
        env.update(dict.fromkeys(_GLOBAL_AGENT, f"http://{relay.address}"))
        return environment.override(env, {**private, "GIT_CONFIG_GLOBAL": os.devnull})


def _throwaway(tmp: str, caches: Iterable[str]) -> dict[str, str]:
    """A folder in `tmp` for each of these variables."""
    return {name: f"{tmp}/{name.lower()}" for name in caches}


def _is_listed(errand: Errand) -> bool:
    """Whether its folder has this very script. Yarn 1 runs a workspace's by way of a link."""
    scripts = tree.manifest(errand.cwd).get("scripts")
    implied = {"install": "node-gyp rebuild"} if os.path.exists(f"{errand.cwd}/binding.gyp") else {}
    listed = implied | (scripts if isinstance(scripts, dict) else {})
    return errand.argv[1:] == ["-c", listed.get(errand.env.get("npm_lifecycle_event", ""))]


def _is_in_its_place(folder: str, named: str) -> bool:
    """Another script can put a link where a package was, to have that package's run elsewhere."""
    start, modules, rest = named.partition(f"{_MODULES}/")
    return not modules or is_within(folder, f"{os.path.realpath(start + modules)}/{rest}")


def _package_in(folder: str) -> Package:
    """Its name is that of its folder, since its manifest can claim any."""
    manifest = tree.manifest(folder)
    in_modules = re.findall(rf"{_MODULES}/({_PACKAGE})", folder)
    name = in_modules[-1] if in_modules else str(manifest.get("name") or os.path.basename(folder))
    return Package(name, str(manifest.get("version", "")))
