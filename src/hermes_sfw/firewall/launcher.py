"""Keeps sfw running, so that a command of our own starting can use its proxy.

sfw wants a command to run. It gets the launcher: a small script, named like the manager, which
hands over the variables that sfw has set and then waits. The manager itself is our own child, so
its output, signals and exit code never mix with sfw's.
"""

from __future__ import annotations

import os
import shlex
import threading
from collections.abc import Mapping, Sequence
from typing import Self

from ..managers import BY_PROGRAM
from ..runtime import process
from ..runtime.process import Ending, Sink, Supervision

# The pipe is opened for writing too at first, or opening it would block if we had died. After
# that we are its only writer, so the script ends when we do.
_SCRIPT = """#!/bin/sh
exec 3<>{folder}/release 4<{folder}/release 3>&- || exit 1
/usr/bin/env >{folder}/variables && : >{folder}/ready || exit 1
read -r code <&4
exit "${{code:-1}}"
"""
_SET_BY_SHELLS = ("PATH", "PWD", "OLDPWD", "SHLVL", "_")
_TICK = 0.004  # seconds between looks for the variables


class Launcher:
    """One start of sfw, which is told that it runs `argv`. Its own output goes to `sink`.

    `folder` is an empty, private folder in which programs can run.
    """

    def __init__(
        self, sfw: str, argv: Sequence[str], env: Mapping[str, str], folder: str, sink: Sink
    ) -> None:
        self._folder, self._sink = folder, sink
        # The script lists variables line by line.
        self._env = {name: value for name, value in env.items() if "\n" not in value}
        self._env["TMPDIR"] = folder  # so that what a killed sfw leaves goes with our own folder
        self._argv = [sfw, self._write_script(argv[0]), *argv[1:]]
        self._give_up = threading.Event()
        self._ending: Ending | Exception | None = None

    def _write_script(self, program: str) -> str:
        """Returns the word by which sfw finds the script."""
        name = os.path.basename(program)
        os.mkdir(f"{self._folder}/bin")
        path = f"{self._folder}/bin/{name}"
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700), "w") as file:
            file.write(_SCRIPT.format(folder=shlex.quote(self._folder)))
        if name not in BY_PROGRAM or os.pathsep in self._folder:  # sfw itself may need `node`
            return path
        self._env["PATH"] = f"{self._folder}/bin{os.pathsep}{self._env.get('PATH', os.defpath)}"
        return name

    def start(self, cwd: str) -> Self:
        """Start sfw. Use the result in a `with` block, which ends it."""
        os.mkfifo(f"{self._folder}/release", 0o600)
        self._release = os.open(f"{self._folder}/release", os.O_RDWR)
        self._thread = threading.Thread(target=self._run, args=(cwd,), daemon=True)
        self._thread.start()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._release)
        self._give_up.set()
        self._thread.join()

    def _run(self, cwd: str) -> None:
        try:
            how = Supervision(stop=self._give_up.is_set)
            self._ending = process.run(self._argv, cwd, self._env, [self._sink], how)
        except Exception as error:
            self._ending = error

    def variables(self, how: Supervision) -> dict[str, str] | Ending:
        """The variables that sfw sets for its command, or how it ended without starting one.

        Raises OSError or ValueError if sfw itself cannot be started.
        """
        while not os.path.exists(f"{self._folder}/ready"):
            if ending := self._wait(_TICK, how):
                return ending
        with open(f"{self._folder}/variables", "rb") as file:
            pairs = [line.partition("=") for line in os.fsdecode(file.read()).split("\n")]
        return {
            name: value
            for name, found, value in pairs
            if found and self._env.get(name) != value and name not in _SET_BY_SHELLS
        }

    def finish(self, exit_code: int, how: Supervision) -> Ending:
        """Tell sfw how its command ended, and wait for it to report and exit."""
        os.write(self._release, b"%d\n" % (exit_code if exit_code >= 0 else 128 - exit_code))
        while not (ending := self._wait(0.05, how)):
            pass
        return ending

    def _wait(self, seconds: float, how: Supervision) -> Ending | None:
        """How sfw ended, if it has, or if `how` says that it has to."""
        self._thread.join(seconds)
        reason = how.reason_to_stop() if self._thread.is_alive() else ""
        if reason:
            self._give_up.set()
            self._thread.join()
        if self._thread.is_alive():
            return None
        if isinstance(self._ending, Exception):
            raise self._ending
        assert self._ending
        return self._ending._replace(interruption=reason)
