"""Runs a manager in the ring that its work calls for.

Most managers get the outer ring, and start each script through us. Python's build a source by
themselves. They begin in the outer ring too, where no source reaches them, and if they ask for one
they are run again in the inner ring, with a cache that no other project uses.
"""

from __future__ import annotations

import os
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import NamedTuple

from ..firewall.relay import Relay, Target
from ..managers import files
from ..managers.facts import Fact, Source, only
from ..policy.sources import host_of, is_trusted, name_of
from ..result import Finding, Refusal
from ..runtime import copies, environment, process
from ..runtime.process import Child, Ending, Supervision
from ..sandbox.rings import Who
from ..sandbox.ssh import Ssh
from .containment import Containment, Started
from .evidence import Evidence
from .lines import Lines
from .observer import Observer
from .preparation import Preparation
from .questions import asking_through
from .request import Enclose
from .scripts import Scripts


class Firewalled(NamedTuple):
    """A command to run behind sfw. Without `containment` it runs a program of the user's choice."""

    argv: Sequence[str]
    env: Mapping[str, str]  # the variables that it gets
    prepared: Preparation
    facts: Sequence[Fact]
    containment: Containment | None = None
    enclose: Enclose | None = None
    only_fetches: bool = False  # the rest of the call follows, outside the firewall


