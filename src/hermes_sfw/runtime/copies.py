"""Turns copies into hard links, and back. Every path keeps its content."""

from __future__ import annotations

import filecmp
import hashlib
import os
import shutil
import stat
from collections.abc import Container, Iterable
from contextlib import suppress


def share(folder: str, pool: str) -> None:
    """Link each file below `folder` to its like in `pool`, or add it there."""
    os.makedirs(pool, mode=0o700, exist_ok=True)
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # it then stays a copy
                _share_file(f"{parent}/{name}", pool)


def _share_file(path: str, pool: str) -> None:
    status = os.lstat(path)
    if not (stat.S_ISREG(status.st_mode) and status.st_size):
        return
    with open(path, "rb") as file:
        like = f"{pool}/{hashlib.file_digest(file, 'sha256').hexdigest()}-{status.st_mode:o}"
    if not os.path.exists(like):
        os.link(path, like)
    # A project that links to the pool's file may have changed it since.
    elif not os.path.samefile(path, like) and filecmp.cmp(path, like, shallow=False):
        draft = f"{pool}/draft-{os.urandom(4).hex()}"
        os.link(like, draft)
        os.replace(draft, path)


def unshare(folders: Iterable[str], ours: Container[int] = ()) -> None:
    """Make a copy of its own of each file below `folders` that is also somewhere else.

    `ours` has the inodes to which we hold one more link ourselves.
    """
    for folder in filter(os.path.isdir, map(os.path.realpath, folders)):
        for _, _, names, parent in os.fwalk(folder):
            before = os.stat(parent)
            for name in names:
                with suppress(FileNotFoundError):
                    status = os.lstat(name, dir_fd=parent)
                    if (
                        stat.S_ISREG(status.st_mode)
                        and status.st_nlink - (status.st_ino in ours) > 1
                    ):
                        _copy_in_place(parent, name, status)
            if os.stat(parent).st_mtime_ns != before.st_mtime_ns:  # its package would pass for new
                with suppress(OSError):
                    os.utime(parent, ns=(before.st_atime_ns, before.st_mtime_ns))


def _copy_in_place(folder: int, name: str, status: os.stat_result) -> None:
    """A script may be at work there, so no link that it makes meanwhile is followed."""

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)

    draft = f".copy-{os.urandom(4).hex()}"
    with open(name, "rb", opener=opener) as source, open(draft, "xb", opener=opener) as copy:
        try:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.chmod(copy.fileno(), stat.S_IMODE(status.st_mode))
            os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.remove(draft, dir_fd=folder)
            raise
