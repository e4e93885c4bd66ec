"""Small scripts at the front of PATH, through which a task's calls of a manager reach us.

Builds store the paths of their tools, so a folder of shims is never changed or removed. Outside a
task, each shim is simply the real program.

Those for go, conda, docker and their kin give the `unchecked` note.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ..guard.names import MANAGERS
from ..managers import BY_PROGRAM
from ..managers.launch import launched
from ..managers.node import start_hook
from ..managers.python import pip_hook
from ..managers.uncovered import INSTALLING_WORDS
from ..profile import Profile
from ..runtime.process import SHELL
from ..shell.call import PRIVILEGED
from ..shell.carriers import CARRIERS, CONTAINER_TOOLS

TASK = "FIREWALL_TASK"  # the folder of the task that a program runs in
WAITER = "FIREWALL_WAITER"  # a hook's process, and the manager that has started it and waits
_OF_ONE_CALL = ("FIREWALL_CALL", "FIREWALL_CHOSEN", WAITER, "_PIP_RUNNING_IN_SUBPROCESS")
PIP_HOOK, _NODE_HOOK = ".pip-hook", ".node-hook.cjs"


# A task may drop its variables, so its folder is also linked under the id of its first process.
_TO_THE_TASK = """\
_task=${{{variable}-}} _pid=$$
until [ -f "$_task/start" ] || ! [ "$_pid" -gt 1 ] 2>/dev/null; do
  _task={tasks}/$_pid
  if read -r _pid 2>/dev/null <"/proc/$_pid/stat"; then
    _pid=${{_pid##*) ? }} _pid=${{_pid%% *}}
  else
    _pid=$(($(command -p ps -o ppid= -p "${{_task##*/}}" 2>/dev/null) + 0))
  fi
done
[ -f "$_task/start" ] && . "$_task/start"
"""
# PATH is read at the call, since a version manager may have changed it. Another tool's wrapper
# searches PATH too, and finds us again: the same call then goes straight to the next program.
# The first and the last lines are for `python $(which pip)`: to Python, the rest is one string.
_SHIM = """\
#!{shell}
''':'
_program={program} _depth=${{FIREWALL_DEPTH:-0}} _next= _past=
_call="{name} $PWD $# ${{1-}} ${{2-}} ${{3-}} ${{4-}} ${{5-}} ${{6-}} ${{npm_lifecycle_event-}}"
_earlier=${{FIREWALL_CALL-}}
[ "$_earlier" != "$_call" ] && [ "$_depth" -lt 8 ] || _past=${{FIREWALL_CHOSEN-}}
[ "$_depth" -lt 32 ] || {{ echo "{name}: its wrappers call each other" >&2; exit 127; }}
set -f; IFS=: _is_on_path=
for _folder in $PATH; do
  _file=$_folder/{name}
  case $_file in
    {shims}/*) _next= _is_on_path=1;;
    "$_past") _next=;;
    *) [ -z "$_next" ] && [ -f "$_file" ] && [ -x "$_file" ] && _next=$_file;;
  esac
done
IFS=' '
[ -z "$_is_on_path" ] || _program=${{_next:-${{_past:-$_program}}}}
export FIREWALL_CALL="$_call" FIREWALL_CHOSEN="$_program" FIREWALL_DEPTH=$((_depth + 1))
[ -z "${{FIREWALL_PYTHON-}}" ] || {{ set -- "$_program" "$@"; _program=$FIREWALL_PYTHON; }}
unset FIREWALL_PYTHON
[ "$_earlier" != "$_call" ] || exec "$_program" "$@"
{filter}
{to_the_task}exec "$_program" "$@"
'''
import os, sys
os.execve("/bin/sh", ["sh", *sys.argv], dict(os.environ, FIREWALL_PYTHON=sys.executable))
"""
_FROM_NODE = """\
#!{shell}
_program=$1; shift
export {waiter}="$$ $PPID"
{to_the_task}exec "$_program" "$@"
"""
_PIP_HOOK = """\
#!{shell}
{start}case ${{2-}} in {quick}) exec "$_program" "$@";; esac
export {waiter}="$$ $PPID"
{to_the_task}exec "$_program" "$@"
"""


def without_shims(env: Mapping[str, str], profile: Profile) -> dict[str, str]:
    """`env` without a trace of the shims, which a PATH that was once stored may still have."""
    kept = {name: value for name, value in env.items() if name not in _OF_ONE_CALL}
    if (root := profile.state("shims")) in kept.get("PATH", ""):
        kept["PATH"] = ":".join(f for f in kept["PATH"].split(":") if not f.startswith(root))
    if _NODE_HOOK in kept.get("NODE_OPTIONS", ""):
        ours = rf'--require[ =](?:"[^"]*{_NODE_HOOK}"|\S*{_NODE_HOOK})'
        kept["NODE_OPTIONS"] = re.sub(ours, "", kept["NODE_OPTIONS"]).strip()
    return kept


def as_handled(argv: Sequence[str], path: str, env: Mapping[str, str]) -> dict[str, str]:
    """`env` for the program at `path`, with which a shim or Node's hook lets the same call by."""
    program, head = launched(argv)
    if program not in MANAGERS:
        return dict(env)
    cwd = ""
    with suppress(OSError):  # the directory may be gone
        cwd = os.getcwd()
        cwd = env["PWD"] if os.path.samefile(env.get("PWD", ""), cwd) else cwd
    name = os.path.basename(argv[0]) if head == 1 else program
    words = " ".join([*argv[head:], *[""] * 6][:6])
    call = f"{name} {cwd} {len(argv) - head} {words} {env.get('npm_lifecycle_event', '')}"
    return {**env, "FIREWALL_CALL": call, "FIREWALL_CHOSEN": path}


def variables(env: Mapping[str, str], profile: Profile, hooks_node: bool) -> dict[str, str]:
    """The variables that lead to the shims for the programs that `env` has. Raises OSError."""
    path = env.get("PATH", os.defpath)
    folder = folder_with(dict(_scripts(path, profile)), profile)
    changes = {"PATH": f"{folder}:{path}"}
    if sys.platform == "linux" and "PIP_PYTHON" not in env:  # the hook reads /proc
        changes["PIP_PYTHON"] = f"{folder}/{PIP_HOOK}"
    if hooks_node:
        hook = json.dumps(f"{folder}/{_NODE_HOOK}", ensure_ascii=False)
        changes["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} --require {hook}".lstrip()
    return changes


def _scripts(path: str, profile: Profile) -> Iterator[tuple[str, str]]:
    to_the_task = _TO_THE_TASK.format(variable=TASK, tasks=shlex.quote(profile.state("tasks")))
    root = shlex.quote(profile.state("shims"))
    shared = {"shell": SHELL, "shims": root, "to_the_task": to_the_task, "waiter": WAITER}
    yield PIP_HOOK, _PIP_HOOK.format(
        start=pip_hook.STOP_A_PROGRAM + pip_hook.START, quick=_quick_verbs("pip"), **shared
    )
    yield _NODE_HOOK, start_hook.SCRIPT
    yield ".to-the-task", _FROM_NODE.format(**shared)
    for name, check in _filters():
        found = (f"{folder or '.'}/{name}" for folder in path.split(":"))
        if program := next(filter(_is_a_program, found), ""):
            quoted = shlex.quote(os.path.abspath(program))
            yield name, _SHIM.format(name=name, program=quoted, filter=check, **shared)


def _is_a_program(path: str) -> bool:
    """Most names are absent, which this finds out several times faster than `shutil.which`."""
    return os.access(path, os.X_OK) and os.path.isfile(path)


def _filters() -> Iterator[tuple[str, str]]:
    """Each program that gets a shim, with the line that spares a harmless call our start-up."""
    direct = 'exec "$_program" "$@"'
    for name in (*MANAGERS, "pip3"):
        unhooked = "export _PIP_RUNNING_IN_SUBPROCESS=1; " * (name in ("pip", "pip3"))
        verbs = _quick_verbs(name.removesuffix("3"))
        yield name, f"case ${{1-}} in {verbs}) {unhooked}{direct};; esac"
    others = {
        **INSTALLING_WORDS,
        **dict.fromkeys(CONTAINER_TOOLS, ("build", "bud", "--build", *MANAGERS)),
        **{name: MANAGERS for name, each in CARRIERS.items() if each.role == PRIVILEGED},
    }
    for name, words in others.items():
        patterns = "|".join(f"*{word}*" for word in words)
        yield name, f'case "$*" in ""|{patterns}) ;; *) {direct};; esac'
    yield "sfw", ""


def _quick_verbs(program: str) -> str:
    manager = BY_PROGRAM[program]
    return "|".join(("--version", *(manager.quick_verbs if program == manager.name else ())))


def folder_with(scripts: Mapping[str, str], profile: Profile) -> str:
    """The folder with exactly these scripts. It appears whole, since other tasks may use it."""
    root, text = profile.state("shims"), os.fsencode(repr(scripts))
    folder = f"{root}/{zlib.crc32(text):08x}{zlib.adler32(text):08x}"
    if not os.path.isdir(folder):
        import tempfile

        os.makedirs(root, mode=0o700, exist_ok=True)
        draft = tempfile.mkdtemp(dir=root)
        for name, script in scripts.items():
            with open(os.open(f"{draft}/{name}", os.O_WRONLY | os.O_CREAT, 0o700), "wb") as file:
                file.write(os.fsencode(script))
        try:
            os.rename(draft, folder)
        except OSError:  # another task was quicker
            shutil.rmtree(draft)
    return folder
