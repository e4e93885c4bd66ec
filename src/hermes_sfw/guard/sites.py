"""Where a prefix would cover a download, or why none can."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..ecosystems.model import Kind, Operation, Task
from ..shell.call import BUILTIN, ELSEWHERE, FUNCTION, PRIVILEGED, Call
from ..shell.edit import Locator, Spot
from ..shell.syntax import shown
from ..shell.values import Values

# More roles of a call: a prefix that we issued, a typed `sfw`, our own command line typed.
ROUTED, SFW, OWN = "routed", "sfw", "own"
_SETTING = re.compile(r"(?i)(?:p?npm_config|pip|uv|yarn|cargo|bun)_.*|.*_proxy")


class Site(NamedTuple):
    spot: Spot
    call: Call  # the prefix goes in front of it
    tasks: list[Task]
    whole: bool  # the manager is started further in
    script: bool  # by code of the user's own
    guessed: bool  # the program's name is not known until run time


class Note(NamedTuple):
    reason: str
    op: Operation | None = None


class Placement:
    """Sorts downloads into sites, notes and denials."""

    def __init__(self, values: Values, trust_own: bool) -> None:
        self.sites: dict[int, Site] = {}
        self.notes: list[Note] = []
        self.denials: list[str] = []
        self._values, self._trust_own = values, trust_own
        self._locator = Locator()
        self._publishing: set[int] = set()
        self._shell_only: set[int] = set()

    def needs_the_shell(self, call: Call) -> None:
        if spot := self._locator.locate(call.command.source, call.words[0].start):
            self._shell_only.add(spot.offset)

    def publishes(self, call: Call) -> None:
        if anchor := self._anchor(list(call.chain())):
            self._publishing.add(anchor[1].offset)

    def finish(self) -> None:
        for offset in self._shell_only & self.sites.keys():
            title = shown(self.sites[offset].tasks[0].op.title)
            self.denials.append(
                f"`{title}` is started by a variable that also starts a shell function or a builtin"
                " such as cd, which routing would break. Call the package manager by its name."
            )
        reason = "the script also publishes, which sfw breaks, so it runs as it is"
        for offset in self._publishing & self.sites.keys():
            if self.sites[offset].script:
                tasks = self.sites.pop(offset).tasks
                self.notes += [Note(f"`{task.op.title}`: {reason}", task.op) for task in tasks]

    def download(self, ops: Sequence[Operation], call: Call, guessed: bool = False) -> None:
        """`ops` are the readings of one call."""
        op, chain = ops[0], list(call.chain())
        title = shown(" ".join(call.argv[: op.head]) + " " + op.verb).strip()
        roles = {link.role for link in chain}
        place, spot = self._anchor(chain) or (len(chain), None)
        inside, anchor = chain[:place], chain[min(place, len(chain) - 1)]
        script = not spot or any(link.command is not anchor.command for link in inside)
        cwd = self._values.places[-1] if self._values.places else ""
        if script and cwd and op.ecosystem.is_local(op, cwd):
            return
        if ELSEWHERE in roles:
            self.notes.append(Note(f"`{title}` runs on another machine or in a container", op))
        elif ROUTED in roles and (not spot or _is_covered(anchor)):
            pass
        elif PRIVILEGED in roles:
            self.denials.append(
                f"`{title}` would run as another user, where the firewall cannot follow. Run it"
                " without that: use a virtual environment, or a prefix in the home directory."
            )
        elif not spot:
            self._unroutable(title, op, chain)
        elif not (self._trust_own and OWN in roles):
            whole = any(link.role != SFW for link in [*inside, anchor][1:])
            env = self._changed(inside, call) if whole else {}
            tasks = [Task(op, cwd, env) for op in ops]
            if earlier := self.sites.get(spot.offset):
                self._values.spend(len(earlier.tasks))
                tasks = earlier.tasks + [task for task in tasks if task not in earlier.tasks]
                whole, script = whole or earlier.whole, script or earlier.script
            self.sites[spot.offset] = Site(spot, anchor, tasks, whole, script, guessed)

    def _unroutable(self, title: str, op: Operation, chain: Sequence[Call]) -> None:
        call = chain[0]
        may_not_run = call.command.function or op.kind is Kind.IMPLICIT
        from_a_file = call.command.source.parent is None and not call.command.source.editable
        if may_not_run and from_a_file:
            self.notes.append(Note(f"a sourced file may run `{title}` outside the firewall"))
        else:
            self.denials.append(
                f"`{title}` would run inside the terminal's own shell (source, eval, alias or"
                " trap), where it cannot be routed. Run the script with bash, or write the"
                " command out."
            )

    def _anchor(self, chain: Sequence[Call]) -> tuple[int, Spot] | None:
        """The innermost call that can take a prefix. A typed sfw is replaced, so it is outside."""
        typed = [index for index, link in enumerate(chain) if link.role in (SFW, OWN)]
        for index in range(typed[-1] if typed else 0, len(chain)):
            link = chain[index]
            if link.role not in (BUILTIN, FUNCTION):
                if spot := self._locator.locate(link.command.source, link.words[0].start):
                    return index, spot
        return None

    def _changed(self, inside: Sequence[Call], call: Call) -> dict[str, str]:
        """The managers' variables that are set between the prefix and the manager."""
        variables = self._values.variables
        pairs = [f"{name}={values[0]}" for name, values in variables.items() if values]
        for link in [*reversed(inside), call]:
            pairs += [self._values.text(word.text) for word in link.command.assignments]
            if link.parent and link.parent.name == "env":
                own = link.parent.argv[1 : -len(link.words)]
                pairs += [word if "=" in word else word + "=" for word in own]
                if any(word in ("-", "-i", "--ignore-environment") for word in own):
                    pairs.append("HTTPS_PROXY=")
        self._values.spend(len(pairs))
        split = (pair.partition("=") for pair in pairs)
        return {name: shown(value) for name, _, value in split if _SETTING.fullmatch(name)}


def _is_covered(anchor: Call) -> bool:
    return anchor.role == ROUTED or bool(anchor.parent and anchor.parent.role == ROUTED)
