"""The pipeline's entry: the tool, `exec` and the library all come through `submit`."""

from __future__ import annotations

from contextlib import ExitStack

from ..history import running
from ..managers.installer import Phases
from ..managers.model import Invocation
from ..policy import allowlist
from ..result import Refusal, SFWResult
from ..runtime import turns
from . import offline, permit, recording, remote, runner
from .call import call_at
from .containment import Containment
from .download import Download
from .git_watch import GitWatch
from .install import Install
from .launch import Launch
from .observer import Observer
from .request import Request, place_of
from .take_back import take_back_suspects
from .undo import Undo


def submit(request: Request) -> SFWResult | Invocation:
    """Carry out one manager call. Every failure is a result.

    An Invocation is a runner's program, whose downloads are done. The caller starts it.
    """
    place, install = None, None
    with ExitStack() as cleanup:
        try:
            op = request.operation or allowlist.operation(request.command)
            place = place_of(request, allowlist.workdir(request.workdir))
            permit.command(request, op, place)
            cleanup.enter_context(running.at_work(request.profile))
            if request.caller.remote:
                return remote.run(request, op, place)
            install = Install(request, call_at(request, op, place, cleanup), cleanup)
            return _in_phases(install)
        except (Refusal, OSError, ValueError) as error:
            return recording.refuse(request, error, place, install.facts if install else ())


def _in_phases(install: Install) -> SFWResult | Invocation:
    """Most calls are one install. A runner is an install, if it needs one, and then a program."""
    phases = install.plan()
    permitted = permit.downloads(install, phases)
    if phases.run and offline.needs_no_sfw(install, phases, permitted):
        return install.hand_over(phases.run)
    if permitted.refusal:
        raise permitted.refusal
    if phases.fetch:
        result = _install(install, phases, permitted.sfw)
        if not (result.success and phases.run):
            return result
        phases = install.phases()  # its packages may be in another cache by now
    if phases.run and offline.can_start(install, phases):
        return install.hand_over(phases.run)
    return runner.behind_sfw(install, permitted.sfw)


def _install(install: Install, phases: Phases, sfw: str) -> SFWResult:
    """The story of an install that has been permitted."""
    containment = Containment(install)
    download = Download.of_manager(install, phases, sfw)
    folders, evidence = containment.reach.changed_folders(), download.evidence
    with recording.in_progress(install):
        with download, turns.taken(folders, install.profile.state("turns"), download.how) as alone:
            # Note how things stand.
            observer, git = Observer(install, install.op.grammar), GitWatch([install.machine.cwd])
            with Undo(install, observer.inspection.before) as undo:
                # Fetch through the relay, and build only what sfw has answered for.
                with Launch(download, containment, observer, undo) as launch:
                    download.run(observer, launch.run, before_download=undo.keep_packages)
                # Judge what has come, and take a suspect back.
                evidence.findings += git.findings()
                containment.add_to(evidence)
                observer.conclude(evidence)
                take_back_suspects(install, observer, undo, evidence, is_alone=alone())
        # Record it. Only now does the evidence have a signal that came at the very end.
        return recording.conclude(install, evidence)
