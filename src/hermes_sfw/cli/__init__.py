"""The `hermes-sfw` command. `hermes sfw` and `/sfw` run the same code."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None, name: str = "hermes-sfw") -> int:
    """Run the command line, and return its exit code. `name` is what the user typed."""
    words = list(sys.argv[1:] if argv is None else argv)
    # These run on every guarded command, so they do without the argument parser.
    if words[:1] == ["exec"] and words[1:2] not in (["-h"], ["--help"]):
        gc.set_threshold(200_000)  # it mostly imports, where the collector only costs time
        from .execute import execute

        return execute(words[1:])
    if words[:1] == ["confine"] and len(words) == 2:  # the sandbox starts itself this way
        gc.disable()  # it soon becomes the manager
        from ..sandbox import enter

        return enter.main(words[1])
    if words == ["hook"]:
        from .hook import hook

        return hook()
    from .commands import dispatch
    from .console import Console

    try:
        code = dispatch(words, Console.for_shell(name))
        sys.stdout.flush()
    except BrokenPipeError:  # as in `log | head`; never 0, since a failure may have gone unsaid
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except KeyboardInterrupt:
        return 130
    return code


def chat(text: str) -> str:
    """The answer to `/sfw TEXT`."""
    from .slash import answer

    return answer(text)
