"""Where a prefix would cover a download, or why none can."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..managers.launch import launched
from ..managers.model import Kind, Operation
from ..managers.task_runners import as_task
from ..shell.call import BUILTIN, ELSEWHERE, FUNCTION, PRIVILEGED, Call
from ..shell.edit import Locator, Spot
from ..shell.syntax import HOLE, shown
from ..shell.values import Values

# More values of `Call.role`.
ROUTED = "routed"  # a prefix that we issued
SFW = "sfw"  # an `sfw` that the agent typed
OWN = "own"  # our own command line, typed by the agent

REPEATERS = ("find", "xargs", "parallel")  # they fill in a command, or choose its directory


class Site(NamedTuple):
    """A place in the text where a prefix would put downloads behind the firewall."""

    spot: Spot  # where the prefix goes
    call: Call  # the prefix goes in front of it
    ops: list[Operation]  # the downloads that it covers
    whole: bool  # the call is not the manager itself, but starts it further in
    guessed: bool  # the name of the program, or of its script, is not known until run time

    @property
    def is_task(self) -> bool:
        """Whether the call is sure to be a program that may start a manager."""
        return not self.guessed and (self.whole or any(op.kind is Kind.TASK for op in self.ops))

    @property
    def lead(self) -> str:
        """What goes before the prefix. `poetry run` takes all options before a `--` for its own."""
        parent = self.call.parent
        if not (parent and _follows_poetry(self.call)):
            return ""
        return "" if "--" in parent.argv[: len(parent.argv) - len(self.call.argv)] else "-- "


class Note(NamedTuple):
    """Something that runs without the firewall, or cannot be read."""

    reason: str
    op: Operation | None = None  # the download, if it is known
    cwd: str | None = None  # where it runs, if that is known


class _Anchor(NamedTuple):
    """The call that takes the prefix for a download."""

    spot: Spot
    call: Call
    inside: Sequence[Call]  # the calls that it starts on the way to the manager, innermost first

    @property
    def runs_a_script(self) -> bool:
        """Whether the manager is written somewhere other than in the anchor's own command."""
        return any(link.command is not self.call.command for link in self.inside)

    @property
    def is_routed(self) -> bool:
        """Whether it is a prefix of ours, or stands right behind one."""
        parent = self.call.parent
        return self.call.role == ROUTED or (parent is not None and parent.role == ROUTED)