class Launch:
    """Use it in a `with` block, at whose start the sandbox begins to load."""

    def __init__(
        self, command: Firewalled, observer: Observer, evidence: Evidence, how: Supervision
    ) -> None:
        self._command, self._observer, self._evidence, self._how = command, observer, evidence, how
        self._prepared, self._call = command.prepared, command.prepared.call
        self._cleanup = ExitStack()
        self._child: Child | None = None
        self._needs_inner_ring = False
        self._wanted: list[Target] = []  # the hosts that no fact had named

    def __enter__(self) -> Launch:
        if containment := self._command.containment:
            self._refuse_unseen_sources(containment)
            head_start = containment.head_start(
                Who.MANAGER, self._evidence.output.streams, self._how
            )
            self._child = self._cleanup.enter_context(head_start)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, lines: Lines) -> Ending:
        """Run the command to its end. Raises Refusal."""
        containment = self._command.containment
        if containment is None:
            return self._with_its_program(lines)
        ending = Ending(0)
        if not self._prepared.builds_apart:
            ending = self._in_outer_ring(lines, containment)
        if self._needs_inner_ring and not ending.interruption:
            self._evidence.output.start_over()
            self._prepared.build_apart()
        if self._prepared.builds_apart:
            ending = self._in_inner_ring(lines, containment)
        lines.add_to(self._evidence)
        return ending

    def _with_its_program(self, lines: Lines) -> Ending:
        argv, given, enclose = self._command.argv, self._command.env, self._command.enclose
        self._how = self._how._replace(handles_signals=self._how.attached)
        with lines.outer() as relay:
            env = lines.variables(given, relay, sees_loopback=False)  # its servers are its own
            if enclose is None:
                return self._wait_for((argv, env))
            argv = [self._call.machine.which(argv[0]), *argv[1:]]  # and not its shim
            with enclose(argv, env) as enclosed:
                return self._wait_for((argv, enclosed))

    def _in_outer_ring(self, lines: Lines, containment: Containment) -> Ending:
        command, manager, admission = self._command, self._call.manager, self._observer.admission
        may_move = containment.is_on and manager.builds_by_itself
        lines.gateway.postpones_build = lambda: may_move and self._move_inwards()
        admission.objection_to_build = containment.hold_back

        def postpones(target: Target) -> bool:
            is_a_build = self._call.op.verb.partition(" ")[0] not in ("venv", "python")
            is_unknown = self._observer.hosts.is_unknown(target)
            self._wanted += [target] * (may_move and is_unknown)
            return may_move and is_a_build and is_unknown and self._move_inwards()

        def objection(folder: str) -> Finding | None:
            found = self._observer.objection(lines.gateway, asking_through(lines.gateway), folder)
            found = found or next(filter(admission.stops_code, containment.opened_decoys()), None)
            if found or not containment.why_off:
                return found
            codes = manager.with_install_code(self._call.op, self._prepared.as_run)
            return next(filter(None, list(map(containment.hold_back, codes))), None)

        compiles = manager.compiles(*self._call) and not command.only_fetches
        who = Who.COMPILER if compiles else Who.MANAGER
        config = admission.config
        with (
            lines.outer(postpones) as relay,
            Scripts(
                config, self._prepared, command.facts, containment, lines, objection
            ) as scripts,
        ):
            env = lines.variables(command.env, relay, sees_loopback=True)
            hooks = scripts.hook_into(env, relay)
            argv = self._prepared.with_options(command.argv, hooks.args)
            env = self._with_ssh(environment.override(env, hooks.env), relay, containment)
            with containment.around(
                who, (argv, env), relay, [scripts.folder, self._ssh]
            ) as started:
                ending = self._wait_for(started)
        scripts.add_to(self._evidence)
        return ending

    def _move_inwards(self) -> bool:
        """The manager is about to get an error, which is ours and which nobody should read."""
        self._needs_inner_ring = True
        self._evidence.output.mute()
        return True

    def _in_inner_ring(self, lines: Lines, containment: Containment) -> Ending:
        command, manager = self._command, self._call.manager
        lines.gateway.postpones_build = lambda: False
        unread = manager.hosts_with_own_tls(*self._call)
        with lines.inner(command.facts, False, unread, self._wanted) as relay:
            env = environment.override(command.env, self._prepared.changes)
            env = self._with_ssh(
                lines.variables(env, relay, sees_loopback=True), relay, containment
            )
            copies.unshare(self._observer.environments(), self._observer.undo.inodes)
            with (
                self._saving_elsewhere(containment) as argv,
                containment.around(Who.DEPENDENCY, (argv, env), relay, [self._ssh]) as started,
            ):
                return self._wait_for(started)

    @contextmanager
    def _saving_elsewhere(self, containment: Containment) -> Iterator[Sequence[str]]:
        """The inner ring cannot write among the user's source, so we move archives there."""
        option, folder = self._call.manager.saves_archives(*self._call)
        if not (option and containment.reach.holds_source(folder)):
            yield self._command.argv
            return
        saved = f"{self._call.machine.scratch}/tmp/saved"
        yield self._prepared.with_options(self._command.argv, [f"{option}={saved}"])
        for path in () if os.path.islink(saved) else files.children(saved):
            if path.endswith((".whl", ".tar.gz", ".zip")) and not os.path.islink(path):
                shutil.move(path, f"{folder}/{os.path.basename(path)}")

    @property
    def _ssh(self) -> str:
        return f"{self._call.machine.scratch}/ssh"

    def _with_ssh(
        self, env: Mapping[str, str], relay: Relay, containment: Containment
    ) -> dict[str, str]:
        ssh = Ssh(self._call.machine.env, self._observer.hosts.choose_for_ssh)
        return ssh.install(env, self._ssh, relay) if containment.is_on else dict(env)

    def _refuse_unseen_sources(self, containment: Containment) -> None:
        """With no sandbox, a source that the relay cannot read would be built unseen."""
        config, allowed = self._observer.admission.config, self._observer.admission.allowed
        for fact in only(Source, self._command.facts) if containment.why_off else ():
            if self._call.manager.builds_by_itself:
                host = host_of(fact.address)
                if host and not (host in allowed or is_trusted(config, host)):
                    raise Refusal(
                        f"what comes from {name_of(fact.address)} may be built, and there is no"
                        f" sandbox for that, because {containment.why_off}. Only the user can"
                        f" accept that, with `/sfw allow {host}` in chat."
                    )

    def _wait_for(self, command: Started) -> Ending:
        (argv, env), child, self._child = command, self._child, None
        try:
            if child:  # the sandbox's first process runs already, so there is nothing to start
                ending = process.finish(nullcontext(child), self._how)
            else:
                streams = self._evidence.output.streams
                ending = process.run(argv, self._call.machine.cwd, env, streams, self._how)
        except FileNotFoundError:
            raise Refusal(f"{argv[0]}: command not found.", exit_code=127) from None
        except (OSError, ValueError) as error:
            raise Refusal(f"{argv[0]} could not be started: {error}.", exit_code=126) from None
        # A reader that leaves, as `head` does, ends a command in the ordinary way.
        if ending.exit_code < 0 and ending.exit_code != -signal.SIGPIPE and not ending.interruption:
            return ending._replace(interruption=f"it was killed by signal {-ending.exit_code}")
        return ending
