"""Decides what to do with shell text: allow, route, redirect or deny it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from ..config import SFWConfig
from ..managers.facts import Fact, NoProxy, OtherProxy, Source, Wanted, only
from ..managers.model import Kind, Operation
from ..policy.rules import blocked_by_setting, cannot_be_strict, objection, taken_as_sources
from ..result import Refusal
from ..shell.syntax import TooComplex, shown
from ..shell.walk import MAX_LENGTH
from .bootstrap import installs_sfw
from .names import names_manager
from .redirect import as_tool_command
from .scan import Scan
from .sites import Note, Site
from .wrappers import PrefixLength

_NO_DOWNLOAD = "it downloads nothing"
_NONE_VISIBLE = "no download is visible in it"
# Programs that start no other, and install nothing.
_HARMLESS = frozenset(
    "[ cat cd chmod cp cut date diff du echo false file grep head ln ls mkdir mv printf ps pwd rm"
    " sleep stat tail tee test touch tr true uniq wc which".split()
)
_SFW_IS_EXEMPT = "sfw itself is installed without the firewall, since it is missing or broken"
_WHAT_IT_DOES = {
    Kind.INSTALL: "is a dependency operation",
    Kind.RUNNER: "can download a package and run it",
    Kind.IMPLICIT: "may download on the way",
    Kind.TASK: "may start a package manager",
    Kind.LOOK_UP: "needs the registry, to which the door is closed",
}


class Situation(NamedTuple):
    """Where and how the text is about to run."""

    cwd: str | None  # None on a backend whose files cannot be seen
    redirects: bool = True  # a foreground call, with the sfw tool at hand
    routed: PrefixLength | None = None  # recognises our prefixes
    trust_own: bool = False  # a typed `hermes-sfw exec` counts as routed
    has_a_door: bool = False  # `unchecked: block` reaches this terminal, so look-ups get a prefix
    can_route: bool = True  # if not, a download is denied, so only one that is written out counts


class Rules(NamedTuple):
    """The user's settings and the profile's state, as far as a decision needs them."""

    config: SFWConfig
    locked: Collection[str] = ()  # the names of locked packages
    sfw_needs_install: Callable[[], bool] = lambda: False  # sfw is missing or broken


class Action(StrEnum):
    """What the guard does with a call, from the least it can do to the most."""

    ALLOW = "allow"
    ROUTE = "route"
    REDIRECT = "redirect"
    DENY = "deny"


class Decision(NamedTuple):
    """What to do with a call, and why."""

    action: Action
    reason: str
    sites: Sequence[Site] = ()  # where a prefix must go
    notes: Sequence[str] = ()  # what goes unchecked
    packages: Sequence[str] = ()  # those that the text asks for by name
    tool_command: str = ""  # for a redirect: the `command` to give the sfw tool
    unchecked_in: str | None = None  # the directory of the first download that goes unchecked
    unseen_script: bool = False  # it runs a script that does not exist yet
    cwd: str | None = None  # where it leaves the shell
    entered: Sequence[str] = ()  # the directories on its way, where it may stop if a step fails
    is_harmless: bool = False  # every program in it is known to download nothing


class _Download(NamedTuple):
    """An operation in the text, with what its command line says."""

    op: Operation
    facts: list[Fact]
    can_be_routed: bool


def decide(text: str, situation: Situation, rules: Callable[[], Rules]) -> Decision:
    """Read the text and decide; `rules` is called only when there is something to rule on."""
    if len(text) > MAX_LENGTH:
        return _past_the_limits(text, "it is longer than 1 MB", rules)
    try:
        scan = Scan(text, situation.cwd, situation.routed, situation.trust_own, situation.can_route)
    except TooComplex as limit:
        return _past_the_limits(text, str(limit), rules)
    except RecursionError:
        return _past_the_limits(text, "it is nested too deeply", rules)
    if scan.look_ups and situation.has_a_door and rules().config.closes_the_door:
        scan.sites.update({at: site for at, site in scan.look_ups.items() if at not in scan.sites})
    unseen, cwd, entered = scan.missed_a_script, scan.values.cwd, scan.values.entered
    if scan.sites or scan.notes or scan.denials or scan.fetches:
        decision = _rule(text, scan, situation, rules())
        return decision._replace(unseen_script=unseen, cwd=cwd, entered=entered)
    is_harmless = _is_harmless(scan)
    reason = _NO_DOWNLOAD if is_harmless else _NONE_VISIBLE
    return Decision(
        Action.ALLOW,
        reason,
        unseen_script=unseen,
        cwd=cwd,
        entered=entered,
        is_harmless=is_harmless,
    )


def _is_harmless(scan: Scan) -> bool:
    for command in scan.commands:
        is_known = not command.words or command.words[0].text in _HARMLESS
        if not (is_known or id(command) in scan.harmless):
            return False
    return True


def _past_the_limits(text: str, why: str, rules: Callable[[], Rules]) -> Decision:
    """Text that cannot be read is denied if it names a manager."""
    if names_manager(text) and rules().config.guard != "off":
        reason = f"the text names a package manager but cannot be read: {why}. Split it up."
        return Decision(Action.DENY, reason)
    reason = "the text is past the guard's limits, and names no package manager"
    return Decision(Action.ALLOW, reason)


def _rule(text: str, scan: Scan, situation: Situation, rules: Rules) -> Decision:
    """Apply the user's rules to what the scan found."""
    if rules.config.guard == "off":
        return Decision(Action.ALLOW, "the guard is off")
    sites, notes = _sites_and_notes(scan, rules)
    downloads = _downloads(sites, scan.notes)
    packages = _wanted_packages(downloads)

    refusal = _first_refusal(scan, downloads, situation, rules)
    if refusal is not None:
        return Decision(Action.DENY, shown(str(refusal)), packages=packages)
    if not sites:
        reason = "; ".join(notes) or _NONE_VISIBLE
        directory = next((note.cwd for note in scan.notes), None)
        return Decision(Action.ALLOW, reason, (), notes, packages, unchecked_in=directory)

    op = sites[0].ops[0]
    reason = f"`{shown(op.title)}` {_WHAT_IT_DOES[op.kind]}"
    if op.is_unlisted:
        reason = f"`{shown(op.title)}` is not known to download nothing"
    may_redirect = rules.config.guard == "redirect" and situation.redirects
    if may_redirect and len(sites) == 1 and not notes:
        if command := as_tool_command(text, scan.commands, sites[0]):
            return Decision(Action.REDIRECT, reason, sites, packages=packages, tool_command=command)
    return Decision(Action.ROUTE, reason, sites, notes, packages)


