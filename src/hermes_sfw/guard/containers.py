"""Recognises a command that builds a container image, whose steps the firewall cannot follow."""

from __future__ import annotations

from collections.abc import Sequence

from ..managers.options import OptionRules

_OPTIONS = OptionRules("""
    -H -c -f -l -p --ansi --builder --config --context --env-file --file --host --log-level
    --parallel --profile --progress --project-directory --project-name
    --tlscacert --tlscert --tlskey
""")
_GROUPS = ("builder", "buildx", "compose", "image")  # the verb comes after these
_BUILD_NOTHING = ("-h", "--help", "--check", "--dry-run")


def builds_an_image(argv: Sequence[str]) -> bool:
    """Whether this call of docker, podman or their kin is told to build."""
    arguments = _OPTIONS.read(argv, 1)
    place = 1 if arguments.operand(0) in _GROUPS else 0
    verb = arguments.operand(place)
    if verb in ("run", "exec"):  # the options after the service's name are its program's
        arguments = _OPTIONS.read(argv, 1, place + 2)
    builds = verb in ("build", "bud", "bake") or arguments.has("--build")
    return builds and not arguments.has(*_BUILD_NOTHING)
