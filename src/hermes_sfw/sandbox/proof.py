"""Tries the sandbox on a made-up key, for `doctor` and before it is first used on macOS."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from ..firewall.relay import Relay, Way
from ..managers import files
from ..profile import Profile
from ..runtime import process
from ..runtime.temporary import Folder
from .box import Box
from .policy import Needs, Policy
from .ssh import Ssh, refuse_all

_KEY = "a made-up key"
_SCRIPT = 'cat "$HOME/.ssh/id_made_up"; echo changed >>"$HOME/.profile"; echo ok >made && cat made'


class Proof(NamedTuple):
    """What the trial showed."""

    layers: list[str]
    fault: str  # empty if the key stayed hidden, the start-up file unchanged, and the project open


def prove(strict: bool) -> Proof:
    """Run a script in a throwaway home, as an install script would be run."""
    with Folder.make("proof") as root, Relay(("", 0), lambda _: Way.REFUSED) as relay:
        home, project = f"{root}/home", f"{root}/home/project"
        for folder in (project, f"{home}/.ssh", f"{root}/scratch"):
            os.makedirs(folder)
        for name, text in {".ssh/id_made_up": _KEY, ".profile": ""}.items():
            with open(f"{home}/{name}", "w") as file:
                file.write(text)
        env = {"HOME": home, "PATH": os.defpath}
        policy = Policy(strict, [home], f"{home}/.hermes", env, Needs([project]))
        with Box(policy, f"{root}/scratch", f"{root}/made", with_decoys=True) as box:
            ssh = Ssh(env, refuse_all)
            argv, variables = box.command(["/bin/sh", "-c", _SCRIPT], env, relay, ssh, {})
            answer = process.ask(argv, project, variables, process.Supervision(30))
        was_noticed = box.decoys.opened or box.decoys.wanted_by_manager
        faults = {
            box.failure: box.failure,
            "a script read the made-up key": _KEY in answer.stdout,
            "a script changed a start-up file": files.text(f"{home}/.profile"),
            f"a script could not work: {answer.stderr[-200:]}": not answer.stdout.endswith("ok\n"),
            "a decoy was opened unnoticed": "decoys" in box.layers and not was_noticed,
        }
    return Proof(box.layers, next((fault for fault, holds in faults.items() if holds), ""))


def why_it_is_off(profile: Profile, strict: bool) -> str:
    """Empty if the sandbox can be used. On macOS it must first pass, once for each release."""
    if sys.platform != "darwin":
        return "" if sys.platform == "linux" else "there is none for this system"
    passed = profile.state(f"sandbox-passed-{os.uname().release}-{'strict' if strict else 'auto'}")
    if os.path.exists(passed):
        return ""
    if fault := prove(strict).fault:
        return f"its self-test failed: {fault}"
    with suppress(OSError):
        os.makedirs(profile.state(), mode=0o700, exist_ok=True)
        os.close(os.open(passed, os.O_CREAT, 0o600))
    return ""
