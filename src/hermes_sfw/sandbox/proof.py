"""Tries the sandbox on a made-up key, for `doctor` and before its first use without Landlock."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from ..firewall.relay import Relay, nowhere
from ..managers import files
from ..profile import Profile
from ..runtime import process
from ..runtime.temporary import Folder
from . import box as boxes
from . import kernel
from .box import Box
from .homes import Homes
from .rings import Needs, Ring, Who

_KEY = "a made-up key"
_SCRIPT = 'cat "$HOME/.ssh/id_made_up"; echo changed >>"$HOME/.profile"; echo ok >made && cat made'


class Proof(NamedTuple):
    """What the trial showed."""

    layers: list[str]
    fault: str  # empty if the key stayed hidden, the start-up file unchanged, and the project open


def prove(strict: bool) -> Proof:
    """Run a script in a throwaway home, as an install script would be run."""
    with Folder.make("proof") as root, Relay(("", 0), nowhere) as relay:
        home, project = f"{root}/home", f"{root}/home/project"
        for folder in (project, f"{home}/.ssh", f"{root}/scratch"):
            os.makedirs(folder)
        for name, text in {".ssh/id_made_up": _KEY, ".profile": ""}.items():
            with open(f"{home}/{name}", "w") as file:
                file.write(text)
        env = {"HOME": home, "PATH": os.defpath}
        homes = Homes([home], f"{home}/.hermes", env)
        ring = Ring(Who.DEPENDENCY, homes, Needs(writes=[project]), strict)
        with Box(ring, f"{root}/scratch", f"{root}/made") as box:
            argv, variables = box.command(["/bin/sh", "-c", _SCRIPT], env, relay)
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
    """Empty if files can be confined. Without Landlock that is tried: on macOS, once."""
    if sys.platform not in ("linux", "darwin"):
        return "there is none for this system"
    if sys.platform == "linux":
        if min(kernel.landlock_version(), boxes.NEWEST_LANDLOCK) >= kernel.FILES:
            return ""
        return prove(strict=False).fault  # a container may refuse what its host allows
    passed = profile.state(f"rings-passed-{os.uname().release}-{'strict' if strict else 'auto'}")
    if os.path.exists(passed):
        return ""
    if fault := prove(strict).fault:
        return f"its self-test failed: {fault}"
    with suppress(OSError):
        os.makedirs(profile.state(), mode=0o700, exist_ok=True)
        os.close(os.open(passed, os.O_CREAT, 0o600))
    return ""
