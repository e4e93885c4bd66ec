"""`log`: the record, filtered, or the state of its chain."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from ..history.log import Chain
from ..history.query import Query, Record, label, listed
from ..history.record import killed_runs, log_of
from ..result import Verdict
from ..text.untrusted import escaped
from . import arguments
from .console import SCREEN, Console

_VERDICTS = (
    *Verdict,
    "redirect",
    "route",
    "deny",
    "unlocked",
    "allowed",
    "disallowed",
    "denied",
    "killed",
)
_CHAT_LIMIT = 20
_WIDTH = 300
_SHORT = 100  # characters of a line on a screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options of `log`."""
    add, once = parser.add_argument, arguments.Once
    add("--verify", action="store_true", help="check the hash chain")
    add("--hash", action=once, type=_hash, help="with --verify: a hash that must be in the chain")
    add(
        "--package",
        action="extend",
        type=arguments.patterns,
        metavar="NAME[@VERSION]",
        help="each part may be a glob",
    )
    add("--verdict", action="extend", type=_verdicts, help=f"any of {', '.join(_VERDICTS)}")
    add("--since", action=once, type=arguments.moment, metavar="WHEN", help=arguments.WHEN)
    end_of_day = partial(arguments.moment, time_of_day="T23:59:59")
    add("--until", action=once, type=end_of_day, metavar="WHEN", help="inclusive")
    add("--session", action="extend", type=arguments.words, metavar="ID", help="a Hermes session")
    add("--limit", type=arguments.count, metavar="N", help="the last N; a screenful by default")
    add("--all", action="store_true", help="every record that matches")


def _verdicts(text: str) -> list[str]:
    verdicts = arguments.words(text.lower())
    if not set(verdicts) <= set(_VERDICTS):
        raise argparse.ArgumentTypeError(f"{text!r} is not among {', '.join(_VERDICTS)}")
    return verdicts


def _hash(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{16,64}", text.strip().lower()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a hash, or its first 16 digits or more")
    return text.strip().lower()


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `log`."""
    killed_runs(console.profile)
    if options.verify:
        return _verify(options, console)
    if options.hash or (options.since and options.until and options.since > options.until):
        problem = "--hash needs --verify" if options.hash else "--since is later than --until"
        console.complain(f"{console.name} log: {problem}")
        return 2

    log = log_of(console.profile)
    query = Query(options.since, options.until, options.verdict, options.session, options.package)
    latest, limit = filter(query.matches, log.newest_first()), options.limit
    if options.json and console.chat and not options.all:
        limit = limit or _CHAT_LIMIT
    if limit:
        count = _print(reversed(list(islice(latest, limit))), query, options.json, console)
    elif options.all or options.json:
        count = _print(filter(query.matches, log.records()), query, options.json, console)
    else:
        count = _print_a_screen(latest, query, console)
    if not count and (console.chat or not options.json):  # a chat shows no empty reply
        console.say("No record matches.")
    return 0


def _print(records: Iterable[Record], query: Query, as_json: bool, console: Console) -> int:
    count = 0
    for record in records:
        count += 1
        console.say(json.dumps(record) if as_json else "\n".join(_lines(record, query, console)))
    return count


def _print_a_screen(latest: Iterator[Record], query: Query, console: Console) -> int:
    records = list(islice(latest, SCREEN + 1))[::-1]
    lines = [line for record in records for line in _lines(record, query, console)]
    if len(lines) > SCREEN or sum(map(len, lines)) > SCREEN * _SHORT:
        lines = [_in_short(record, query, console) for record in records[1 - SCREEN :]]
        lines.append(f"These are the last {len(lines)}, in short; --limit N or --all shows more.")
    for line in lines:
        console.say(line)
    return len(records)


def _in_short(record: Record, query: Query, console: Console) -> str:
    packages = query.packages(record)
    bad = [label(each) for each in packages if each.get("status") in ("blocked", "flagged")]
    count = sum(each.get("status") == "installed" for each in packages)
    place = str(record.get("directory") or "").rpartition("/")[2]
    facts = ", ".join(
        filter(None, [*bad[:2], f"{count} installed" * bool(count), place and f"in {place}"])
    )
    rest = escaped(f"{str(record.get('command'))[:60]}  {facts and f'({facts})'}".strip())
    verdict = console.paint(str(record.get("verdict"))[:20], 9)
    return f"{escaped(str(record.get('time'))[:20])}  {verdict}  {rest[:_SHORT]}"


def _verify(options: argparse.Namespace, console: Console) -> int:
    log = log_of(console.profile)
    chain = log.verify()
    if options.hash and not chain.fault and not log.has_hash(options.hash):
        chain = chain._replace(fault=f"no record has the hash {options.hash}, so history was lost")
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
        name = f"{package.get('name')} {package.get('version') or ''}".strip()
        by_status.setdefault(str(package.get("status")), []).append(name)
    for status, labels in sorted(by_status.items(), key=lambda pair: len(pair[1])):
        count = f" ({len(labels)})" * (len(labels) > 5)
        yield escaped(f"    {status}{count}: {', '.join(labels)}")


def _finding_lines(findings: Iterable[Record]) -> Iterator[str]:
    for finding in findings:
        if finding.get("kind") not in ("blocked", "flagged"):  # the packages show those
            parts = (f"{finding.get('kind')}:", finding.get("package"), finding.get("reason"))
            yield f"    {_brief(' '.join(str(part) for part in parts if part))}"


def _brief(value: object) -> str:
    text = str(value)
    rest = "… (--json has the rest)" if len(text) > _WIDTH else ""
    return escaped(text[:_WIDTH]) + rest
