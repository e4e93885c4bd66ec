"""The same policy as a profile for macOS's `sandbox-exec`. It has never been run on macOS."""

from __future__ import annotations

import json

from .policy import Policy
from .rules import Level, parents

PROGRAM = "/usr/bin/sandbox-exec"
_START = """(version 1)
(allow default)
(deny process-info* signal)
(allow process-info* signal (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))
(deny appleevent-send job-creation lsopen)"""


def profile(policy: Policy, relay_port: int, ssh_socket: str) -> str:
    """A later line outranks an earlier one, so the rules go from the outermost path inwards."""
    rules = sorted({**policy.rules, **policy.by_mount}.items())
    lines = [_START]
    for path, level in rules:
        place = f"(subpath {_text(path)})"
        lines.append(f"({'allow' if level >= Level.READ else 'deny'} file-read-data {place})")
        lines.append(f"({'allow' if level is Level.WRITE else 'deny'} file-write* {place})")
        if level is Level.NONE:
            lines.append(f"(deny network-outbound (remote unix-socket {place}))")
    # A protected path must not be moved out from under its rule.
    above = {folder for path, level in rules if level < Level.WRITE for folder in parents(path)}
    lines += [f"(deny file-write-unlink (literal {_text(folder)}))" for folder in sorted(above)]
    if policy.strict:
        lines.append("(deny network-outbound)")
        lines.append(f'(allow network-outbound (remote tcp "localhost:{relay_port}"))')
    lines.append(f"(allow network-outbound (remote unix-socket (literal {_text(ssh_socket)})))")
    return "\n".join(lines) + "\n"


def _text(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
