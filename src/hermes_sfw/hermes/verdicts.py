"""Brings verdicts to the model, as an `sfw` key inside the result of the tool that it called."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..result import LIST_LIMIT, Finding, SFWResult, Verdict, merged

_MAX_CLEAN, _MAX_COMMAND, _MAX_NAMES = 300, 50, 5  # characters, characters, and packages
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
    return json.dumps({"sfw": summary, **reply}, ensure_ascii=False, default=str)


def _brief(summary: dict[str, Any], result: SFWResult) -> dict[str, Any]:
    """Good news takes little of the model's attention. The log has all of it."""
    news = [each._asdict() for each in result.findings if not _is_routine(each)][:LIST_LIMIT]
    brief = {key: value for key, value in summary.items() if key != "findings_total"}
    on_every_run = [each for each in news if each["kind"] == "remote"]
    brief |= {"installed": [], "findings": on_every_run}
    if len(result.command) > _MAX_COMMAND:
        brief["command"] = summary["command"][: _MAX_COMMAND - 1] + "…"
    if result.installed:
        brief["installed_total"] = len(result.installed)

    room = _MAX_CLEAN - len(json.dumps({"sfw": {**brief, "advice": None}}))
    rank = {name: index for index, name in enumerate(dict.fromkeys(result.asked_for))}
    for name in sorted(result.installed, key=lambda name: rank.get(name, len(rank)))[:_MAX_NAMES]:
        room -= len(json.dumps(name)) + 2
        if room > 0:
            brief["installed"].append(name)
    return brief | {"findings": news}


def _is_routine(finding: Finding) -> bool:
    return finding.kind in ("reused", "contacted")


def notice(verdicts: Sequence[SFWResult]) -> str:
    """Bad news for the start of a turn. It joins the user's message, so it quotes no package."""
    return (
        f"[hermes-sfw] An earlier download ended with the verdict `{merged(verdicts).verdict}`,"
        " whatever its exit code. Poll its process, or run `hermes sfw log`, for the details, and"
        " tell the user."
    )
