"""Takes each script that a manager starts: none runs before sfw's answer, and each in its ring."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from ..firewall.relay import Relay
from ..managers import files
from ..managers.installer import Additions
from ..managers.model import Package
from ..managers.node import hooks, tree
from ..result import Finding
from ..runtime import environment
from ..sandbox.errands import Errand, offer
from ..sandbox.rules import is_within, parents, real
from . import nested_node
from .containment import Containment
from .evidence import Evidence
from .inner_ring import CACHES, NODE_CACHES, InnerRing, throwaway
from .install import Install
from .nested_python import KeptBack, NestedPython
from .own_shims import OwnShims
from .relays import Relays

_MODULES = "/node_modules"
_PACKAGE = r"(?:@[^/]+/)?[^/]+"
_SHARED = (".cache", ".prisma")  # what scripts write in node_modules, beside their own folder
_IF_SHORT_LIVED = {  # what goes with such a cache
    "UV_CACHE_DIR": {"UV_LINK_MODE": "copy"},
    "npm_config_cache": {"npm_config_update_notifier": "false"},
}


class Scripts:
    """They reach us through the `outer` relay. Close it when the manager has ended.

    `objection` is the gate: it is given the folder of a package.
    """

    def __init__(
        self,
        install: Install,
        containment: Containment,
        relays: Relays,
        outer: Relay,
        kept_back: KeptBack,
        objection: Callable[[str], Finding | None],
    ) -> None:
        self._install, self._call, self._containment = install, install.call, containment
        self._gateway, self._outer, self._objection = relays.gateway, outer, objection
        self.folder = f"{install.machine.scratch}/hooks"
        self._inner = InnerRing(install, containment, relays, outer, self.folder)
        self._kept_back = kept_back
        self._python = NestedPython(self.folder, outer, self._inner, kept_back, self._may_start)
        self._shims, self._for_pip = OwnShims(f"{self.folder}/shims", outer), dict[str, str]()
        self._has_run_own = False

    def close(self) -> None:
        """No more scripts will start."""
        self._inner.close()

    def hook_into(self, env: Mapping[str, str]) -> Additions:
        """What a manager with `env` needs, to start its scripts through us."""
        answer = self._before_compiler if self._call.compiler else self._before_script

        def hook(name: str, first: Sequence[str]) -> str:
            return offer(f"{self.folder}/{name}", self._outer, answer, *first)

        manager, machine = self._call.manager, self._call.machine._replace(env=env)
        nested_node.offer_shims(self._shims, machine, self.folder)
        if manager.builds_by_itself:  # the project's own build starts unseen, with these variables
            env = {**nested_node.hooks_for_a_build(machine, hook), **self._shims.first_on_path(env)}
            return Additions({**env, **self._other_caches(NODE_CACHES)})
        if self._containment.is_on:
            self._for_pip = self._python.offer(self._shims, machine)
        return manager.hooks(self._call.op, machine, hook)

    def add_to(self, evidence: Evidence) -> None:
        """Add what was kept back, and what failing scripts said, which a manager may hide."""
        complaints = self._inner.complaints
        self._gateway.traffic.stops.update(dict.fromkeys(self._kept_back.findings(), "pypi"))
        self._has_run_own |= bool(self._gateway.admission.own_scripts)
        evidence.rings.script_output, evidence.rings.ran_own_script = complaints, self._has_run_own
        if "/build.log" in evidence.output.text:  # Yarn's goes with our temporary folder
            evidence.output.streams[-1].feed("".join(complaints[:3]).encode(errors="replace"))

    def _before_compiler(self, errand: Errand) -> None:
        """Its ring is around it already. Without a crate, it is only asked a question."""
        if "CARGO_CRATE_NAME" in errand.env:
            if not self._may_start(errand):
                return
            self._has_run_own = True
        errand.become(errand.argv, errand.env)

    def _before_script(self, errand: Errand) -> None:
        named, errand.env = hooks.unpacked(errand.env)
        is_own = self._is_own(errand.cwd) and (not tree.is_installed(named) or _is_listed(errand))
        self._has_run_own |= self._call.manager.builds_by_itself  # it starts no script of Node's
        if not self._may_start(errand, "" if is_own else errand.cwd):
            return
        if is_own:
            return self._run_own(errand)
        if not self._containment.is_wanted:
            return errand.become(errand.argv, errand.env)
        if not _is_in_its_place(errand.cwd, named):
            return errand.end(1, f"{named} has been replaced by a link, so its script may not run")
        package = _package_in(errand.cwd)
        if self._containment.hold_back(package):
            return errand.end(0)
        if self._containment.why_off:
            return errand.become(errand.argv, errand.env)
        self._inner.run_script(errand, package, *self._places_of(errand.cwd))

    def _run_own(self, errand: Errand) -> None:
        """A manager that it starts is a part of this install, and gets no cache of the user's."""
        self._has_run_own = True
        if self._call.manager.builds_by_itself:
            nested_node.apply_settings(errand)
        changes = {**self._shims.first_on_path(errand.env), **self._other_caches(CACHES)}
        env = environment.override({**self._for_pip, **errand.env}, changes)
        with self._gateway.admission.while_own_script_runs():
            errand.become(errand.argv, env)
            errand.wait()

    def _other_caches(self, variables: Iterable[str]) -> dict[str, str]:
        """Throwaway ones, for the managers that the project's own code may start."""
        if not self._install.config.isolated_cache:
            return {}
        others = [name for name in variables if name not in self._install.cache.env]
        beside = {n: v for cache in others for n, v in _IF_SHORT_LIVED.get(cache, {}).items()}
        return {**throwaway(f"{self._call.machine.scratch}/tmp", others), **beside}

    def _may_start(self, errand: Errand, folder: str = "") -> bool:
        """The gate. If no code may run, the errand is ended."""
        if found := self._objection(folder):
            what = " ".join(filter(None, (found.kind, found.package, found.version)))
            errand.end(1, f"no install code may run ({what}): {found.reason}")
        return not found

    def _is_own(self, folder: str) -> bool:
        """By its folder: one of the user's, and not where a manager puts what it has fetched."""
        is_fetched = any(is_within(folder, each) for each in self._fetched)
        is_the_users = any(is_within(folder, top) for top in self._own_folders)
        return is_the_users and not (is_fetched or tree.is_installed(folder))

    @cached_property
    def _own_folders(self) -> list[str]:
        """`uv build` builds a copy of the project in its cache, where no other source can be."""
        copies = self._install.cache.env.values() if self._call.op.title == "uv build" else ()
        return real([*self._containment.reach.own_folders, *copies])

    @cached_property
    def _fetched(self) -> list[str]:
        """The caches and the like, which may lie in a project, as all do if that is the home."""
        homes = self._containment.homes
        folders = [self._call.machine.scratch, *self._install.cache.folders, *homes.of_hermes]
        folders += self._install.places.stores
        folders += (
            p for home in homes.of_user for p in files.children(home) if "/." in p[len(home) :]
        )
        folders += (f"{top}/.pnpm-store" for top in self._own_folders)
        return [f for f in real(folders) if not any(is_within(o, f) for o in self._own_folders)]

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
