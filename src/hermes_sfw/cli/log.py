"""`log`: the record, filtered, or the state of its chain."""

from __future__ import annotations

import argparse
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial

from ..audit.log import TIME_FORMAT, Chain
from ..audit.query import Query, Record, listed
from ..audit.record import killed_runs, log_of
from ..result import Verdict
from ..text.durations import age_in_hours
from ..text.untrusted import escaped
from .console import Console

_VERDICTS = (*Verdict, "redirect", "route", "deny", "unlocked")
_CHAT_LIMIT = 20
_WIDTH = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `log`."""
    add = parser.add_argument
    add("--verify", action="store_true", help="check the hash chain")
    add("--package", metavar="NAME[@VERSION]", help="each part may be a glob")
    add("--verdict", action="extend", type=_verdicts, help=f"any of {', '.join(_VERDICTS)}")
    add("--since", type=_time, metavar="WHEN", help="12h, 7d, or a date or time (UTC)")
    add("--until", type=partial(_time, time_of_day="T23:59:59"), metavar="WHEN", help="inclusive")
    add("--session", metavar="ID", help="a Hermes session")
    add("--limit", type=_count, metavar="N", help="only the last N")


def _verdicts(text: str) -> list[str]:
    verdicts = text.lower().split(",")
    if not set(verdicts) <= set(_VERDICTS):
        raise argparse.ArgumentTypeError(f"{text!r} is not among {', '.join(_VERDICTS)}")
    return verdicts


def _count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def _time(text: str, time_of_day: str = "T00:00") -> str:
    """A moment in the log's own form. `time_of_day` completes a bare date."""
    if re.fullmatch(r"\d{1,6}(?:\.\d+)? ?(?:[smhdw]|min(?:ute)?s?|hours?|days?|weeks?)", text):
        moment = time.time() - age_in_hours(text, "h") * 3600
    else:
        is_date = len(text) <= len("2026-01-31")
        try:
            given = datetime.fromisoformat(text + time_of_day if is_date else text)
        except ValueError:
            hint = f"{text!r} is not a time; write 12h, 7d or 2026-01-31"
            raise argparse.ArgumentTypeError(hint) from None
        moment = given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    return time.strftime(TIME_FORMAT, time.gmtime(max(moment, 0)))


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `log`."""
    killed_runs(console.profile)
    if options.verify:
        return _verify(options, console)
    query = Query(options.since, options.until, options.verdict, options.session, options.package)
    records: Iterable[Record] = filter(query.matches, log_of(console.profile).records())
    limit = options.limit or (_CHAT_LIMIT if console.chat else None)
    if limit:
        records = deque(records, limit)
    if options.json:
        for record in records:
            console.json(record)
        return 0
    shown = 0
    for record in records:
        shown += 1
        console.say("\n".join(_lines(record, query, console)))
    if not shown:
        console.say("No record matches.")
    elif shown == limit and not options.limit:
        console.say(f"These are the last {limit}; --limit shows more.")
    return 0


def _verify(options: argparse.Namespace, console: Console) -> int:
    chain = log_of(console.profile).verify()
    if options.json:
        console.json({"ok": not chain.fault, **chain._asdict()})
    else:
        console.say(_state(chain, console))
    return 1 if chain.fault else 0


def _state(chain: Chain, console: Console) -> str:
    if chain.fault:
        return f"{console.paint('FAIL')}  the chain breaks: {chain.fault}"
    torn = "\n      The last write was cut off; the next one drops it." if chain.torn else ""
    if not chain.records:
        return f"{console.paint('SKIP')}  there are no records yet{torn}"
    held = f"the chain holds for {chain.records} record(s), up to {chain.head}"
    return f"{console.paint('PASS')}  {held}{torn}"


def _lines(record: Record, query: Query, console: Console) -> Iterator[str]:
    verdict = console.paint(str(record.get("verdict")), 9)
    yield f"{_brief(record.get('time'))}  {verdict}  {_brief(record.get('command'))}"
    labels = {"directory": "in", "session": "session", "exit_code": "exit code"}
    if said := [f"{label} {_brief(record[k])}" for k, label in labels.items() if record.get(k)]:
        yield f"    {', '.join(said)}"
    yield from _package_lines(query.packages(record))
    yield from _finding_lines(listed(record, "findings"))
    if record.get("reason") and record.get("verdict") not in ("route", "redirect"):
        first_sentence = str(record["reason"]).partition(". ")[0]
        yield f"    {_brief(first_sentence)}"


def _package_lines(packages: Iterable[Record]) -> Iterator[str]:
    by_status: dict[str, list[str]] = {}
    for package in packages:
        label = f"{package.get('name')} {package.get('version') or ''}".strip()
        by_status.setdefault(str(package.get("status")), []).append(label)
    for status, labels in by_status.items():
        yield escaped(f"    {status}: {', '.join(labels)}")


def _finding_lines(findings: Iterable[Record]) -> Iterator[str]:
    for finding in findings:
        if finding.get("kind") not in ("blocked", "flagged"):  # the packages show those
            parts = (f"{finding.get('kind')}:", finding.get("package"), finding.get("reason"))
            yield f"    {_brief(' '.join(str(part) for part in parts if part))}"


def _brief(value: object) -> str:
    text = str(value)
    rest = "… (--json has the rest)" if len(text) > _WIDTH else ""
    return escaped(text[:_WIDTH]) + rest
