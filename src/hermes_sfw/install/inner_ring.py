"""Starts a command in the inner ring, for a program that waits in the outer one.

That program chooses the command and its variables, so neither is trusted.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack

from ..firewall.relay import Relay, Target
from ..managers import GRAMMARS, files
from ..managers.model import Asker, Machine, Operation, Package
from ..managers.node import hooks
from ..policy.sources import classified
from ..runtime import copies, environment
from ..runtime.process import Supervision
from ..sandbox.box import Box
from ..sandbox.errands import Errand
from ..sandbox.rules import Level, is_within, real
from .call import ManagerCall
from .containment import Containment
from .install import Install
from .reach import Reach
from .relays import Relays

CACHES = [each.closed_cache for each in GRAMMARS if each.closed_cache]
NODE_CACHES = [
    each.closed_cache for each in GRAMMARS if each.closed_cache and each.registry.name == "npm"
]
_OTHER_CACHES = ("YARN_CACHE_FOLDER", "YARN_GLOBAL_FOLDER", "pnpm_config_store_dir", "CARGO_HOME")
_GLOBAL_AGENT = ("GLOBAL_AGENT_HTTP_PROXY", "GLOBAL_AGENT_HTTPS_PROXY")


class InnerRing:
    """`outer` is the other ring's relay, and `hooks` the folder of the programs that lead to us."""

    def __init__(
        self, install: Install, containment: Containment, relays: Relays, outer: Relay, hooks: str
    ) -> None:
        self._install, self._containment, self._relays = install, containment, relays
        self._outer, self._hooks = outer, hooks
        self._cleanup, self._lock = ExitStack(), threading.Lock()
        self._for_scripts: Relay | None = None
        self.complaints: list[str] = []  # the end of what each failing command has said

    def close(self) -> None:
        """No more will be started."""
        with self._lock:
            self._cleanup.close()

    def run_script(self, errand: Errand, package: Package, top: str, writes: list[str]) -> None:
        """A dependency's. `top` holds the package and its dependencies."""
        with self._lock:
            if self._for_scripts is None:
                relay = self._relays.inner(self._install.facts, is_running=True)
                self._for_scripts = self._cleanup.enter_context(relay)
        writes = [each for each in writes if not os.path.islink(each)]
        if top not in writes:  # its files may be a store's too
            copies.unshare(writes)
        tmp = os.path.realpath(f"{self._install.machine.scratch}/tmp")
        on_path = filter(os.path.isabs, errand.env.get("PATH", "").split(":"))
        wrappers = (each for each in on_path if is_within(os.path.realpath(each), tmp))
        needs = self._containment.reach.of_script(writes, [top, *wrappers], self._relays.trust)
        with self._containment.for_script(package, needs) as box:
            exit_code = self._run(errand, errand.argv, box, self._for_scripts, kept=())
        errand.end(exit_code, box.failure)

    def install_for(self, errand: Errand, op: Operation) -> Install:
        """A script's call. Its manager is asked no question, since we are outside every ring."""
        env = environment.without(errand.env, CACHES)  # those are the outer ring's
        call = ManagerCall(op, Machine(errand.cwd, env, Asker(), self._install.machine.scratch))
        nested = Install(self._install.request, call, ExitStack())  # it takes no cache
        facts = classified(call.stated_facts(), nested.manager.registry, self._install.machine)
        nested.facts = list(facts)
        return nested

    def run_manager(
        self, errand: Errand, nested: Install, argv: Sequence[str], wanted: Sequence[Target]
    ) -> tuple[int, str]:
        """One that builds by itself. Gives its exit code, and why it was not started if so."""
        env, prefix = nested.machine.env, nested.op.grammar.variable_prefix
        # Without one of its settings, such as its index, it would be another install.
        settings = [name for name in env if name.lower().startswith(prefix)]
        with ExitStack() as cleanup:
            needs = Reach(nested, self._containment.homes).of_builds(env)
            relay = cleanup.enter_context(self._relays.inner(nested.facts, False, wanted))
            box = cleanup.enter_context(self._containment.within_the_outer_ring(needs))
            marks = nested.manager.inventory(*nested.call)
            folders = {os.path.dirname(mark.folder) for mark in marks if mark.folder}
            copies.unshare(f for f in real(folders) if box.ring.rules.level(f) is Level.WRITE)
            exit_code = self._run(errand, argv, box, relay, settings)
        return exit_code, box.failure

    def _run(
        self, errand: Errand, argv: Sequence[str], box: Box, relay: Relay, kept: Collection[str]
    ) -> int:
        variables = self._variables(errand.env, kept, relay, box.tmp)
        argv, env = box.command(argv, variables, relay)
        exit_code = errand.run(argv, errand.cwd, env, Supervision())
        box.output = errand.output.decode(errors="replace")
        self.complaints += [box.output] if exit_code else []
        return exit_code

    def _variables(
        self, given: Mapping[str, str], kept: Collection[str], relay: Relay, tmp: str
    ) -> dict[str, str]:
        """Without secrets but those `kept`, and without a way back to the outer ring."""
        own, tops = self._install.machine.env, self._containment.reach.own_folders
        paths = (p for top in tops for p in files.children(top) if "/.env" in p[len(top) :])
        in_files = re.findall(r"(?m)^\s*(?:export\s+)?(\w+)\s*=", "\n".join(map(files.text, paths)))
        dropped = [name for name in in_files if name not in own]  # bun and Yarn load those files
        dropped += environment.secrets(given, (), self._install.config.pass_env)
        env = {}
        for name, value in environment.without(given, set(dropped) - set(kept)).items():
            value = value.replace(hooks.preload(f"{self._hooks}/run"), "")
            if name == "PATH":
                env[name] = ":".join(p for p in value.split(":") if not is_within(p, self._hooks))
            elif self._hooks not in value:
                env[name] = value.replace(self._outer.address, relay.address)
            elif name in own:
                env[name] = own[name]
        private = throwaway(tmp, (*CACHES, *_OTHER_CACHES))
        # Without these, Node's own downloads and Electron's ignore the proxy.
        env.update({"NODE_USE_ENV_PROXY": "1", "ELECTRON_GET_USE_PROXY": "1"})
        env["npm_config_audit"] = "false"  # the question is a POST, which would pass for an upload
        env.update(dict.fromkeys(_GLOBAL_AGENT, f"http://{relay.address}"))
        return environment.override(env, {**private, "GIT_CONFIG_GLOBAL": os.devnull})


def throwaway(tmp: str, caches: Iterable[str]) -> dict[str, str]:
    """A folder in `tmp` for each of these variables."""
    return {name: f"{tmp}/{name.lower()}" for name in caches}
