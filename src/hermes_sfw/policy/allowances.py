"""What the user has said yes to with `/sfw allow`: one empty file each, so no write can tear."""

from __future__ import annotations

import os
from urllib.parse import quote, unquote

from ..managers import files
from ..profile import Profile


class Allowances:
    """The entries of one profile. Each is `NAME` or `NAME@VERSION`, as the user typed it."""

    def __init__(self, profile: Profile) -> None:
        self._folder = profile.state("allowed")

    def _path(self, entry: str) -> str:
        return os.path.join(self._folder, quote(entry, safe="@"))

    def entries(self) -> list[str]:
        """All of them."""
        return sorted(map(unquote, files.names(self._folder)))

    def add(self, entry: str) -> None:
        """Allow it."""
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        os.close(os.open(self._path(entry), os.O_WRONLY | os.O_CREAT, 0o600))

    def remove(self, entry: str) -> None:
        """Take it back."""
        os.remove(self._path(entry))
