"""Puts the commands of one call into their rings, and says what held and what got in the way."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress

from ..firewall.relay import Relay
from ..managers import files
from ..managers.model import Package
from ..policy.admission import overrules
from ..policy.allowances import Allowances
from ..result import Finding, Refusal
from ..runtime import process, signals
from ..runtime.process import Child, Ending, Sink, Supervision
from ..sandbox import placeholders, proof
from ..sandbox.box import Box
from ..sandbox.first_process import FirstProcess
from ..sandbox.homes import Homes
from ..sandbox.rings import Needs, Ring, Who
from ..sandbox.rules import Level
from . import told
from .denials import denied_paths, may_be_denied
from .evidence import Evidence
from .install import Install
from .reach import Reach

# What a dependency's code can do when a layer is missing.
WITHOUT = {
    "files": "it can read keys or change start-up files",
    "processes": "it can read other processes' variables",
    "sockets": "it can use the ssh agent and docker",
    "network": "it can reach any host",
}
_WITHOUT_GIT = "its script was kept from .git; if it sets up hooks, run its own command for that"
_MAX_NAMED = 5


class Containment:
    """`why_off` says why files cannot be confined here, if they cannot."""

    def __init__(self, install: Install) -> None:
        config, self._profile, self._call = install.config, install.profile, install.call
        machine, self._strict = install.machine, config.sandbox == "strict"
        self.is_wanted = config.relay and config.sandbox != "off"
        self.why_off = proof.why_it_is_off(self._profile, self._strict) if self.is_wanted else ""
        if self.why_off and self._strict:
            raise _cannot_contain(self.why_off)
        self.is_on = self.is_wanted and not self.why_off
        user_homes = [machine.home, self._profile.user_home]
        self.homes = Homes(user_homes, self._profile.hermes_home, machine.env)
        self.reach = Reach(install, self.homes)
        self._held_back: dict[Finding, None] = {}
        self._boxes: list[tuple[Box, Package | None]] = []
        self._of_manager: Box | None = None  # the latest, since an earlier run was muted
        self._first: FirstProcess | None = None
        self._notebook = self._profile.state("placeholders")
        placeholders.clear_leftovers(self._notebook)

    def fits(self, who: Who) -> bool:
        """Whether there is a ring for them. None can be drawn around a project that is a home."""
        closed = [each for each in self.reach.projects if self.homes.is_closed(each)]
        if who is Who.MANAGER and closed and self._strict:
            raise _cannot_contain(f"its project, {closed[0]}, holds more than a project")
        return self.is_on and not (who is Who.MANAGER and closed)

    def hold_back(self, package: Package) -> Finding | None:
        """A finding if a package's code must not run, since it would have no sandbox."""
        reason = "its install code was held back, since there is no sandbox for it"
        finding = Finding("held_back", *package[:2], reason)
        if not self.why_off or overrules(Allowances(self._profile).entries(), finding):
            return None
        self._held_back[finding] = None
        return finding

    @contextmanager
    def head_start(
        self, who: Who, sinks: Sequence[Sink], how: Supervision
    ) -> Iterator[Child | None]:
        """Start the command that `around` will first give, so that it loads meanwhile.

        It runs none of the manager's code until `around` has given it its order.
        """
        with ExitStack() as cleanup:
            child, cwd = None, self._call.machine.cwd
            if sys.platform == "linux" and self.fits(who):
                with suppress(OSError, ValueError):  # the ordinary start will say what is wrong
                    first = cleanup.enter_context(closing(FirstProcess(self._call.machine.scratch)))
                    first.hold()
                    running = process.started(first.argv, cwd, first.env, sinks, how)
                    child, self._first = cleanup.enter_context(running), first
                    cleanup.callback(child.process.wait)
                    cleanup.callback(child.process.kill)  # in case it is still waiting
            yield child

    @contextmanager
    def around(
        self,
        who: Who,
        argv: Sequence[str],
        env: Mapping[str, str],
        relay: Relay,
        more: Sequence[str] = (),
    ) -> Iterator[tuple[Sequence[str], Mapping[str, str]]]:
        """Gives the manager's command in its ring, which reads `more` too. Then `confirm`."""
        if not self.fits(who):
            yield argv, env
            return
        of = {
            Who.MANAGER: self.reach.of_manager,
            Who.COMPILER: self.reach.of_compiler,
            Who.DEPENDENCY: self.reach.of_builds,
        }
        needs = of[who](env)
        ring = self._ring(who, needs._replace(reads=[*needs.reads, *more]))
        new_files = self.reach.new_files()
        if who is Who.MANAGER:  # it writes its project, but its output may go elsewhere
            typed = filter(self.reach.is_typed, new_files)
            new_files = [p for p in typed if ring.rules.level(os.path.realpath(p)) < Level.WRITE]
        first, self._first = self._first, None
        with self._box(ring, self._call.machine.scratch, None, new_files) as box:
            self._of_manager = box
            yield box.command(argv, env, relay, first)

    def confirm(self, ending: Ending) -> Ending:
        """Raise Refusal if the command from `around` was not started, unless it was stopped."""
        failure = self._of_manager and self._of_manager.failure
        if failure and not (ending.interruption or -ending.exit_code in signals.STOPS):
            raise _cannot_contain(failure)
        return ending

    def run(
        self,
        who: Who,
        argv: Sequence[str],
        env: Mapping[str, str],
        relay: Relay,
        sinks: Sequence[Sink],
        how: Supervision,
        more: Sequence[str] = (),
    ) -> Ending:
        """Run a command that needs no sfw in its ring. Raises Refusal or OSError."""
        with (
            self.head_start(who, sinks, how) as child,
            self.around(who, argv, env, relay, more) as (inside, variables),
        ):
            if child:
                ending = process.finish(nullcontext(child), how)
            else:
                ending = process.run(inside, self._call.machine.cwd, variables, sinks, how)
        return self.confirm(ending)

    @contextmanager
    def for_script(self, package: Package, needs: Needs) -> Iterator[Box]:
        """A box in the inner ring, for one script. It may start a cache under its own name."""
        names = {package.name.rpartition("/")[2], package.name.partition("/")[0].lstrip("@")}
        unused = [n for n in names - {"", ".", ".."} if not files.names(f"{self.homes.cache}/{n}")]
        ring = self._ring(Who.DEPENDENCY, needs._replace(build_caches=unused))
        with self._box(ring, tempfile.mkdtemp(dir=self._call.machine.scratch), package) as box:
            yield box
        for name in unused:
            if files.names(f"{self.homes.cache}/{name}"):
                self._remember_cache(name)

    @contextmanager
    def within_the_outer_ring(self, needs: Needs) -> Iterator[Box]:
        """A box in the inner ring, for needs that a script in the outer ring has had a say in."""
        ring = self._ring(Who.DEPENDENCY, needs)
        if self._of_manager:
            ring.rules.narrow_to(self._of_manager.ring.rules)
        with self._box(ring, tempfile.mkdtemp(dir=self._call.machine.scratch), None) as box:
            yield box

    def _ring(self, who: Who, needs: Needs) -> Ring:
        made_by_builds = files.names(self._profile.state("build-caches"))
        needs = needs._replace(build_caches=[*needs.build_caches, *made_by_builds])
        return Ring(who, self.homes, needs, self._strict, self._call.manager.makes_hard_links)

    @contextmanager
    def _box(
        self, ring: Ring, scratch: str, package: Package | None, new_files: Sequence[str] = ()
    ) -> Iterator[Box]:
        with Box(ring, scratch, self._notebook, new_files) as box:
            self._boxes.append((box, package))
            before = set(files.names(ring.shared_cache))
            yield box
            if "namespaces" in box.layers:  # a cache that a build has made stays open to builds
                for name in set(files.names(ring.shared_cache)) - before:
                    self._remember_cache(name)

    def add_to(self, evidence: Evidence) -> None:
        """Add the layers, and a finding for all that the user should know."""
        if self.why_off:
            self._say_once(evidence, f"the install was not contained, because {self.why_off}")
        evidence.findings += self._held_back
        if not (boxes := [box for box, _ in self._boxes if box.layers]):
            return
        innermost = max(boxes, key=lambda box: (box.ring.only_relay, box.ring.has_foreign_code))
        evidence.rings.layers = innermost.layers
        expected = [each for each in WITHOUT if each != "network" or innermost.ring.only_relay]
        missing = [
            f"{each} ({WITHOUT[each]})" for each in expected if each not in evidence.rings.layers
        ]
        if missing and innermost.ring.has_foreign_code:
            lacks = "; ".join(missing)
            self._say_once(evidence, f"this system's sandbox for install scripts lacks: {lacks}")
        if self._of_manager and self._of_manager.ring.has_foreign_code:
            for path in self.reach.logins:
                self._say_once(evidence, f"{path} was readable, since a source may need that login")
        self._add_denials(evidence)

    def opened_decoys(self) -> Iterator[Finding]:
        """One for each key that a dependency's code has gone looking for so far."""
        for box, owner in tuple(self._boxes):
            opened = (
                dict.fromkeys(box.decoys.wanted_by_manager if owner else ()) | box.decoys.opened
            )
            for key, blamed in opened.items() if box.ring.has_foreign_code else ():
                name, version, _ = owner or blamed or Package("")
                reason = f"an install script opened {key}, and got a made-up key"
                yield Finding("decoy", name or None, version or None, reason)

    def _add_denials(self, evidence: Evidence) -> None:
        evidence.findings += self.opened_decoys()
        wanted: list[str] = []  # by a login helper, say, or by the project's own script
        for box, owner in self._boxes:
            wanted += () if owner else box.decoys.wanted_by_manager
            wanted += () if box.ring.has_foreign_code else box.decoys.opened
        text = "\n".join([evidence.output.text, *evidence.rings.script_output])
        for box, _ in self._boxes:
            output = evidence.output.text if box is self._of_manager else box.output
            wanted += denied_paths(output, box.ring, self._call.machine.scratch)
        if files.nearest(self._call.machine.cwd, ".git"):
            for box, owner in self._boxes:
                if owner and "not a git repository" in box.output:
                    evidence.findings.append(Finding("sandbox", *owner[:2], _WITHOUT_GIT))
        evidence.rings.denied_paths = list(dict.fromkeys(wanted))[:_MAX_NAMED]
        for path in evidence.rings.denied_paths:
            evidence.findings.append(Finding("sandbox", reason=f"it denied {path}"))
        evidence.rings.may_be_denied = bool(evidence.rings.denied_paths) or may_be_denied(text)

    def _say_once(self, evidence: Evidence, reason: str) -> None:
        """In each conversation. The log has the layers of every run."""
        if told.is_news(self._profile, reason):
            evidence.findings.append(Finding("sandbox", reason=reason))

    def _remember_cache(self, name: str) -> None:
        with suppress(OSError):
            files.replace(self._profile.state("build-caches", name), "")


def _cannot_contain(cause: str) -> Refusal:
    return Refusal(
        f"the install could not be contained, because {cause}. Nothing was installed. Ask the user"
        " to run `hermes sfw doctor`; only they can change the `sandbox` setting."
    )
