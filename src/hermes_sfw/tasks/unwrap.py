"""Finds the user's own command and variables in those that `exec` was started with."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence

from ..guard import wrappers
from ..guard.names import MANAGERS
from ..managers import recognise
from ..managers.launch import launched
from ..managers.model import Kind
from ..runtime import borrowed
from . import shims
from .command import Routed
from .enclosure import Outer
from .ticket import Ticket

_URL_PATH = re.compile(r"(\w://[^/?\s]+)[/?].+")


def without_wrappers(argv: list[str]) -> tuple[list[str], bool]:
    """Drop an `sfw` or `hermes-sfw exec` that the agent typed, so that only one proxy runs.

    True means that what is left are the arguments of a typed `hermes-sfw run`.
    """
    while True:
        verb = wrappers.own_arguments(argv)
        if index := wrappers.behind_sfw(argv):
            argv = argv[index:]
        elif not verb:
            return argv, False
        elif argv[verb] == "run":
            return argv[verb:], True
        else:
            argv = argv[wrappers.behind_own(argv, verb) :] or ["true"]


def command_of(
    argv: Sequence[str], inner: Sequence[str], given: Ticket, outer: Outer | None
) -> Routed:
    """`inner` is `argv` without the wrappers that were typed before it."""
    env = dict(os.environ)
    coerced = sys.flags.utf8_mode and not env.get("LC_ALL")
    if coerced and env.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        del env["LC_CTYPE"]  # Python set it at start-up
    noted = {borrowed.NOTE: outer.note, **env} if outer else env
    own = shims.without_shims(borrowed.given_back(noted), given.profile)
    if outer and outer.has_a_net and launched(inner)[0] in MANAGERS:
        inner = _without_the_net(inner, env, own)
    text = " ".join(given.typed[len(argv) - len(inner) :]) or _without_arguments(inner, outer)
    is_behind_sfw = bool(wrappers.behind_sfw(argv))
    given = given._replace(is_task=given.is_task or is_behind_sfw)
    return Routed(tuple(inner), text, given, env, own, outer, is_behind_sfw)


def _without_the_net(
    argv: Sequence[str], env: Mapping[str, str], own: Mapping[str, str]
) -> list[str]:
    """A script may take our proxy for the user's, and give it to a manager to use or to store."""
    ours, users = env.get("HTTPS_PROXY"), own.get("HTTPS_PROXY") or own.get("https_proxy", "")
    op, words = recognise(argv), list[str]()
    end = (op and op.inner) or [*argv, "--"].index("--")
    if op and op.kind is Kind.SCRIPT:
        end = op.arguments.places[-1]  # the rest is a program's, for which our proxy works
    for word in argv[:end]:
        if not ours or ours == users or word.rpartition("=")[2] != ours:
            words.append(word)
        elif words[-1].startswith("-") and words[-1].endswith("proxy"):
            words.pop()
        elif not word.startswith("-"):
            words.append(word.replace(ours, users))
    return [*words, *argv[end:]]


def _without_arguments(argv: Sequence[str], outer: Outer | None) -> str:
    """A command whose text we never saw, less what it passes to a program: it may be a secret."""
    op = recognise(argv)
    end = op.inner + 1 if op and op.inner else [*argv, "--"].index("--")
    words = argv[:end]
    if outer:  # the task did not write the program's path, and may have filled in a URL's
        program, head = launched(argv)
        words = [program, *(_URL_PATH.sub(r"\1/…", word) for word in words[head:])]
    return shlex.join(words) + " …" * (end < len(argv))
