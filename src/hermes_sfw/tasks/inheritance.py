"""Keeps a runner offline, on the cache that its fetch has filled, without its program being so.

`sfw npx X` asks that the managers which X starts may download. They would inherit npx's variables.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..managers.model import Invocation, Kind, Operation
from ..profile import Profile
from ..runtime.process import SHELL
from . import shims

_NPM_CACHE, _COPY = "npm_config_cache", "FIREWALL_NPM_CACHE"
# npm turns its options into variables again, so the shell that starts its program takes them out.
_SCRIPT = f"""\
#!{SHELL}
unset npm_config_offline npm_config_script_shell
{_NPM_CACHE}=${{{_COPY}:-${_NPM_CACHE}}}
exec /bin/sh "$@"
"""


def for_the_runner_alone(op: Operation, program: Invocation, profile: Profile) -> Invocation:
    """`program` with options in place of its variables. Raises OSError."""
    if not program.env or op.kind is not Kind.RUNNER:  # its packages are in the project or a store
        return Invocation(program.argv)
    settings = {
        name.partition("_config_")[2].replace("_", "-"): value
        for name, value in program.env.items()
    }
    if op.grammar.name == "npm":
        settings["script-shell"] = shims.folder_with({"sh": _SCRIPT}, profile) + "/sh"
    dashes = "--" if op.grammar.name == "npm" else "--config."
    options = [f"{dashes}{name}={value}" for name, value in settings.items()]
    return Invocation((*program.argv[: op.head], *options, *program.argv[op.head :]))


def kept_for_the_program(variables: Mapping[str, str]) -> dict[str, str]:
    """A copy of the one among a task's variables that npm overwrites."""
    return {_COPY: variables[_NPM_CACHE]} if _NPM_CACHE in variables else {}
