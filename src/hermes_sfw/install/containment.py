"""Runs a manager in the sandbox, and says what held and what got in the way."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from hashlib import sha256

from ..firewall.relay import Relay
from ..managers import files
from ..managers.model import Fact
from ..result import Finding, Refusal
from ..runtime import process, turns
from ..runtime.process import Child, Sink, Supervision
from ..sandbox import placeholders, proof
from ..sandbox.box import Box
from ..sandbox.first_process import FirstProcess
from ..sandbox.policy import Policy
from ..sandbox.rules import Level, parents
from ..sandbox.ssh import Ssh, refuse_all
from .evidence import Evidence
from .hosts import Hosts
from .needs import needs
from .preparation import Preparation
from .request import Request

Started = tuple[Sequence[str], Mapping[str, str]]  # a command, with its variables

# What an install script can do when a layer is missing.
WITHOUT = {
    "files": "it can read keys or change start-up files",
    "processes": "it can read other processes' variables",
    "sockets": "it can use the ssh agent and docker",
    "namespaces": "there are no decoys, and `strict` guards neither `.env` nor `.git`",
}
_DENIED = re.compile(r"EACCES|EROFS|EPERM|EBUSY|ermission denied|ead-only file|not permitted")
_ABSENT = re.compile(r"ENOENT|o such file|not found")  # what a mount has covered
_PATH = re.compile(r"""(?<=['"`])/[^'"`\n]+(?=['"`])|(?<![\w/.])/[^\s'"`’:,;()]+""")
_MAX_NAMED = 5
_MAX_TOLD = 200  # conversations that are remembered


class Containment:
    """The sandbox for one command. An offline probe has no `hosts`, and gets no decoys."""

    def __init__(
        self, request: Request, prepared: Preparation, facts: Sequence[Fact], hosts: Hosts | None
    ) -> None:
        self._config, self._profile = request.config, request.profile
        self._call, self._machine = prepared.call, prepared.call.machine
        self._prepared, self._facts, self._hosts = prepared, facts, hosts
        self._strict = request.config.sandbox == "strict"
        self._why_off = proof.why_it_is_off(request.profile, self._strict)
        self._box: Box | None = None
        self._first: FirstProcess | None = None
        self._notebook = request.profile.state("placeholders")
        placeholders.clear_leftovers(self._notebook)  # a package.json would pass for a project

    @contextmanager
    def head_start(
        self, cwd: str, sinks: Sequence[Sink], how: Supervision
    ) -> Iterator[Child | None]:
        """Start the command that `around` will give, so that it loads while sfw does.

        It runs none of the manager's code until `around` has given it its order.
        """
        with ExitStack() as cleanup:
            child = None
            if sys.platform == "linux" and not self._why_off:
                with suppress(OSError, ValueError):  # the ordinary start will say what is wrong
                    first = cleanup.enter_context(closing(FirstProcess(self._machine.scratch)))
                    first.hold()
                    running = process.started(first.argv, cwd, first.env, sinks, how)
                    child, self._first = cleanup.enter_context(running), first
                    cleanup.callback(child.process.wait)
                    cleanup.callback(child.process.kill)  # in case it is still waiting
            yield child

    @contextmanager
    def around(
        self, argv: Sequence[str], env: Mapping[str, str], relay: Relay, how: Supervision
    ) -> Iterator[Started]:
        """Gives the command to run inside the block. Raises Refusal if it was never started."""
        if self._why_off and self._strict:
            raise _cannot_contain(self._why_off)
        if self._why_off:
            yield argv, env
            return
        machine, profile = self._machine, self._profile
        self._needs = needs(self._config, self._prepared, self._facts, argv, env)
        homes = [machine.home, profile.user_home]
        self._policy = Policy(self._strict, homes, profile.hermes_home, machine.env, self._needs)
        for project in self._needs.projects:
            if self._policy.rules.level(os.path.realpath(project)) is Level.NONE:
                raise Refusal(
                    f"the sandbox hides {project} from installs. Use another directory, or ask the"
                    " user to add this one to `sandbox_allow`."
                )
        is_watched = self._hosts is not None
        # The manager's own lock on these would be seen in its sandbox only.
        locked = self._call.manager.locked_through_tmp(*self._call)
        with (
            turns.taken(locked, profile.state("turns"), how),
            Box(self._policy, self._machine.scratch, self._notebook, is_watched) as self._box,
        ):
            ssh = Ssh(machine.env, self._hosts.choose_for_ssh if self._hosts else refuse_all)
            yield self._box.command(argv, env, relay, ssh, self._first_entries(), self._first)
        if self._box.failure:
            raise _cannot_contain(self._box.failure)

    def _first_entries(self) -> dict[str, str | None]:
        """Without mounts, a project that holds something protected takes no new entries."""
        return {
            f"{folder}/{name}": text
            for folder in list(self._call.manager.projects(*self._call))[:1]
            if not self._policy.rules.takes_new_entries(os.path.realpath(folder))
            for name, text in self._call.manager.first_entries(self._call.op).items()
        }

    def add_to(self, evidence: Evidence) -> None:
        """Add the layers, and a finding for all that the user should know."""
        if self._why_off:
            self._say_once(evidence, f"the install was not contained, because {self._why_off}")
        if self._box is None:
            return
        evidence.layers = self._box.layers
        if missing := [
            f"{k} ({WITHOUT[k]})" for k in WITHOUT if k not in evidence.layers and _is_expected(k)
        ]:
            self._say_once(
                evidence, f"this system's sandbox for install scripts lacks: {'; '.join(missing)}"
            )
        for key, package in self._box.decoys.opened.items():
            name, version = package[:2] if package and package.name else (None, None)
            reason = f"an install script opened {key}, and got a made-up key"
            evidence.findings.append(Finding("decoy", name, version, reason))
        for path in self._box.appeared:
            reason = (
                f"the start-up file {path} appeared during the install, and was left as it is."
                " Ask the user whether they made it: an install script could have"
            )
            evidence.findings.append(Finding("sandbox", reason=reason))
        for login in self._needs.logins:
            if os.path.exists(path := self._machine.path(f"~/{login}")):
                self._say_once(evidence, f"{path} was readable, since a source may need that login")
        wanted = self._box.decoys.wanted_by_manager
        evidence.denied_paths = [*wanted, *self._denied_paths(evidence.output.text)]
        evidence.findings += (
            Finding("sandbox", reason=f"it denied {p}") for p in evidence.denied_paths
        )
        evidence.may_be_denied = bool(evidence.denied_paths or _DENIED.search(evidence.output.text))

    def _denied_paths(self, output: str) -> list[str]:
        """The paths in the output's complaints that the rules do keep an install from."""
        denied = list(filter(self._is_denied, _complained_of(output, _DENIED, lines_before=3)))
        denied += filter(self._is_hidden, _complained_of(output, _ABSENT, lines_before=0))
        return list(dict.fromkeys(map(self._to_allow, denied)))[:_MAX_NAMED]

    def _is_hidden(self, path: str) -> bool:
        if not os.path.exists(path) or not self._is_denied(path):
            return False
        return self._policy.rules.level(os.path.realpath(path)) is Level.NONE

    def _to_allow(self, path: str) -> str:
        """A project that takes no new entries is named itself, since their names may be random."""
        folder = os.path.dirname(path)
        is_new = folder in self._needs.projects and not os.path.lexists(path)
        return folder if is_new and not self._policy.holds_a_home(folder) else path

    def _is_denied(self, path: str) -> bool:
        if "\0" in path or os.access(path, os.X_OK) and os.path.isfile(path):  # the complainer
            return False
        rules, path = self._policy.rules, os.path.realpath(path)
        if path.startswith(os.path.realpath(self._machine.scratch)):
            return False
        if min(rules.level(path), self._policy.by_mount.level(path)) < Level.WRITE:
            return True
        nearest = next(filter(os.path.exists, (path, *parents(path))))
        return nearest != path and not rules.takes_new_entries(nearest)

    def _say_once(self, evidence: Evidence, reason: str) -> None:
        """In each conversation. The log has the layers of every run."""
        folder, session = self._profile.state("told"), self._profile.session
        stamp = (
            f"{folder}/{sha256(f'{session} {reason}'.encode(errors='replace')).hexdigest()[:32]}"
        )
        if session and os.path.exists(stamp):
            return
        evidence.findings.append(Finding("sandbox", reason=reason))
        with suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            os.close(os.open(stamp, os.O_CREAT, 0o600))
            for old in sorted(files.children(folder), key=os.path.getmtime)[:-_MAX_TOLD]:
                os.remove(old)


def _complained_of(output: str, complaint: re.Pattern[str], lines_before: int) -> list[str]:
    lines = output.splitlines()
    texts = (
        " ".join(lines[max(at - lines_before, 0) : at + 1])
        for at, line in enumerate(lines)
        if complaint.search(line)
    )
    return list(dict.fromkeys(path for text in texts for path in _PATH.findall(text)))


def _is_expected(layer: str) -> bool:
    return layer != "namespaces" or os.uname().sysname == "Linux"


def _cannot_contain(cause: str) -> Refusal:
    return Refusal(
        f"the install could not be contained, because {cause}. Nothing was installed. Ask the user"
        " to run `hermes sfw doctor`; only they can change the `sandbox` setting."
    )
