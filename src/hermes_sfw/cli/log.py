"""`log`: the record, filtered, or the state of its chain."""

from __future__ import annotations

import argparse
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from .. import lockdown
from ..ecosystems.common import files
from ..record import log_of
from ..result import VERDICTS
from ..untrusted import escaped
from .console import Console

Record = Mapping[str, Any]
_CHAT_LIMIT = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verify", action="store_true", help="check the hash chain")
    parser.add_argument("--package", metavar="NAME", help="a name or a glob")
    verdicts = (*VERDICTS, "redirect", "route", "deny", "unlocked")
    parser.add_argument(
        "--verdict", action="append", choices=verdicts, metavar="VERDICT", help=", ".join(verdicts)
    )
    parser.add_argument(
        "--since", type=_time, metavar="WHEN", help="12h, 7d, or a date or time (UTC)"
    )
    parser.add_argument("--until", type=_time, metavar="WHEN")
    parser.add_argument("--session", metavar="ID")
    parser.add_argument("--limit", type=int, metavar="N", help="only the last N")


def _time(text: str) -> str:
    if re.fullmatch(r"\d{1,6}(?:\.\d+)? ?(?:[smhdw]|min(?:ute)?s?|hours?|days?|weeks?)", text):
        moment = max(time.time() - files.age_in_hours(text, "h") * 3600, 0)
    else:
        stamp = text + "T00:00" * (len(text) <= 10)
        found = files.moment(stamp if re.search(r"(?:Z|:\d\d[+-][\d:]+)$", stamp) else stamp + "Z")
        if found is None:
            raise argparse.ArgumentTypeError(f"{text!r} is not a time; write 12h, 7d or 2026-01-31")
        moment = found
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def show(options: argparse.Namespace, console: Console) -> int:
    log = log_of(console.profile)
    if options.verify:
        chain = log.verify()
        if options.json:
            console.json({"ok": not chain.fault, **chain._asdict()})
        elif chain.fault:
            console.say(f"{console.paint('FAIL')} the chain breaks: {chain.fault}.")
        else:
            console.say(
                f"{console.paint('PASS')} the chain holds for {chain.records} records, up to"
                f" {chain.head}."
            )
        if chain.torn and not options.json:
            console.say("The last write was cut off; the next one drops it.")
        return 1 if chain.fault else 0
    records: Iterable[Record] = (record for record in log.records() if _matches(record, options))
    limit = options.limit or (_CHAT_LIMIT if console.chat else 0)
    shown = 0
    for record in deque(records, abs(limit)) if limit else records:
        console.json(record) if options.json else console.say("\n".join(_lines(record, console)))
        shown += 1
    if not options.json and (not shown or (shown == limit and not options.limit)):
        console.say(
            f"These are the last {limit}; --limit shows more." if shown else "No record matches."
        )
    return 0


def _listed(record: Record, key: str) -> list[Record]:
    items = record.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _matches(record: Record, options: argparse.Namespace) -> bool:
    when = str(record.get("time"))
    if when < (options.since or "") or when > (options.until or "9"):
        return False
    if options.verdict and record.get("verdict") not in options.verdict:
        return False
    if options.session and record.get("session") != options.session:
        return False
    return not options.package or any(
        fnmatchcase(lockdown.key(str(package.get("name"))), lockdown.key(options.package))
        for package in _listed(record, "packages")
    )


def _lines(record: Record, console: Console) -> Iterator[str]:
    def text(key: str) -> str:
        return escaped(str(record.get(key) or "-"))

    yield f"{text('time')}  {console.paint(str(record.get('verdict')), 9)}  {text('command')}"
    yield f"    in {text('directory')}, session {text('session')}"
    groups: dict[str, list[str]] = {}
    for package in _listed(record, "packages"):
        label = f"{package.get('name')} {package.get('version') or ''}".strip()
        groups.setdefault(str(package.get("status")), []).append(label)
    yield from (escaped(f"    {status}: {', '.join(names)}") for status, names in groups.items())
    findings = (
        f for f in _listed(record, "findings") if f.get("kind") not in ("blocked", "flagged")
    )
    yield from (
        escaped(
            f"    {f.get('kind')}: {f.get('package') or ''} {f.get('reason')}".replace(":  ", ": ")
        )
        for f in findings
    )
    if record.get("reason") and record.get("verdict") not in ("route", "redirect"):
        yield f"    {text('reason')}"
    elif record.get("exit_code"):
        yield f"    exit code {text('exit_code')}"
