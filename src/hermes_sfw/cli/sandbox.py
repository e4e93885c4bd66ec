"""`doctor`'s check of the sandbox."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from .console import Console
from .diagnosis import Diagnosis

_KERNEL = "It takes Linux 5.19 or later with Landlock on, or user namespaces."


def sandbox_checks(console: Console) -> Iterator[Diagnosis]:
    """Have a contained script go for a made-up key."""
    from ..install.containment import WITHOUT
    from ..sandbox.proof import prove

    config = console.config
    strict = config.sandbox == "strict"
    if config.sandbox == "off" or not config.relay:
        detail = "there is none, so install scripts can read your keys"
        yield Diagnosis(
            "sandbox",
            "FAIL" if strict else "WARN",
            detail,
            "Set `sandbox: auto` and `relay: true`.",
        )
        return
    layers, fault = prove(strict)
    missing = [name for name in WITHOUT if name not in layers]
    held = f"{config.sandbox}; these layers held: {', '.join(layers) or 'none'}"
    if fault:
        is_broken = strict or "files" in layers and sys.platform == "linux"
        fault += "" if is_broken else ", so dependencies' install scripts are held back"
        yield Diagnosis("sandbox", "FAIL" if is_broken else "WARN", f"{fault} ({held})", _KERNEL)
    elif missing:
        lacks = "; ".join(f"without {name}, {WITHOUT[name]}" for name in missing)
        yield Diagnosis(
            "sandbox", "WARN", f"a made-up key stayed hidden ({held}); {lacks}", _KERNEL
        )
    else:
        yield Diagnosis("sandbox", "PASS", f"a made-up key stayed hidden ({held})")
