"""A ring as a profile for macOS's `sandbox-exec`. It has never been run on macOS."""

from __future__ import annotations

import json

from .rings import Ring
from .rules import Level, parents

PROGRAM = "/usr/bin/sandbox-exec"
_START = """(version 1)
(allow default)
(deny process-info* signal)
(allow process-info* signal (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny appleevent-send job-creation lsopen)"""
# TLS in cargo's git needs these, and so does reading the keychain.
_KEYCHAIN = '(global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc")'


def profile(ring: Ring, relay_port: int) -> str:
    """A later line outranks an earlier one, so the rules go from the outermost path inwards."""
    rules = sorted(ring.rules.items())
    lines = [_START]
    for path, level in rules:
        place = f"(subpath {_text(path)})"
        lines.append(f"({'allow' if level >= Level.READ else 'deny'} file-read-data {place})")
        for action, what in ("file-write*", place), (
            "network-outbound",
            f"(remote unix-socket {place})",
        ):
            lines.append(f"({'allow' if level is Level.WRITE else 'deny'} {action} {what})")
    # Programs list the folders above theirs, and none of those may be moved from under a rule.
    opened = {folder for path, level in rules if level for folder in parents(path)}
    lines += [f"(allow file-read-data (literal {_text(folder)}))" for folder in sorted(opened)]
    above = {folder for path, level in rules if level < Level.WRITE for folder in parents(path)}
    lines += [f"(deny file-write-unlink (literal {_text(folder)}))" for folder in sorted(above)]
    lines.append('(allow file-read-data file-write-data (subpath "/dev/fd"))')
    if ring.has_foreign_code:
        lines.append(f"(deny mach-lookup {_KEYCHAIN})")
    if ring.only_relay:
        lines.append("(deny network-outbound network-inbound)")
        lines.append(f'(allow network-outbound (remote tcp "localhost:{relay_port}"))')
    else:
        lines.append('(allow network-outbound (literal "/private/var/run/mDNSResponder"))')
    return "\n".join(lines) + "\n"


def _text(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
