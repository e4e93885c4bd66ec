"""Folders that have to exist before a sandbox starts, and that go again if they stay empty."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from .rules import parents


@contextmanager
def made(missing: Callable[[], list[str]], notebook: str) -> Iterator[None]:
    """Make the `missing` folders. The last sandbox to end removes all that `notebook` lists."""
    with ExitStack() as cleanup:
        notes = -1
        with suppress(OSError):  # then the folders stay
            os.makedirs(os.path.dirname(notebook), mode=0o700, exist_ok=True)
            notes = os.open(notebook, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            cleanup.callback(os.close, notes)
            cleanup.callback(_remove_if_last, notes)
            fcntl.flock(notes, fcntl.LOCK_SH)
        for path in missing():
            for folder in reversed([path, *parents(path)]):
                with suppress(OSError):
                    os.mkdir(folder, 0o700 if folder.endswith("/.ssh") else 0o777)
                    os.write(notes, os.fsencode(folder) + b"\0")
        yield


def _remove_if_last(notes: int) -> None:
    with suppress(OSError):
        fcntl.flock(notes, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for folder in sorted(
            os.pread(notes, os.fstat(notes).st_size, 0).split(b"\0"), reverse=True
        ):
            with suppress(OSError):
                os.rmdir(folder)
        os.ftruncate(notes, 0)
