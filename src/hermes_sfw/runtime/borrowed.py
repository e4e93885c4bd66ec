"""Changes to a command's variables that carry their own undoing, in one more variable.

A command further in, such as `npm publish` in a routed task, can then get the user's own back.
"""

from __future__ import annotations

import json
from collections.abc import Mapping

from ..managers import files

NOTE = "FIREWALL_CHANGES"


def with_note(own: Mapping[str, str], changed: Mapping[str, str]) -> dict[str, str]:
    """`changed`, with a note of how it differs from the user's `own` variables."""
    names = sorted(name for name in {*own, *changed} if own.get(name) != changed.get(name))
    note = {name: [changed.get(name), own.get(name)] for name in names}
    return {**changed, NOTE: json.dumps(note)}


def given_back(env: Mapping[str, str]) -> dict[str, str]:
    """`env` without the changes that its note lists. What has been changed since then stays."""
    restored = {name: value for name, value in env.items() if name != NOTE}
    for name, pair in files.json_table(env.get(NOTE, "")).items():
        match pair:
            case [str(ours), str(own)] if name == "PATH":  # others may have added to it since
                added = set(ours.split(":")) - set(own.split(":"))
                folders = env.get(name, own).split(":")
                restored[name] = ":".join(each for each in folders if each not in added)
            case [ours, str(own)] if env.get(name) == ours:
                restored[name] = own
            case [ours, None] if env.get(name) == ours:
                restored.pop(name, None)
    return restored