def _sites_and_notes(scan: Scan, rules: Rules) -> tuple[list[Site], list[str]]:
    """The sites that need the firewall, and a sentence for each thing that goes without it."""
    sites = list(scan.sites.values())
    reasons = dict.fromkeys(shown(note.reason) for note in scan.notes)
    notes = [f"{reason}; it was not checked by Socket Firewall" for reason in reasons]
    if any(map(installs_sfw, sites)) and rules.sfw_needs_install():
        return [site for site in sites if not installs_sfw(site)], [_SFW_IS_EXEMPT, *notes]
    return sites, notes


def _downloads(sites: Sequence[Site], notes: Sequence[Note]) -> list[_Download]:
    routed = [_Download(op, op.facts, can_be_routed=True) for site in sites for op in site.ops]
    unrouted = [_Download(note.op, note.op.facts, can_be_routed=False) for note in notes if note.op]
    return routed + unrouted


def _wanted_packages(downloads: Sequence[_Download]) -> list[str]:
    facts = (fact for download in downloads for fact in download.facts)
    return list(dict.fromkeys(each.name for each in only(Wanted, facts)))


def _first_refusal(
    scan: Scan, downloads: Sequence[_Download], situation: Situation, rules: Rules
) -> Refusal | None:
    """Why the text must not run, if there is a reason."""
    if scan.denials:
        return Refusal(scan.denials[0])
    for download in downloads:
        if refusal := _refusal_of(download, situation, rules):
            return refusal
    for op in scan.fetches:
        if refusal := objection(rules.config, rules.locked, op, []):
            return refusal
    if scan.notes and rules.config.unchecked == "block":
        return blocked_by_setting(scan.notes[0].reason)
    return None


def _refusal_of(download: _Download, situation: Situation, rules: Rules) -> Refusal | None:
    op, facts = download.op, download.facts
    if rules.config.problems and op.kind in (Kind.INSTALL, Kind.UNCOVERED):
        return Refusal(rules.config.complaint)
    if situation.cwd is None and download.can_be_routed and op.kind is Kind.INSTALL:
        if refusal := cannot_be_strict(rules.config, is_local=False):
            return refusal
    if situation.cwd is None:
        facts = taken_as_sources(facts)
    if not download.can_be_routed:
        # With no firewall to get around, a proxy is no matter, but all that arrives is unchecked.
        facts = [fact for fact in facts if not isinstance(fact, OtherProxy | NoProxy)]
        facts.append(Source(f"`{op.title}`", "it runs outside the firewall"))
    return objection(rules.config, rules.locked, op, facts)
