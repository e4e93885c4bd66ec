"""Brings verdicts to the model, as an `sfw` key inside the result of the tool that it called."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ..result import LIST_LIMIT, VERDICTS
from ..routing import ticket

Summary = Mapping[str, Any]


def unchecked(notes: Sequence[str]) -> list[Summary]:
    if not notes:
        return []
    summary = ticket.summary(ticket.unchecked(notes))
    return [{key: v for key, v in summary.items() if key not in ("command", "exit_code")}]


def combined(summaries: Sequence[Summary]) -> Summary:
    """The worst verdict, with everything that the others add."""
    merged = dict(min(summaries, key=lambda summary: VERDICTS.index(summary["verdict"])))
    merged["success"] = all(summary["success"] for summary in summaries)
    for key in ("blocked", "installed", "findings"):
        items = list({json.dumps(item): item for s in summaries for item in s[key]}.values())
        unlisted = sum(s.get(f"{key}_total", len(s[key])) - len(s[key]) for s in summaries)
        merged[key] = items[:LIST_LIMIT]
        if len(items) + unlisted > LIST_LIMIT:
            merged[f"{key}_total"] = len(items) + unlisted
    if advice := dict.fromkeys(s["advice"] for s in summaries if "advice" in s):
        merged["advice"] = " ".join(advice)
    return merged


def parsed(result: object) -> dict[str, Any]:
    try:
        reply = json.loads(result) if isinstance(result, str) else None
    except ValueError:
        reply = None
    return reply if isinstance(reply, dict) else {"output": result}


def attach(result: str, summaries: Sequence[Summary]) -> str:
    """The key comes first, so that a cut result keeps it."""
    return json.dumps(
        {"sfw": combined(summaries), **parsed(result)}, ensure_ascii=False, default=str
    )


def notice(summaries: Sequence[Summary]) -> str:
    """It joins the user's message, so it holds nothing that a package could have written."""
    return (
        "[hermes-sfw] An earlier download ended with the verdict"
        f" `{combined(summaries)['verdict']}`, whatever its exit code. Poll its process, or run"
        " `hermes sfw log`, for the details, and tell the user."
    )
