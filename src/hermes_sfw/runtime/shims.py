"""Small scripts at the front of PATH, through which a program's calls of a manager reach us."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence

from ..ecosystems import BY_PROGRAM, files

INSIDE_SCRIPT = "FIREWALLED_SCRIPT"  # set for all that runs behind the firewall as a whole
FROM_INSIDE = "--inside"  # tells `exec` that a shim calls it, and the folder of that run

_MANAGERS = [name for name, owner in BY_PROGRAM.items() if owner.is_covered_manager]
_START = '"$shim_program" "$@"'
_VERSIONS_FOLDER = "shims"  # pyenv, nodenv, asdf and mise all give their folder on PATH this name
# A version manager that falls back to the system's program searches PATH, finds our shim, and would
# loop. So a second call from the same directory takes the next program on PATH after our shim.
# PATH is read at that call: in a script that mise started, it holds the version that mise chose.
_PAST_A_VERSION_MANAGER = """\
next_on_path() (
  IFS=: found=
  set -f
  for folder in $PATH; do
    case /${{folder%/}} in */{versions_folder}) continue;; esac
    if [ "$folder/{name}" -ef "$0" ]; then
      found=
    elif [ -z "$found" ] && [ -f "$folder/{name}" ] && [ -x "$folder/{name}" ]; then
      found=$folder/{name}
    fi
  done
  printf %s "$found"
)
if [ "${{FIREWALLED_CALL-}}" = {name}:"$PWD" ]; then
  shim_program=$(next_on_path)
  [ -n "$shim_program" ] || {{ echo {name}: command not found >&2; exit 127; }}
fi
export FIREWALLED_CALL={name}:"$PWD"
"""


def harmless_sfw(env: Mapping[str, str], scratch: str) -> dict[str, str]:
    """Make `sfw COMMAND` in a script just run COMMAND, since the script is behind sfw already."""
    folder = f"{scratch}/bin"
    _write(folder, "sfw", 'while [ "${1#-}" != "$1" ]; do shift; done\nexec "$@"')
    return _first_on_path(env, folder)


def routing(env: Mapping[str, str], folder: str, prefix: Sequence[str]) -> dict[str, str]:
    """For a program outside the firewall: each manager that it starts by name is routed."""
    for name in _MANAGERS:
        _write_shim(folder, name, env, f"exec {shlex.join(prefix)} -- {_START}")
    return _first_on_path(env, folder)


def inside_task(
    own: Mapping[str, str],
    env: Mapping[str, str],
    scratch: str,
    uncovered: Iterable[str],
    prefix: Sequence[str],
) -> None:
    """For a task behind the firewall, after `harmless_sfw`.

    `exec` gets to see a publish, and each call of an `uncovered` program. A manager with a shim
    also gets our variables back if the task dropped them, as tox and turbo do. `own` holds the
    user's variables.
    """
    ours = (f"{n}={v}" for n, v in env.items() if own.get(n) != v and n.isidentifier())
    exports = shlex.join(pair for pair in ours if not pair.startswith("PATH="))
    restore = f'[ -n "${{{INSIDE_SCRIPT}-}}" ] || export {exports}'
    through_us = f"exec {shlex.join([*prefix, FROM_INSIDE, scratch])} -- {_START}"
    # A shim for pip would hide the pip of a virtual environment that the task makes.
    managers = [name for name in _MANAGERS if not BY_PROGRAM[name].is_in_each_environment]
    for name in (*managers, *uncovered):
        pattern = "*publish*" if name in managers else "*"
        choice = f'case "$*" in {pattern}) {through_us};; esac'
        _write_shim(f"{scratch}/bin", name, own, f"{restore}\n{choice}\nexec {_START}")


def add_note(scratch: str, note: str) -> None:
    """Tell the run that a task is in of something that its firewall did not cover."""
    with open(f"{scratch}/notes", "a", encoding="utf-8", errors="replace") as file:
        file.write(f"{note}\n")


def notes(scratch: str) -> list[str]:
    """What `add_note` was told."""
    return files.text(f"{scratch}/notes").splitlines()


def _write_shim(folder: str, name: str, env: Mapping[str, str], script: str) -> None:
    """If `env` has this program, write a shim that sets `$shim_program` and runs `script`."""
    path = shutil.which(name, path=env.get("PATH"))
    if not path:
        return
    path = os.path.abspath(path)
    opening = f"shim_program={shlex.quote(path)}\n"
    if os.path.basename(os.path.dirname(path)) == _VERSIONS_FOLDER:
        opening += _PAST_A_VERSION_MANAGER.format(name=name, versions_folder=_VERSIONS_FOLDER)
    _write(folder, name, opening + script)


def _write(folder: str, name: str, script: str) -> None:
    os.makedirs(folder, exist_ok=True)
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    with open(os.open(f"{folder}/{name}", flags, 0o700), "wb") as file:
        file.write(os.fsencode(f"#!/bin/sh\n{script}\n"))


def _first_on_path(env: Mapping[str, str], folder: str) -> dict[str, str]:
    return {**env, "PATH": folder + os.pathsep + env.get("PATH", os.defpath)}
