"""A runner that cannot fetch without starting its program, such as `bunx`.

The program is the user's choice, so it keeps its secrets and has no sandbox, as a task does. Each
archive waits for sfw's answer, since its code may run at once.
"""

from __future__ import annotations

from ..firewall.gateway import Terms
from ..result import SFWResult
from ..runtime.process import Ending
from . import recording
from .download import Download
from .install import Install
from .observer import Observer
from .relays import Relays


def behind_sfw(install: Install, sfw: str) -> SFWResult:
    """Run the whole command behind the firewall. Raises Refusal."""
    download = Download.with_its_program(install, sfw)

    def start(relays: Relays) -> Ending:
        argv = [install.machine.which(download.argv[0]), *download.argv[1:]]  # and not its shim
        with relays.outer(Terms()) as relay:
            env = relays.variables(download.env, relay, sees_loopback=False)  # its own servers
            with install.request.caller.enclose(argv, env) as with_shims:
                return download.wait_for(argv, with_shims, handles_signals=True)

    with recording.in_progress(install):
        with download:
            observer = Observer(install, grammar=None)
            download.run(observer, start)
            observer.conclude(download.evidence)
        return recording.conclude(install, download.evidence)
