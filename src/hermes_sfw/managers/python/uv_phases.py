"""Splits `uv run`, `uvx` and `uv tree` into a download and an offline run."""

from __future__ import annotations

from collections.abc import Mapping

from ..installer import Phases
from ..model import Invocation, Operation
from ..options import without

_RUN_ONLY = ("-m", "--module", "-s", "--script", "--gui-script", "--env-file")
# These contradict `--offline`, and the download has already done their work.
_REFRESHES = ("--refresh", "-U", "--upgrade", "--reinstall")


def split(op: Operation, controls: Mapping[str, str], script: str) -> Phases | None:
    """The phases of `op`, if it has any. `script` is its script with inline metadata, if any."""
    if op.arguments.has("-n", "--no-cache"):  # nothing would be left for the run
        return None
    if op.verb == "tree":
        fetch = (*op.argv, "--quiet")
    elif not op.inner or op.argv[op.inner] == "-" or "://" in op.argv[op.inner]:
        return None
    else:
        fetch = (*op.launcher, *_fetch_arguments(op, script))
    probes = () if _wants_newest(op) else (Invocation(fetch, op.grammar.offline_env),)
    rehearsal = Invocation(tuple(w for w in fetch if w not in _REFRESHES), op.grammar.offline_env)
    return Phases(fetch, Invocation(_offline_command(op, controls)), probes, rehearsal=rehearsal)


def _wants_newest(op: Operation) -> bool:
    refreshes = any(word in _REFRESHES for word in op.argv[: op.inner])
    return refreshes or any("@latest" in target for target in op.targets)


def _offline_command(op: Operation, controls: Mapping[str, str]) -> tuple[str, ...]:
    """`op` with `--offline` and its cache as options, which its program does not inherit."""
    added = [] if op.arguments.has("--offline") else ["--offline"]
    if "UV_CACHE_DIR" in controls and not op.arguments.has("--cache-dir"):
        added.append(f"--cache-dir={controls['UV_CACHE_DIR']}")
    verb_words = len(op.verb.split())
    start = op.arguments.places[verb_words - 1] + 1 if verb_words else op.head
    end = op.inner or len(op.argv)
    kept = [word for word in op.argv[start:end] if word not in _REFRESHES]
    return (*op.argv[:start], *added, *kept, *op.argv[end:])


def _fetch_arguments(op: Operation, script: str) -> list[str]:
    """Arguments that build the same environment, for a command that does nothing."""
    options = without(op.argv, op.arguments, *_RUN_ONLY)
    if op.verb != "run":
        package = [] if op.arguments.has("--from") else ["--from", op.argv[op.inner]]
        return [*op.verb.split(), *options, *package, "python", "-ISc", ""]
    if not script:
        return ["run", *options, "true"]
    if not op.arguments.has("-w", "--with", "--with-requirements", "--no-project"):
        return ["sync", *options, "--script", script]
    no_project = [] if op.arguments.has("--no-project") else ["--no-project"]
    return ["run", *options, "--with-requirements", script, *no_project, "true"]
