"""Says when a failed install failed because of what the relay left out, or could not find.

A manager that is shown no fitting version says that there is none, which would mislead.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..firewall import symptoms
from ..firewall.traffic import Hold, Traffic
from ..managers import REGISTRIES
from ..managers.facts import THE_COMMAND, Fact, Variable, Wanted, only
from ..managers.names import plain_version, version_order
from ..managers.ranges import RANGE, satisfies
from ..policy.locks import key
from ..result import Finding
from .evidence import Evidence

_MAX_ERRORS = 5
# What stands between a name and its range, as in `x@^1.2` or `x[extra] (>=1.2)`.
_BETWEEN = re.compile(r"""[`'"]?(?:\[[^]]*\])?(?: that matches)?[\s@("]*(?:= ")?(?:npm:)?""")


def explain_failure(evidence: Evidence) -> None:
    """Add what the relay has stopped, and what else it knows of a failure."""
    traffic = evidence.traffic
    evidence.stops = list(traffic.stops)
    evidence.findings += [*traffic.notes, *_dropped(evidence)]
    if evidence.exit_code and not evidence.interruption:
        if not (traffic.refused or traffic.errors):
            evidence.stops += _left_out(traffic, evidence.facts, evidence.output.text)
        if not _may_be_elsewhere(evidence):
            evidence.findings += _missing_names(traffic, evidence.facts)
        errors = list(dict.fromkeys(traffic.errors.values()))[:_MAX_ERRORS]
        evidence.findings += (Finding("relay_error", reason=reason) for reason in errors)


def _dropped(evidence: Evidence) -> Iterator[Finding]:
    """npm leaves an optional dependency out without a word, if it finds no version."""
    for dependency, parents in evidence.traffic.pinned_by.items() if not evidence.exit_code else ():
        hold = evidence.traffic.holds.get(dependency[:2])
        if hold and dependency.version in hold.until and parents & evidence.account.sources.keys():
            finding = hold.finding(dependency.version)
            reason = f"{min(parents)} may need it, but {finding.reason}"
            yield finding._replace(reason=f"{reason}. `/sfw allow {min(parents)}` lets it in")


def _may_be_elsewhere(evidence: Evidence) -> bool:
    """Whether a name may be known to a host that we do not read, or to a user with a login."""
    lacks_a_login = any(each.name in evidence.withheld for each in only(Variable, evidence.facts))
    return lacks_a_login or any(each.kind == "contacted" for each in evidence.findings)


def _left_out(traffic: Traffic, facts: Sequence[Fact], output: str) -> Iterator[Finding]:
    """A finding for each package that the manager needed, and that a rule had left out."""
    complaint = symptoms.from_first(symptoms.NO_VERSION, output)
    wanted = only(Wanted, facts)
    for hold in traffic.holds.values():
        own = [fact for fact in wanted if key(fact.name) == key(hold.name)]
        pins = [f.version for f in [f for f in own if f.where == THE_COMMAND] or own]
        if version := _needed(hold, pins, complaint):
            yield hold.finding(version)
    yield from (each for each in traffic.hidden if _after(str(each.package), complaint))


def _missing_names(traffic: Traffic, facts: Sequence[Fact]) -> Iterator[Finding]:
    """A finding for each name that was asked for, and that no registry of the run knows."""
    for (registry, name), exists in traffic.exists.items():
        for fact in () if exists else only(Wanted, facts):
            if REGISTRIES[registry].normalise(fact.name) == name:
                yield Finding("no_such_name", fact.name, reason="the registry has no such package")
                break


def _needed(hold: Hold, pins: Sequence[str], complaint: str) -> str:
    """The version that the manager would have taken, if it failed for want of a held one.

    `pins` has an entry for each time that the command or the project asks for the package.
    """
    held = {plain_version(version): version for version in hold.until}
    newest = max(hold.until, key=version_order)
    mentions = _after(hold.name, complaint)
    if exact := [plain_version(pin) for pin in pins if pin]:
        return next((held[pin] for pin in exact if pin in held), "")
    if not hold.instead and (pins or mentions):
        return newest
    ranges = (RANGE.match(_BETWEEN.sub("", text, 1)) for text in mentions)
    fitting = (v for found in ranges if found for v in hold.until if satisfies(v, found[0]))
    return max(fitting, key=version_order, default="")


def _after(name: str, text: str) -> list[str]:
    """The rest of each line in which a package is named."""
    spelled = "[-_.]".join(map(re.escape, re.split("[-_.]", name)))
    return re.findall(rf"(?im)(?<![\w@/.-]){spelled}(?![\w/-]|\.\w)(?=(.{{0,80}}))", text)