class Placement:
    """Sorts downloads into sites, notes and denials."""

    def __init__(self, values: Values, trust_own: bool, can_route: bool) -> None:
        self.sites: dict[int, Site] = {}  # by offset in the text
        self.notes: list[Note] = []
        self.denials: list[str] = []
        self.look_ups: dict[int, Site] = {}  # calls that use a registry and download nothing
        self._has_missed_one = False  # an unseen script could take no prefix
        self.count = 0  # of the downloads so far
        self._values, self._trust_own, self._can_route = values, trust_own, can_route
        self._locator = Locator()
        self._shell_only: set[int] = set()  # offsets of calls that may be builtins or functions

    def needs_the_shell(self, call: Call) -> None:
        """Take note that a prefix in front of this call could break a builtin or a function."""
        if spot := self._locator.locate(call.command.source, call.words[0].start):
            self._shell_only.add(spot.offset)

    def needs_the_registry(self, call: Call) -> None:
        """Take note of a call that the closed door would stop, unless it gets a prefix."""
        chain = list(call.chain())
        anchor = self._anchor(chain)
        is_out_of_reach = any(link.role in (ELSEWHERE, PRIVILEGED) for link in chain)
        if anchor and not (anchor.is_routed or is_out_of_reach):
            op = as_task(call.argv)._replace(kind=Kind.LOOK_UP)
            self.look_ups[anchor.spot.offset] = Site(anchor.spot, anchor.call, [op], False, False)

    def finish(self) -> None:
        """Once all is read, if there is a site: deal with what a verdict must not pass over."""
        if self._has_missed_one and self.count:
            self.notes.append(Note("a script that cannot be read beforehand may install"))
        for offset in self._shell_only & self.sites.keys():
            if all(op.is_unlisted and op.kind is Kind.TASK for op in self.sites[offset].ops):
                del self.sites[offset]
                continue
            title = shown(self.sites[offset].ops[0].title)
            self.denials.append(
                f"`{title}` is started by a variable that also starts a shell function or a builtin"
                " such as cd, which routing would break. Call the package manager by its name."
            )

    def look_later(self, call: Call, is_there: bool = False) -> bool:
        """Leave a script that cannot be seen now to `exec`, which reads it when it is to run.

        A repeater becomes one task, so that its many commands cost nothing. In a function, a prefix
        before `"$@"` could break other calls. One that `is_there` has been read, but may change.
        """
        chain = list(call.chain())
        if not (self._can_route and self._values.places) or call.is_elsewhere:
            return False
        if repeaters := [link for link in chain if link.name in REPEATERS]:
            return self.route_if_possible(as_task(repeaters[-1].argv), repeaters[-1])
        is_written_out = HOLE not in call.command.words[0].text
        is_plain = is_written_out or all(link.role != FUNCTION for link in chain)
        op = as_task(call.argv)._replace(is_unlisted=True)  # it is not known to download nothing
        if is_plain and self.route_if_possible(op, call, guessed=True):
            return True
        is_unnamed = any(HOLE in word for word in call.argv[:2])
        self._has_missed_one |= not is_there and (is_unnamed or not is_plain)
        return False

    def route_if_possible(self, op: Operation, call: Call, guessed: bool = False) -> bool:
        """For a call that shows no download, and so is left alone where it can take no prefix."""
        chain = list(call.chain())
        if self._trust_own and any(link.role == OWN for link in chain):
            return True
        anchor = self._anchor(chain)
        is_plain = not {link.role for link in chain} & {ELSEWHERE, PRIVILEGED, ROUTED}
        if anchor and is_plain and self._values.places:
            self._add_site(anchor, [op], call, guessed)
            return True
        return any(link.role == ROUTED for link in chain)

    def download(self, ops: Sequence[Operation], call: Call, guessed: bool = False) -> None:
        """Record a call that downloads; `ops` holds each operation that it may be."""
        op, chain = ops[0], list(call.chain())
        anchor = self._anchor(chain)
        if self._runs_a_local_program(op, anchor):
            return
        self.count += 1
        if op.kind in (Kind.RUNNER, Kind.TASK):  # it may generate a project
            self._values.has_brought_files = True
        roles = {link.role for link in chain}
        is_a_remote_task = op.kind is Kind.TASK and not self._values.places
        already_routed = ROUTED in roles and (anchor is None or anchor.is_routed)
        if ELSEWHERE in roles or is_a_remote_task:
            self._elsewhere(op, call)
        elif already_routed:
            return
        elif PRIVILEGED in roles or anchor is None:
            self._unroutable(op, call, as_another_user=PRIVILEGED in roles)
        elif not (self._trust_own and OWN in roles):
            self._add_site(anchor, ops, call, guessed)

    def _runs_a_local_program(self, op: Operation, anchor: _Anchor | None) -> bool:
        """Whether a script's runner, such as `npx tsc`, will find its program in the project."""
        in_a_script = anchor is None or anchor.runs_a_script
        cwd = self._values.cwd
        return bool(in_a_script and cwd and op.grammar.is_local(op, cwd))

    def _add_site(
        self, anchor: _Anchor, ops: Sequence[Operation], call: Call, guessed: bool
    ) -> None:
        """Add a site, or add to the one that is already at the anchor."""
        around_manager = [*anchor.inside, anchor.call][1:]
        whole = any(link.role != SFW for link in around_manager)
        earlier = self.sites.get(anchor.spot.offset, Site(anchor.spot, call, [], False, guessed))
        self._values.spend(len(earlier.ops))
        ops = earlier.ops + [op for op in ops if op not in earlier.ops]
        whole = whole or earlier.whole or anchor.runs_a_script
        # Behind a name that is written out, there is a task whatever a variable in it holds.
        guessed = guessed and not anchor.runs_a_script
        self.sites[anchor.spot.offset] = Site(anchor.spot, anchor.call, ops, whole, guessed)

    def _elsewhere(self, op: Operation, call: Call) -> None:
        """Record a download on another machine or in a container."""
        may_name_an_image = op.is_unlisted and call.is_elsewhere  # as in `docker run bun X`
        if not may_name_an_image:
            reason = f"`{_as_typed(op, call)}` runs on another machine or in a container"
            self.notes.append(Note(reason, op))

    def _unroutable(self, op: Operation, call: Call, as_another_user: bool) -> None:
        """Record a download on this machine that no prefix can reach."""
        title = _as_typed(op, call)
        may_not_run = call.command.function or op.kind is Kind.IMPLICIT
        from_a_file = call.command.source.parent is None and not call.command.source.editable
        if op.kind is Kind.TASK:
            self.notes.append(Note(f"`{title}` may install, where the firewall cannot follow", op))
        elif as_another_user:
            self.denials.append(
                f"`{title}` would run as another user, where the firewall cannot follow. Run it"
                " without that: use a virtual environment, or a prefix in the home directory."
            )
        elif may_not_run and from_a_file:
            self.notes.append(Note(f"a sourced file may run `{title}` outside the firewall"))
        else:
            self.denials.append(
                f"`{title}` would run inside the terminal's own shell (source, eval, alias or"
                " trap), where it cannot be routed. Run the script with bash, or write the"
                " command out."
            )

    def _anchor(self, chain: Sequence[Call]) -> _Anchor | None:
        """The innermost call that can take a prefix, outside any sfw that the agent typed."""
        typed = [index for index, link in enumerate(chain) if link.role in (SFW, OWN)]
        for index in range(typed[-1] if typed else 0, len(chain)):
            link = chain[index]
            further_out = (each for each in chain[index + 1 :] if each.command is link.command)
            if any(map(_follows_poetry, further_out)) or any(map(_rewrites, chain[index + 1 :])):
                continue
            if link.role not in (BUILTIN, FUNCTION):
                if spot := self._locator.locate(link.command.source, link.words[0].start):
                    return _Anchor(spot, link, chain[:index])
        return None


def _rewrites(call: Call) -> bool:
    """Whether it fills in a mark that a prefix may contain, as `xargs -I p` does."""
    mark = r" (?:-\w*[IJ] ?|-i|--replace=)[\w./-]+ "
    return call.name in ("xargs", "parallel") and bool(re.search(mark, " ".join(call.argv)))


def _follows_poetry(call: Call) -> bool:
    """Whether it stands right after `poetry run`, the only place there for a prefix."""
    parent = call.parent
    return bool(parent and parent.command is call.command and launched(parent.argv)[0] == "poetry")


def _as_typed(op: Operation, call: Call) -> str:
    """The manager as the call starts it, and the verb: `python -m pip install`."""
    return shown(" ".join(call.argv[: op.head]) + " " + op.verb).strip()
