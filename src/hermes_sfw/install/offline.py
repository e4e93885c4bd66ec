"""Finds out whether a runner's program can start without the network, and so outside sfw."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from ..firewall.relay import Relay, nowhere
from ..history.ledger import Ledger, Status
from ..managers.installer import Phases
from ..managers.model import Invocation
from ..policy.origins import Origins
from ..result import Refusal
from ..runtime import environment, process
from ..runtime.output import Stream
from ..sandbox.rings import Who
from . import arrivals
from .containment import Containment
from .install import Install
from .permit import Permitted


def needs_no_sfw(install: Install, phases: Phases, permitted: Permitted) -> bool:
    """Whether it has nothing to fetch, and uses nothing to ask about. Raises Refusal."""
    if phases.run_downloads:
        return False
    if phases.fetch and not _any_succeeds(install, phases.probes, permitted.from_cache):
        return False
    return _stored_packages_have_passed(install, can_ask=bool(permitted.sfw))


def can_start(install: Install, phases: Phases) -> bool:
    """After the fetch. It cannot if it installs, or if the index forbids it to keep its pages."""
    if phases.run_downloads:
        return False
    return not phases.rehearsal or _any_succeeds(install, [phases.rehearsal], from_cache=True)


def _any_succeeds(install: Install, probes: Sequence[Invocation], from_cache: bool) -> bool:
    """A probe may build what is cached, so it has no secrets."""
    env = install.as_run.env
    env = environment.without(env, environment.secrets(env, (), install.config.pass_env))
    if not from_cache and (variable := install.manager.cache_variable(*install.call)):
        env = environment.override(env, {variable: f"{install.machine.scratch}/empty"})
    how = process.Supervision(attached=True)

    def succeeds(probe: Invocation) -> bool:
        argv, variables = probe.argv, {**env, **probe.env}
        if install.manager.probe_builds:
            who = Who.DEPENDENCY if install.builds_apart else Who.MANAGER
            code, unread = 127, [Stream(lambda _: None)]
            with Relay(("", 0), nowhere) as relay, suppress(FileNotFoundError):
                code = Containment(install).run(who, argv, variables, relay, unread, how).exit_code
        else:
            code = process.ask(argv, install.machine.cwd, variables, how).exit_code
        if code < 0:
            raise Refusal("a signal stopped the command before it started.", code)
        return code == 0

    return any(map(succeeds, probes))


def _stored_packages_have_passed(install: Install, can_ask: bool) -> bool:
    """cargo builds from its home, for example, which holds crates that sfw has never seen."""
    origins = Origins()
    origins.add(install.manager.registry, install.facts)
    stored = arrivals.identified(arrivals.stored(install))
    for owner, package in stored:
        origins.add(owner.registry, package.facts)
    releases = [each.release for each in stored]
    entries = {}
    with suppress(OSError):  # then nothing has passed, and the download's verdict says why
        entries = Ledger(install.profile).entries(releases) if releases else {}
    statuses = {release: entry.status for release, entry in entries.items()}
    blocked = [release for release, status in statuses.items() if status is Status.BLOCKED]
    if blocked and not can_ask:
        raise Refusal(
            f"{blocked[0]} was blocked as malware, and this would use the copy on this machine."
            " Tell the user, and remove it from the project."
        )
    public = (release for release in releases if release in blocked or not origins.of(release))
    return not can_ask or all(statuses.get(release) is Status.PASSED for release in public)
