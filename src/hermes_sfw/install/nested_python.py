"""Keeps the Python installs of the project's own script from building in the outer ring.

The relay keeps back whatever they could build: a registry's source, and all from an unknown host.
pip and uv come to us when they start, and are given to the inner ring if they need any of that.
For any other manager, the install is refused.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator

from ..config import SFWConfig
from ..firewall.peers import call_behind
from ..firewall.relay import Client, Relay, Target
from ..firewall.traffic import Traffic
from ..managers import recognise
from ..managers.facts import Variable, only
from ..managers.installer import Setup
from ..managers.installers import INSTALLERS
from ..managers.model import Kind, Machine, Release
from ..managers.python import pip_hook
from ..policy.sources import is_trusted
from ..result import Finding
from ..sandbox.errands import Errand, offer
from .hosts import Hosts
from .inner_ring import InnerRing
from .install import Install
from .own_shims import OwnShims

_MOVABLE = ("pip install", "uv pip install", "uv pip sync", "uv sync", "uv run")
_IS_INPUT = re.compile(r"(?:^|=|^-[rc])-$|/dev/(?:stdin|fd/)|/proc/").search


class KeptBack:
    """What the outer ring's relay has not given to a script's manager."""

    def __init__(self, config: SFWConfig, hosts: Hosts, traffic: Traffic) -> None:
        self._config, self._hosts, self._traffic = config, hosts, traffic
        self._sources: list[Release] = []
        self.targets: list[Target] = []

    @property
    def count(self) -> int:
        """Of the requests that it has turned down."""
        return len(self._sources) + len(self.targets)

    def source(self, release: Release) -> bool:
        """Keep a registry's source back."""
        self._sources.append(release)
        return True

    def connection(self, target: Target, client: Client) -> bool:
        """Whether to refuse it, since it may bring a source to a manager that would build it."""
        is_unknown = self._hosts.is_unknown(target) and not is_trusted(self._config, target.host)
        op = call_behind(client) if is_unknown else None
        if not (op and INSTALLERS[op.grammar].may_build(op)):
            return False
        self.targets.append(target)
        return True

    def findings(self) -> Iterator[Finding]:
        """One for each thing that the inner ring has not got since."""
        for release in sorted(set(self._sources)):
            if release not in self._traffic.deliveries and release not in self._traffic.refused:
                reason = "a script would have built it from source, outside the inner ring"
                yield Finding("sandbox", *release[1:], reason)
        for host in sorted({each.host for each in self.targets} - {*self._hosts.all}):
            reason = f"a script could have built what comes from {host}, outside the inner ring"
            yield Finding("sandbox", reason=reason)


class NestedPython:
    """`folder` takes our programs. `may_start` is the gate, which ends an errand that may not."""

    def __init__(
        self,
        folder: str,
        outer: Relay,
        inner: InnerRing,
        kept_back: KeptBack,
        may_start: Callable[[Errand], bool],
    ) -> None:
        self._folder, self._outer, self._inner = folder, outer, inner
        self._kept_back, self._may_start = kept_back, may_start

    def offer(self, shims: OwnShims, machine: Machine) -> dict[str, str]:
        """Write the programs. Gives the variables that lead a script's pip to us."""
        attempt = '_count=$1; shift; "$@" && exit; set -- $? "$_count" "$@"\n'
        offer(f"{self._folder}/try", self._outer, self._after_failure, start=attempt)
        if machine.which("uv"):
            shims.add("uv", self._before)
        if sys.platform != "linux":
            return {}
        start = f'{pip_hook.START}set -- "$_program" "$@"\n'
        return {"PIP_PYTHON": offer(f"{self._folder}/pip", self._outer, self._before, start=start)}

    def _before(self, errand: Errand) -> None:
        """It begins in the inner ring if its files name a source, as it would by itself."""
        nested = self._movable_install(errand)
        if not nested:
            return errand.become(errand.argv, errand.env)
        options = nested.manager.additions(*nested.call, Setup()).args
        errand.argv[:] = nested.with_options(errand.argv, options)
        if nested.may_get_an_unseen_source():
            self._move_inwards(errand, nested)
        else:
            start = f"{self._folder}/try", str(self._kept_back.count)
            errand.become([*start, *errand.argv], errand.env)

    def _after_failure(self, errand: Errand) -> None:
        """If something was kept from it, it is run again."""
        exit_code, count_before, *errand.argv = errand.argv
        if str(self._kept_back.count) != count_before and (nested := self._movable_install(errand)):
            return self._move_inwards(errand, nested)
        errand.end(int(exit_code))

    def _move_inwards(self, errand: Errand, nested: Install) -> None:
        """The program of `uv run` is the script's own, and stays in the outer ring."""
        if not self._may_start(errand):
            return
        phases = nested.manager.phases(*nested.call, {})
        argv = phases.fetch if phases else errand.argv
        exit_code, failure = self._inner.run_manager(errand, nested, argv, self._kept_back.targets)
        if phases and not exit_code:
            return errand.become(errand.argv, errand.env)
        errand.end(exit_code, failure)

    def _movable_install(self, errand: Errand) -> Install | None:
        """None if it needs what only the outer ring has: input, ssh, or a new lock file."""
        op = recognise(errand.argv)
        if not (op and op.title in _MOVABLE and os.path.isdir(errand.cwd)):
            return None
        nested = self._inner.install_for(errand, op)
        manager, call = nested.manager, nested.call
        needs_more = (
            any(map(_IS_INPUT, op.argv))
            or any(each.name == "SSH_AUTH_SOCK" for each in only(Variable, nested.facts))
            or not all(map(os.path.exists, nested.places.project_files))
        )
        is_split = op.kind is Kind.IMPLICIT and manager.phases(*call, {})
        return nested if (op.kind is Kind.INSTALL or is_split) and not needs_more else None
