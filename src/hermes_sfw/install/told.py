"""Remembers what each conversation has been told, so that a standing note is not repeated."""

from __future__ import annotations

import os
from contextlib import suppress
from hashlib import sha256

from ..managers import files
from ..profile import Profile

_MAX_REMEMBERED = 200


def is_news(profile: Profile, text: str) -> bool:
    """True the first time in a conversation, and always outside one."""
    name = sha256(f"{profile.session} {text}".encode(errors="replace")).hexdigest()[:32]
    folder = profile.state("told")
    if profile.session and os.path.exists(f"{folder}/{name}"):
        return False
    with suppress(OSError):
        files.replace(f"{folder}/{name}", "")
        for old in sorted(files.children(folder), key=os.path.getmtime)[:-_MAX_REMEMBERED]:
            os.remove(old)
    return True
