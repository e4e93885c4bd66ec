"""Brings verdicts to the model, as an `sfw` key inside the result of the tool that it called."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from ..result import LIST_LIMIT, Finding, SFWResult, Verdict, merged

_MAX_COMMAND, _MAX_NAMES = 50, 30  # characters
_ALL_NAMED = 8  # packages
# What managers print on the way. The result, and their other lines, sum it up.
_STEPS = (
    r"Progress: resolved .*|[+-]+|Scope: .*|Lockfile is up to date.*|Done in \d.*",  # pnpm
    r"\[\d/\d\] \w+ .*\.\.\.",  # Yarn
    r" \+ [\w.-]+==.*|(?:Resolved|Prepared) \d+ packages? in .*| *Buil(?:ding|t) \S+ @ .*",  # uv
    r" *[━─╸╺]+ .*B.*|Requirement already satisfied: .*",  # pip
    r" *(?:Collecting|Download(?:ing|ed)|Using cached|Compiling) .*",
)
_PROGRESS = re.compile(rf"(?m)^(?:{'|'.join(_STEPS)})\n")
_NOT_RUN = ("blocked", "pending_approval", "error", "not_found", "disabled")


def parsed(result: object) -> dict[str, Any]:
    """A tool's result as a JSON object."""
    try:
        reply = json.loads(result) if isinstance(result, str) else None
    except ValueError:
        reply = None
    return reply if isinstance(reply, dict) else {"output": result}


def did_not_run(reply: Mapping[str, Any]) -> bool:
    """Whether the terminal or the process tool turned the call down."""
    return reply.get("status") in _NOT_RUN


def attach(result: str, verdicts: Sequence[SFWResult]) -> str:
    """The tool's result with the `sfw` key. It comes first, so that a cut result keeps it."""
    whole = merged(verdicts)
    summary = whole.to_dict()
    del summary["stdout"], summary["stderr"]  # the tool's result has the output
    if not summary["command"]:  # a note, and no run of ours
        del summary["command"], summary["exit_code"]
    reply = parsed(result)
    if reply.get("exit_code") or reply.get("status") in ("error", "timeout", "killed"):
        summary["success"] = False  # whatever became of the download, the command failed
    if whole.verdict == Verdict.CLEAN:
        summary = _brief(summary, whole)
        if len(whole.command) > _MAX_COMMAND:
            summary["command"] = summary["command"][: _MAX_COMMAND - 1] + "…"
    else:
        summary |= _few_installed(whole)
    return as_text({"sfw": summary, **reply})


def as_text(reply: Mapping[str, Any]) -> str:
    """A tool's result, as the model reads it."""
    return json.dumps(reply, ensure_ascii=False, default=str, separators=(",", ":"))


def of_the_tool(result: SFWResult) -> dict[str, Any]:
    """What the `sfw` tool answers, unless it is asked to be verbose."""
    whole = result.to_dict()
    if not result.success:
        return whole | _few_installed(result)
    whole |= {name: _PROGRESS.sub("", whole[name]).strip("\n") for name in ("stdout", "stderr")}
    return (
        _brief(whole, result) if result.verdict == Verdict.CLEAN else whole | _few_installed(result)
    )


def _brief(summary: dict[str, Any], result: SFWResult) -> dict[str, Any]:
    """Good news takes little of the model's attention. The log has all of it."""
    news = [each._asdict() for each in result.findings if not _is_routine(each)][:LIST_LIMIT]
    brief = {key: value for key, value in summary.items() if key != "findings_total"}
    return brief | _few_installed(result) | {"findings": news}


def _few_installed(result: SFWResult) -> dict[str, Any]:
    """The first names, which are those that were asked for, and the count if there are more."""
    rank = {name: index for index, name in enumerate(dict.fromkeys(result.asked_for))}
    ranked = sorted(result.installed, key=lambda name: rank.get(name, len(rank)))
    ends = accumulate(len(name) + 3 for name in ranked)
    few = [name for name, end in zip(ranked, ends, strict=True) if end <= _MAX_NAMES]
    if len(ranked) <= max(len(few), _ALL_NAMED):
        return {"installed": result.installed}
    return {"installed": few or ranked[:1], "installed_total": len(ranked)}


def _is_routine(finding: Finding) -> bool:
    return finding.kind in ("reused", "contacted")


def notice(verdicts: Sequence[SFWResult]) -> str:
    """Bad news for the start of a turn. It joins the user's message, so it quotes no package."""
    return (
        f"[hermes-sfw] An earlier download ended with the verdict `{merged(verdicts).verdict}`,"
        " whatever its exit code. Poll its process, or run `hermes sfw log`, for the details, and"
        " tell the user."
    )
