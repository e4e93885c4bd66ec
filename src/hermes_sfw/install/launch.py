"""Runs a manager in the ring that its work calls for.

Most managers get the outer ring, and start each script through us. Python's build a source by
themselves. They begin in the outer ring too, where no source reaches them, and if they ask for one
they are run again in the inner ring, with a cache that no other project uses. They build while they
still choose versions, so a source waits only for sfw's answer on itself and on its build tools.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from ..firewall.gateway import Terms
from ..firewall.relay import Client, Relay, Target
from ..managers import files
from ..managers.facts import Source, only
from ..managers.model import Release
from ..policy.sources import host_of, is_trusted, name_of
from ..result import Finding, Refusal
from ..runtime import copies, environment
from ..runtime.process import Child, Ending
from ..sandbox.rings import Who
from ..sandbox.ssh import Ssh
from .containment import Containment
from .download import Download
from .nested_python import KeptBack
from .observer import Observer
from .questions import asking_through
from .relays import Relays
from .scripts import Scripts
from .undo import Undo


class Launch:
    """Use it in a `with` block, at whose start the sandbox begins to load. Raises Refusal."""

    def __init__(
        self, download: Download, containment: Containment, observer: Observer, undo: Undo
    ) -> None:
        self._download, self._containment = download, containment
        self._install, self._call = download.install, download.install.call
        self._observer, self._undo = observer, undo
        self._cleanup = ExitStack()
        self._child: Child | None = None
        self._needs_inner_ring = False
        self._wanted: list[Target] = []  # the hosts that no fact had named

    def __enter__(self) -> Launch:
        self._refuse_unseen_sources()
        streams, how = self._download.output.streams, self._download.how
        head_start = self._containment.head_start(Who.MANAGER, streams, how)
        self._child = self._cleanup.enter_context(head_start)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, relays: Relays) -> Ending:
        """Run the manager to its end."""
        ending = Ending(0) if self._install.builds_apart else self._in_outer_ring(relays)
        if self._needs_inner_ring and not ending.interruption:
            self._download.output.start_over()
            self._install.build_apart()
        if self._install.builds_apart:
            ending = self._in_inner_ring(relays)
        relays.add_to(self._download.evidence)
        return ending

    def _in_outer_ring(self, relays: Relays) -> Ending:
        install, containment, download = self._install, self._containment, self._download
        may_move = containment.is_on and install.manager.builds_by_itself
        kept_back = KeptBack(install.config, self._observer.hosts, relays.gateway.traffic)

        def postpones_build(source: Release) -> bool:
            if may_move:
                return self._move_inwards()
            return containment.is_on and kept_back.source(source)

        def postpones_host(target: Target, client: Client) -> bool:
            if not may_move:
                has_a_script = containment.is_on and self._observer.admission.own_scripts
                return bool(has_a_script) and kept_back.connection(target, client)
            if not self._observer.hosts.is_unknown(target):
                return False
            self._wanted.append(target)
            return install.manager.may_build(install.op) and self._move_inwards()

        # If a program follows, the compiler starts only with that.
        compiles = self._call.compiler and not download.is_before_a_program
        objection = partial(self._objection, relays)
        with (
            relays.outer(
                Terms(None, postpones_build, containment.hold_back), postpones_host
            ) as relay,
            closing(Scripts(install, containment, relays, relay, kept_back, objection)) as scripts,
        ):
            env = relays.variables(download.env, relay, sees_loopback=True)
            hooks = scripts.hook_into(env)
            argv = install.with_options(download.argv, hooks.args)
            env = environment.override(env, hooks.env)
            who = Who.COMPILER if compiles else Who.MANAGER
            ending = self._run_in_ring(who, argv, env, relay, scripts.folder)
        scripts.add_to(download.evidence)
        return ending

    def _objection(self, relays: Relays, folder: str) -> Finding | None:
        """Why no script may start now. `folder` is that of a dependency's."""
        containment, stops_code = self._containment, self._observer.admission.stops_code
        found = self._observer.objection(relays.gateway, asking_through(relays.gateway), folder)
        found = found or next(filter(stops_code, containment.opened_decoys()), None)
        if found or not (containment.why_off and (compiler := self._call.compiler)):
            return found
        codes = compiler.with_install_code(self._install.op, self._install.as_run)
        return next(filter(None, list(map(containment.hold_back, codes))), None)

    def _move_inwards(self) -> bool:
        """The manager is about to get an error, which is ours and which nobody should read."""
        self._needs_inner_ring = True
        self._download.output.mute()
        return True

    def _in_inner_ring(self, relays: Relays) -> Ending:
        install = self._install
        with relays.inner(install.facts, False, self._wanted) as relay:
            env = environment.override(self._download.env, install.changes)
            env = relays.variables(env, relay, sees_loopback=True)
            env.pop("SSL_CERT_DIR", None)  # the ring lacks that folder, and meets only the relay
            copies.unshare(self._observer.environments(), self._undo.inodes)
            with self._saving_elsewhere() as argv:
                return self._run_in_ring(Who.DEPENDENCY, argv, env, relay)

    def _run_in_ring(
        self, who: Who, argv: Sequence[str], env: Mapping[str, str], relay: Relay, *reads: str
    ) -> Ending:
        folder = f"{self._call.machine.scratch}/ssh"
        if self._containment.is_on:
            ssh = Ssh(self._call.machine.env, self._observer.hosts.choose_for_ssh)
            env = ssh.install(env, folder, relay)
        child, self._child = self._child, None
        with self._containment.around(who, argv, env, relay, [*reads, folder]) as inside:
            ending = self._download.wait_for(*inside, child)
        return self._containment.confirm(ending)

    @contextmanager
    def _saving_elsewhere(self) -> Iterator[Sequence[str]]:
        """The inner ring cannot write among the user's source, so we move archives there."""
        option, folder = self._install.places.saves_into or ("", "")
        if not (option and self._containment.reach.holds_source(folder)):
            yield self._download.argv
            return
        saved = f"{self._call.machine.scratch}/tmp/saved"
        yield self._install.with_options(self._download.argv, [f"{option}={saved}"])
        for path in () if os.path.islink(saved) else files.children(saved):
            if path.endswith((".whl", ".tar.gz", ".zip")) and not os.path.islink(path):
                shutil.move(path, f"{folder}/{os.path.basename(path)}")

    def _refuse_unseen_sources(self) -> None:
        """With no sandbox, a source that the relay cannot read would be built unseen."""
        install, why_off = self._install, self._containment.why_off
        if not (why_off and install.manager.builds_by_itself):
            return
        for source in only(Source, install.facts):
            host = host_of(source.address)
            is_accepted = host in self._observer.admission.allowed or is_trusted(
                install.config, host
            )
            if host and not is_accepted:
                raise Refusal(
                    f"what comes from {name_of(source.address)} may be built, and there is no"
                    f" sandbox for that, because {why_off}. Only the user can accept that, with"
                    f" `/sfw allow {host}` in chat."
                )
