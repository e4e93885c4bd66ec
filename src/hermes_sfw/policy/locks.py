"""The packages that were blocked as malware: one empty file each, so that no write can tear."""

from __future__ import annotations

import os
import re

from ..profile import Profile


def key(name: str) -> str:
    """One spelling for all ecosystems, since another route may spell the name another way."""
    return re.sub(r"[-_.]+", "-", name.strip().lower())


def name_and_version(text: str) -> tuple[str, str]:
    """The key and the version in what a user types: `left-pad@1.3.0`, `six==1.16.0`."""
    name, *version = re.split(r"(?<=.)(?:@|==)", text.strip(), maxsplit=1)
    return key(name), "".join(version)


class Locks:
    def __init__(self, profile: Profile) -> None:
        self._folder = profile.state("locks")

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, key(name).replace("/", "%")[:250])

    def names(self) -> list[str]:
        try:
            return sorted(name.replace("%", "/") for name in os.listdir(self._folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def add(self, name: str) -> None:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        os.close(os.open(self._path(name), os.O_WRONLY | os.O_CREAT, 0o600))

    def remove(self, name: str) -> bool:
        if key(name) not in self.names():
            return False
        os.remove(self._path(name))
        return True
