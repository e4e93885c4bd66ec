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

_MANAGERS = tuple(name for name, owner in BY_PROGRAM.items() if owner.is_covered_manager)

# How a shim finds the program that it stands for. It searches the part of PATH behind its own
# folder at each call, since a task may have made a virtual environment there by then.
#
# A version manager such as pyenv may search PATH too, and so start the shim again. The shim knows
# that call by a checksum of its directory and arguments. It then takes its folder off PATH, so that
# the next search gets further. By then the folder can be there twice.
_FIND_PROGRAM = """\
shim_call="$shim_name $# $(printf '%s ' "$PWD" "$@" | command -p cksum)"
case $PATH in *"$shim_folder:"*)
  shim_found=$(PATH=${PATH##*"$shim_folder:"}; command -v "$shim_name") && shim_program=$shim_found
  if [ "$FIREWALLED_CALL" = "$shim_call" ]; then
    until [ "$PATH" = "${PATH#*"$shim_folder:"}" ]; do
      PATH=${PATH%%"$shim_folder:"*}${PATH#*"$shim_folder:"}
    done
    exec "$shim_program" "$@"
  fi
esac
export FIREWALLED_CALL="$shim_call"\
"""
_PROGRAM_AND_ARGUMENTS = '"$shim_program" "$@"'


def harmless_sfw(env: Mapping[str, str], scratch: str) -> dict[str, str]:
    """Make `sfw COMMAND` in a script just run COMMAND, since the script is behind sfw already."""
    folder = f"{scratch}/bin"
    _write(folder, "sfw", 'while [ "${1#-}" != "$1" ]; do shift; done\nexec "$@"')
    return _first_on_path(env, folder)


def routing(env: Mapping[str, str], folder: str, prefix: Sequence[str]) -> dict[str, str]:
    """For a program outside the firewall: each manager that it starts by name is routed."""
    for name, path in _found(_managers_on_path(env), env).items():
        _write_shim(folder, name, path, f"exec {shlex.join(prefix)} -- {_PROGRAM_AND_ARGUMENTS}")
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
    through_us = f"exec {shlex.join([*prefix, FROM_INSIDE, scratch])} -- {_PROGRAM_AND_ARGUMENTS}"
    managers = _managers_on_path(own)
    for name, path in _found((*managers, *uncovered), own).items():
        pattern = "*publish*" if name in managers else "*"
        choice = f'case "$*" in {pattern}) {through_us};; esac'
        script = f"{restore}\n{choice}\nexec {_PROGRAM_AND_ARGUMENTS}"
        _write_shim(f"{scratch}/bin", name, path, script)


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


def _write_shim(folder: str, name: str, path: str, script: str) -> None:
    """Write `script` behind the search for the program. If the search fails, `path` is taken."""
    given = {"shim_folder": folder, "shim_name": name, "shim_program": path}
    assignments = [f"{variable}={shlex.quote(value)}" for variable, value in given.items()]
    _write(folder, name, "\n".join([*assignments, _FIND_PROGRAM, script]))


def _write(folder: str, name: str, script: str) -> None:
    os.makedirs(folder, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    with open(os.open(f"{folder}/{name}", flags, 0o700), "wb") as file:
        file.write(os.fsencode(f"#!/bin/sh\n{script}\n"))


def _first_on_path(env: Mapping[str, str], folder: str) -> dict[str, str]:
    return {**env, "PATH": folder + os.pathsep + env.get("PATH", os.defpath)}
