"""The decision table."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from ..config import SFWConfig
from ..ecosystems.model import Fact, FactKind, Kind, Operation
from ..policy import rules as policy
from ..policy.allowlist import MAX_LENGTH as MAX_TOOL_LENGTH
from ..policy.allowlist import is_for_tool
from ..result import Refusal
from ..shell.syntax import HOLE, Command, TooComplex, shown
from ..shell.walk import MAX_LENGTH
from .names import names_manager
from .scan import Scan
from .sites import Note, Site

_BLANK = re.compile(r"(?>(?:[\s;]|#[^\n]*\n?)*)")
_EXPANDS = re.compile(r"[*?{~]")


class Situation(NamedTuple):
    cwd: str | None  # None on a backend whose files cannot be seen
    redirects: bool = True  # a foreground call, with the sfw tool at hand
    routed: Callable[[Sequence[str]], int] | None = None
    trust_own: bool = False  # a typed `hermes-sfw exec` counts as routed


class Rules(NamedTuple):
    config: SFWConfig
    locked: Collection[str] = ()
    sfw_needs_install: Callable[[], bool] = lambda: False


class Action(StrEnum):
    """What the guard does with a call, from the least it can do to the most."""

    ALLOW = "allow"
    ROUTE = "route"
    REDIRECT = "redirect"
    DENY = "deny"


class Decision(NamedTuple):
    action: Action
    reason: str
    sites: Sequence[Site] = ()
    notes: Sequence[str] = ()  # what goes unchecked
    packages: Sequence[str] = ()
    tool_command: str = ""
    workdir: str = ""
    unseen_script: bool = False  # it runs a script that does not exist yet
    cwd: str | None = None  # where it leaves the shell


def decide(text: str, situation: Situation, rules: Callable[[], Rules]) -> Decision:
    """`rules` is called only when the text holds something to rule on."""
    try:
        if len(text) > MAX_LENGTH:
            raise TooComplex("it is longer than 1 MB")
        scan = Scan(text, situation.cwd, situation.routed, situation.trust_own)
    except (TooComplex, RecursionError) as limit:
        if not names_manager(text) or rules().config.guard == "off":
            return Decision(
                Action.ALLOW, "the text is past the guard's limits, and names no package manager"
            )
        why = limit if isinstance(limit, TooComplex) else "it is nested too deeply"
        return Decision(
            Action.DENY, f"the text names a package manager but cannot be read: {why}. Split it up."
        )
    cwd = scan.values.places[-1] if scan.values.places else None
    if not (scan.sites or scan.notes or scan.denials or scan.fetches):
        return Decision(
            Action.ALLOW, "it downloads nothing", unseen_script=scan.missed_a_script, cwd=cwd
        )
    return _rule(text, scan, situation, rules())._replace(
        unseen_script=scan.missed_a_script, cwd=cwd
    )


def _rule(text: str, scan: Scan, situation: Situation, rules: Rules) -> Decision:
    config, sites, notes = rules.config, list(scan.sites.values()), list(scan.notes)
    if config.guard == "off":
        return Decision(Action.ALLOW, "the guard is off")
    if any(map(_installs_sfw, sites)) and rules.sfw_needs_install():
        sites = [site for site in sites if not _installs_sfw(site)]
        exempt = ["sfw itself is installed without the firewall, since it is missing or broken"]
    else:
        exempt = []
    ops = [task.op for site in sites for task in site.tasks] + [n.op for n in notes if n.op]
    facts = [(op, list(op.ecosystem.command_facts(op))) for op in ops]
    wanted = (fact.value for _, stated in facts for fact in stated if fact.kind is FactKind.WANTED)
    packages = list(dict.fromkeys(wanted))
    denials: list[str | Refusal | None] = list(scan.denials)
    unrouted = {id(note.op) for note in notes}
    for op, stated in facts:
        if config.problems and op.kind in (Kind.INSTALL, Kind.UNCOVERED):
            denials.append(config.complaint)
        if situation.cwd is None:
            stated = policy.taken_as_sources(stated)
        if id(op) in unrouted:
            stated = [fact for fact in stated if fact.kind is not FactKind.PROXY]
            stated.append(Fact(FactKind.SOURCE, f"`{op.title}`", "it runs outside the firewall"))
        denials.append(policy.objection(config, rules.locked, op, stated))
    for op in scan.fetches:
        denials.append(policy.objection(config, rules.locked, op, []))
    if config.unchecked == "block":
        denials += [policy.blocked_by_setting(note.reason) for note in notes]
    if denial := next(filter(None, denials), ""):
        return Decision(Action.DENY, shown(str(denial)), packages=packages)
    said = [*exempt, *dict.fromkeys(map(_unchecked, notes))]
    decision = Decision(Action.ALLOW, "; ".join(said) or "it downloads nothing", (), said, packages)
    if not sites:
        return decision
    op = sites[0].tasks[0].op
    reason = f"`{shown(op.title)}` {_DOES[op.kind]}"
    if config.guard == "redirect" and situation.redirects and len(sites) == 1 and not said:
        if call := _tool_call(text, scan.commands, sites[0]):
            return Decision(Action.REDIRECT, reason, sites, (), packages, *call)
    return decision._replace(action=Action.ROUTE, reason=reason, sites=sites)


_DOES = {
    Kind.INSTALL: "is a dependency operation",
    Kind.RUNNER: "can download a package and run it",
    Kind.IMPLICIT: "may download on the way",
}


def _unchecked(note: Note) -> str:
    return f"{shown(note.reason)}; it was not checked by Socket Firewall"


def _installs_sfw(site: Site) -> bool:
    op: Operation = site.tasks[0].op
    options = {option.name for option in op.arguments.options}
    return (
        (op.program, op.verb) in (("npm", "install"), ("pnpm", "add"))
        and not site.whole
        and not site.guessed
        and not site.call.command.assignments
        and bool(re.fullmatch(r"sfw(?:@[\w.^~]+)?", " ".join(op.targets)))
        and bool(options & {"-g", "--global"})
        and options <= {"-g", "--global", "-f", "--force", "--no-fund", "--no-audit", "--prefix"}
    )


def _tool_call(text: str, commands: Sequence[Command], site: Site) -> tuple[str, str] | None:
    """The tool's `command` and `workdir`, when the text is `[cd DIR &&] OP [2>&1] [| tail]`."""
    op, command = site.tasks[0].op, site.call.command
    if site.whole or site.guessed or site.call.parent or len(site.tasks) > 1 or not is_for_tool(op):
        return None
    starts = [each.start for each in commands]
    if len(commands) > 4 or any(map(_is_dynamic, commands)) or command.start not in starts:
        return None
    place = starts.index(command.start)
    workdir, position = "", 0
    for index, each in enumerate(commands):
        gap, name = text[position : each.start].replace("\\\n", "").strip(), each.words[0].text
        joint = "|" if index > place else "&&"
        if not (gap == joint if index else _BLANK.fullmatch(gap + "\n")):
            return None
        if index < place:
            if place > 1 or name != "cd" or len(each.words) != 2 or each.words[1].text[:1] in "-":
                return None
            workdir = each.words[1].text
        elif index > place and name not in ("tail", "head"):
            return None
        position = each.end
    words = command.words[-len(op.argv) :]
    given = text[words[0].start : words[-1].end]
    if not given.isprintable() or "2>&1" in given:
        given = shlex.join(op.argv)
    if (
        not _BLANK.fullmatch(text[position:])
        or len(given) > MAX_TOOL_LENGTH
        or not given.isprintable()
    ):
        return None
    return given, workdir


def _is_dynamic(command: Command) -> bool:
    """Whether it needs a shell: the tool would take its words as they are written."""
    if command.assignments or not command.words:
        return True
    if any((r.operator, r.target.text) != ("2>&", "1") for r in command.redirects):
        return True
    for word in command.words:
        bare = "".join(piece.text for piece in word.spelled() if not piece.quoting)
        home = command.words[0].text == "cd" and word.text[:2] in ("~", "~/")
        if HOLE in word.text or _EXPANDS.search(re.sub(r"(?<=.)~", "", bare[home:])):
            return True
    return False
