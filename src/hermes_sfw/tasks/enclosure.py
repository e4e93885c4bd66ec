"""The folder by which a shim finds the task that it runs in, and that task's ticket."""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ..managers import files
from ..runtime import borrowed
from ..runtime.temporary import Folder
from . import ENTRY, shims, ticket
from .ticket import Ticket


class Outer(NamedTuple):
    """The task around a command, as that command finds it."""

    folder: str
    ticket: Ticket
    note: str  # of what we changed in the task's variables, which the task may have dropped
    has_a_net: bool

    @classmethod
    def find(cls, folder: str) -> Outer | None:
        """The task with this folder, if it is still there. Raises Refusal."""
        facts = files.json_table(files.text(f"{folder}/facts")) if folder else {}
        return cls(folder, ticket.read(f"{folder}/ticket"), **facts) if facts else None


class Enclosure:
    """Make it in the process that starts the task, or becomes it."""

    def __init__(self, given: Ticket) -> None:
        self.folder, self._ticket = _lasting_folder(given), given
        self._link = given.profile.state("tasks", str(os.getpid()))

    def around(
        self,
        own: Mapping[str, str],
        changed: Mapping[str, str],
        has_a_net: bool = False,
        hooks_node: bool = True,
    ) -> dict[str, str]:
        """`changed`, with the shims, and with a note of how it differs from the user's `own`."""
        path, env = self.folder.path, dict(changed)
        with suppress(OSError):  # the net, or the door, then gets every call
            env.update(shims.variables(changed, self._ticket.profile, hooks_node))
            self._publish()
        env = borrowed.with_note(own, {**env, shims.TASK: path})
        ticket.write(f"{path}/ticket", self._ticket._replace(typed=(), is_task=False))
        start = [os.path.realpath(sys.executable), "-I", "-S", ENTRY, "exec", "--task", path, "--"]
        texts = {
            "facts": json.dumps({"note": env[borrowed.NOTE], "has_a_net": has_a_net}),
            "start": f'exec {shlex.join(start)} "$_program" "$@"\n',
        }
        for name, text in texts.items():
            with open(f"{path}/{name}", "wb") as file:
                file.write(os.fsencode(text))
        return env

    def remove(self) -> None:
        """From now on, its shims are the real programs."""
        with suppress(OSError):
            if os.readlink(self._link) == self.folder.path:
                os.remove(self._link)
        self.folder.remove()

    def _publish(self) -> None:
        links = os.path.dirname(self._link)
        os.makedirs(links, mode=0o700, exist_ok=True)
        for link in files.children(links):
            if link == self._link or not os.path.exists(link):
                with suppress(FileNotFoundError):
                    os.remove(link)
        os.symlink(self.folder.path, self._link)


def _lasting_folder(given: Ticket) -> Folder:
    """A task may empty the temporary folder, as many set-up scripts do."""
    with suppress(OSError):
        os.makedirs(parent := given.profile.state("tmp"), mode=0o700, exist_ok=True)
        return Folder.make("task", parent)
    return Folder.make("task")


@contextmanager
def enclosed(
    given: Ticket, own: Mapping[str, str], argv: Sequence[str], changed: Mapping[str, str]
) -> Iterator[dict[str, str]]:
    """The variables for a program that runs inside the block. Its net is a relay of its own."""
    enclosure = Enclosure(given)
    try:
        yield shims.as_handled(argv, argv[0], enclosure.around(own, changed, has_a_net=True))
    finally:
        enclosure.remove()
