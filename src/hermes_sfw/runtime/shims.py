"""Small scripts at the front of PATH, through which a program's calls of a manager reach us."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence

from ..ecosystems import BY_PROGRAM, files
from ..ecosystems.launch import plain_name

INSIDE_SCRIPT = "FIREWALLED_SCRIPT"  # set for all that runs behind the firewall as a whole
FROM_INSIDE = "--inside"  # tells `exec` that a shim calls it, and the folder of that run

_MANAGERS = tuple(name for name, owner in BY_PROGRAM.items() if owner.example)


def harmless_sfw(env: Mapping[str, str], scratch: str) -> dict[str, str]:
    """Make `sfw COMMAND` in a script just run COMMAND, since the script is behind sfw already."""
    folder = f"{scratch}/bin"
    _write(folder, "sfw", 'while [ "${1#-}" != "$1" ]; do shift; done\nexec "$@"')
    return _first_on_path(env, folder)


def routing(env: Mapping[str, str], folder: str, prefix: Sequence[str]) -> dict[str, str]:
    """For a program outside the firewall: each manager that it starts by name is routed."""
    for name, path in _found(_managers_on_path(env), env).items():
        _write(folder, name, f'exec {shlex.join([*prefix, "--", path])} "$@"')
    return _first_on_path(env, folder)


def inside_task(
    own: Mapping[str, str],
    env: Mapping[str, str],
    scratch: str,
    uncovered: Iterable[str],
    prefix: Sequence[str],
) -> None:
    """For a task behind the firewall, after `harmless_sfw`.

    `exec` gets to see a publish, and each call of an `uncovered` program. A manager also gets our
    variables back if the task dropped them, as tox and turbo do. `own` holds the user's.
    """
    ours = (f"{n}={v}" for n, v in env.items() if own.get(n) != v and n.isidentifier())
    exports = shlex.join(pair for pair in ours if not pair.startswith("PATH="))
    restore = f'[ -n "${INSIDE_SCRIPT}" ] || export {exports}'
    managers = _managers_on_path(own)
    for name, path in _found((*managers, *uncovered), own).items():
        pattern = "*publish*" if name in managers else "*"
        through_us = shlex.join([*prefix, FROM_INSIDE, scratch, "--", path])
        choice = f'case "$*" in {pattern}) exec {through_us} "$@";; esac'
        _write(f"{scratch}/bin", name, f'{restore}\n{choice}\nexec {shlex.quote(path)} "$@"')


def add_note(scratch: str, note: str) -> None:
    """Tell the run that a task is in of something that its firewall did not cover."""
    with open(f"{scratch}/notes", "a", encoding="utf-8", errors="replace") as file:
        file.write(f"{note}\n")


def notes(scratch: str) -> list[str]:
    """What `add_note` was told."""
    return files.text(f"{scratch}/notes").splitlines()


def _managers_on_path(env: Mapping[str, str]) -> set[str]:
    """Every name under which a manager can be started, such as `pip` and `pip3.12`."""
    names = (name for folder in os.get_exec_path(env) for name in files.names(folder or "."))
    return {name for name in names if name.startswith(_MANAGERS) and plain_name(name) in _MANAGERS}


def _found(names: Iterable[str], env: Mapping[str, str]) -> dict[str, str]:
    paths = {name: shutil.which(name, path=env.get("PATH")) for name in names}
    return {name: os.path.abspath(path) for name, path in paths.items() if path}


def _write(folder: str, name: str, script: str) -> None:
    os.makedirs(folder, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    with open(os.open(f"{folder}/{name}", flags, 0o700), "wb") as file:
        file.write(os.fsencode(f"#!/bin/sh\n{script}\n"))


def _first_on_path(env: Mapping[str, str], folder: str) -> dict[str, str]:
    return {**env, "PATH": folder + os.pathsep + env.get("PATH", os.defpath)}
