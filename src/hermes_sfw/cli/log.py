"""`log`: the record, filtered, or the state of its chain."""

from __future__ import annotations

import argparse
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from ..audit.log import TIME_FORMAT, Chain
from ..audit.record import log_of
from ..ecosystems import files
from ..policy import locks as lockdown
from ..result import VERDICTS
from ..text.untrusted import escaped
from .console import Console

Record = Mapping[str, Any]
_VERDICTS = (*VERDICTS, "redirect", "route", "deny", "unlocked")
_CHAT_LIMIT = 20
_WIDTH = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--verify", action="store_true", help="check the hash chain")
    add("--package", metavar="NAME[@VERSION]", help="each part may be a glob")
    add("--verdict", action="extend", type=_verdicts, help=f"any of {', '.join(_VERDICTS)}")
    add("--since", type=_time, metavar="WHEN", help="12h, 7d, or a date or time (UTC)")
    add("--until", type=partial(_time, day="T23:59:59"), metavar="WHEN", help="inclusive")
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


def _time(text: str, day: str = "T00:00") -> str:
    """In the log's own form, which sorts as text. `day` completes a bare date."""
    if re.fullmatch(r"\d{1,6}(?:\.\d+)? ?(?:[smhdw]|min(?:ute)?s?|hours?|days?|weeks?)", text):
        moment = time.time() - files.age_in_hours(text, "h") * 3600
    else:
        try:
            given = datetime.fromisoformat(text + day * (len(text) <= 10))
        except ValueError:
            hint = f"{text!r} is not a time; write 12h, 7d or 2026-01-31"
            raise argparse.ArgumentTypeError(hint) from None
        moment = given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    return time.strftime(TIME_FORMAT, time.gmtime(max(moment, 0)))


def show(options: argparse.Namespace, console: Console) -> int:
    log = log_of(console.profile)
    if options.verify:
        chain = log.verify()
        if options.json:
            console.json({"ok": not chain.fault, **chain._asdict()})
        else:
            console.say(_state(chain, console))
        return 1 if chain.fault else 0
    records: Iterable[Record] = (record for record in log.records() if _matches(record, options))
    limit = options.limit or (_CHAT_LIMIT if console.chat else 0)
    shown = 0
    for record in deque(records, limit) if limit else records:
        shown += 1
        if options.json:
            console.json(record)
        else:
            console.say("\n".join(_lines(record, options.package, console)))
    if not options.json and not shown:
        console.say("No record matches.")
    elif not options.json and shown == limit and not options.limit:
        console.say(f"These are the last {limit}; --limit shows more.")
    return 0


def _state(chain: Chain, console: Console) -> str:
    if chain.fault:
        return f"{console.paint('FAIL')}  the chain breaks: {chain.fault}"
    torn = "\n      The last write was cut off; the next one drops it." * chain.torn
    if not chain.records:
        return f"{console.paint('SKIP')}  there are no records yet{torn}"
    held = f"the chain holds for {chain.records} record(s), up to {chain.head}"
    return f"{console.paint('PASS')}  {held}{torn}"


def _listed(record: Record, key: str) -> list[Record]:
    items = record.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _packages(record: Record, wanted: str | None) -> list[Record]:
    name, version = lockdown.name_and_version(wanted or "*")
    return [
        package
        for package in _listed(record, "packages")
        if fnmatchcase(lockdown.key(str(package.get("name"))), name)
        and fnmatchcase(str(package.get("version")), version or "*")
    ]


def _matches(record: Record, options: argparse.Namespace) -> bool:
    when = str(record.get("time"))
    return (
        (options.since or when) <= when <= (options.until or when)
        and (not options.verdict or record.get("verdict") in options.verdict)
        and (not options.session or record.get("session") == options.session)
        and (not options.package or bool(_packages(record, options.package)))
    )


def _lines(record: Record, wanted: str | None, console: Console) -> Iterator[str]:
    verdict = console.paint(str(record.get("verdict")), 9)
    yield f"{_brief(record.get('time'))}  {verdict}  {_brief(record.get('command'))}"
    facts = (("in", "directory"), ("session", "session"), ("exit code", "exit_code"))
    if said := [f"{label} {_brief(record[key])}" for label, key in facts if record.get(key)]:
        yield f"    {', '.join(said)}"
    groups: dict[str, list[str]] = {}
    for package in _packages(record, wanted):
        label = f"{package.get('name')} {package.get('version') or ''}".strip()
        groups.setdefault(str(package.get("status")), []).append(label)
    yield from (escaped(f"    {status}: {', '.join(names)}") for status, names in groups.items())
    for finding in _listed(record, "findings"):
        if finding.get("kind") not in ("blocked", "flagged"):
            parts = (f"{finding.get('kind')}:", finding.get("package"), finding.get("reason"))
            yield f"    {_brief(' '.join(str(part) for part in parts if part))}"
    if record.get("reason") and record.get("verdict") not in ("route", "redirect"):
        yield f"    {_brief(str(record['reason']).partition('. ')[0])}"


def _brief(value: object) -> str:
    text = str(value)
    return escaped(text[:_WIDTH]) + "… (--json has the rest)" * (len(text) > _WIDTH)
