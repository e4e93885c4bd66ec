"""Sees to it that a Node manager which the project's own code starts has our hooks for scripts.

It inherits them. But front-end builds often set NODE_OPTIONS anew, so a shim puts ours back.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..managers import files
from ..managers.installer import Hook
from ..managers.model import Machine
from ..managers.node import config, hooks
from ..sandbox.errands import Errand
from .own_shims import OwnShims

_SHELL = "/bin/sh"


def offer_shims(shims: OwnShims, machine: Machine, folder: str) -> None:
    """`folder` has the hooks."""
    preload = hooks.preload(f"{folder}/run")

    def with_hooks(errand: Errand) -> None:
        env = errand.env
        if preload not in (options := env.get("NODE_OPTIONS", "")):
            env["NODE_OPTIONS"] = f"{options} {preload}".lstrip()
        if errand.argv[0] == "bun":
            env["PATH"] = f"{folder}/{hooks.BASH_FOLDER}:{env['PATH']}"
        errand.become(errand.argv, env)

    for name in filter(machine.which, ("npm", "npx", "yarn", "bun")):
        shims.add(name, with_hooks)


def hooks_for_a_build(machine: Machine, hook: Hook) -> Mapping[str, str]:
    """For a Python build. It may store the path of its bash, so only bun's shim leads to ours."""
    hooks.for_bun(machine, hook, _SHELL)
    return hooks.variables(machine, hook, _SHELL, "")


def apply_settings(errand: Errand) -> None:
    """Give a script under such a build the settings that those hooks have outranked."""
    settings = list(config.from_files(files.upwards(errand.cwd, ".npmrc")))
    if errand.argv[0] == _SHELL:
        errand.argv[0] = config.first(settings, "scriptshell") or _SHELL
    if options := config.first(settings, "nodeoptions"):
        errand.env["NODE_OPTIONS"] = f"{options} {errand.env.get('NODE_OPTIONS', '')}"
