"""Follows one operation of a manager: to its scripts, its recipes and the command that it runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from ..managers import files
from ..managers.model import Kind, Operation
from ..managers.node.workspace import chosen_members, has_unread_manifest
from ..managers.task_runners import BUILD_TOOLS, RUNNERS, as_task
from ..shell.call import PRIVILEGED, Call
from ..shell.files import TooLarge
from ..shell.syntax import HOLE, Source, Word
from ..shell.walk import Walker
from .guesses import DOWNLOADS, written_downloads
from .sites import Note, Placement

LOOK_AT_FILES = 200  # its cost in the budget, whose unit is about one character of shell text
_MAX_LOOKS = 400  # at members of a workspace. Any further one is taken to mention a manager.
_BY_FILES = (Kind.SCRIPT, Kind.CARRIER, Kind.LOOK_UP)  # the project may make these download


class Operations:
    """Hands what each operation downloads to `placement`, and what it starts to `walker`."""

    def __init__(self, walker: Walker, placement: Placement) -> None:
        self._walker, self._values, self._placement = walker, walker.values, placement
        self.fetches: list[Operation] = []  # of a repository or an archive
        self._mentions: dict[tuple[str, str], bool] = {}  # by manifest and script
        self._answers: dict[tuple[object, ...], Operation | None] = {}

    def follow(self, op: Operation, call: Call) -> None:
        """Deal with the operation that `call` asks for."""
        is_here = bool(self._values.places) and not call.is_elsewhere
        at_first = self._placement.count
        publishes_with_scripts = (
            is_here and op.kind is Kind.PUBLISH and op.grammar.registry.name == "npm"
        )
        manifests = self._manifests(op) if op.kind is Kind.SCRIPT or publishes_with_scripts else {}
        if manifests is None:
            op = op._replace(kind=Kind.TASK, targets=())
        if is_here and op.kind is not Kind.FETCH:
            op = self._by_files(op.grammar.resolved, op) or op
        if op.kind is Kind.RECIPE:
            task = self._by_files(self._as_task, op) if is_here else None
            if task:
                self._placement.download([task], call)
            elif self._recipes_may_have_changed(op):
                self._placement.look_later(call, is_there=True)
            return

        if op.kind is Kind.SCRIPT or (publishes_with_scripts and manifests):
            self._package_scripts(op, call, manifests or {})
        self._follow_kind(op, call)
        if op.kind in _BY_FILES and self._values.places:
            self._follow_implied_download(op, call)
        if op.kind is Kind.PUBLISH:
            self._placement.needs_the_registry(call)
        before = self._placement.count
        self._follow_inner(op, call)
        if op.kind in (Kind.SCRIPT, Kind.CARRIER) and op.grammar.registry.name == "npm":
            needed = os.path.join(op.directory or ".", "" if manifests else "package.json")
            is_there = not self._values.is_unseen(needed)
            may_differ = not is_there or any(map(self._values.may_have_changed, manifests or ()))
            if may_differ and at_first == self._placement.count:
                self._placement.look_later(call, is_there)
        if is_here and op.kind is Kind.CARRIER and before == self._placement.count:
            self._in_members(op, call)

    def start_task(self, text: str, call: Call) -> None:
        """Deal with a call that runs `text`, which mentions a manager."""
        ops = [as_task(call.argv)]
        # There no shim can follow, so an install that is written out counts as one.
        if not self._values.places or any(link.role == PRIVILEGED for link in call.chain()):
            ops = written_downloads(text, self._values.spend) or ops
        self._placement.download(ops, call)

    def _follow_kind(self, op: Operation, call: Call) -> None:
        """Deal with what the operation itself does."""
        if op.kind in DOWNLOADS:
            self._placement.download([op], call)
        elif op.kind is Kind.UNCOVERED:
            note = Note(f"sfw cannot cover `{op.title}`", op, self._values.cwd)
            self._placement.notes.append(note)
        elif op.kind is Kind.FETCH:
            self.fetches.append(op)
        elif op.kind is Kind.FRONT:
            for argv in op.grammar.stands_for(op, self._values.last_known_directory):
                self._start(argv, call, op.directory)
        elif op.kind is Kind.LOOK_UP:
            self._placement.needs_the_registry(call)

    def _follow_implied_download(self, op: Operation, call: Call) -> None:
        """The project's files may have the manager install first, as pnpm does before a script."""
        if not os.access(self._values.last_known_directory, os.F_OK):
            self._walker.missed_a_script = True
        elif implied := self._by_files(op.grammar.on_the_way, op):
            self._placement.download([implied], call)

    def _by_files(
        self, question: Callable[[Operation, str], Operation | None], op: Operation
    ) -> Operation | None:
        """The answer for the current directory, which is worked out only once."""
        cwd = self._values.cwd or ""
        key = (question, cwd, op.argv)
        if key not in self._answers:
            self._values.spend(LOOK_AT_FILES // 8)
            self._answers[key] = question(op, self._values.last_known_directory)
        return self._answers[key]

    def _as_task(self, op: Operation, cwd: str) -> Operation | None:
        """Unseen recipes count as a mention. Those for a new build folder lie above it."""
        from .mentions import recipes_mention

        folder = self._values.path(op.directory)
        named = [op.directory or ".", *op.arguments.values("-f")]
        is_missing = op.program not in BUILD_TOOLS and not os.path.isdir(folder)
        is_unseen = is_missing or any(map(self._values.is_unseen, named))
        is_task = is_unseen or self._values.has_written_recipes or recipes_mention(op, cwd)
        return op._replace(kind=Kind.TASK) if is_task else None

    def _recipes_may_have_changed(self, op: Operation) -> bool:
        usual = RUNNERS[op.program].recipes if op.program in RUNNERS else "pyproject.toml"
        names = [*usual.split(), *op.arguments.values("-f")]
        return any(self._values.may_have_changed(os.path.join(op.directory, n)) for n in names)

    def _follow_inner(self, op: Operation, call: Call) -> None:
        """Follow the command that the manager runs, as in `uv run pip install x`."""
        if op.code:
            self._walker.child(Source(op.code), call)
        elif op.inner_as:
            self._start((*op.inner_as.split(), *op.argv[op.inner + 1 :]), call, op.directory)
        elif op.inner:
            self._walker.carry(call, op.inner, op.directory)

    def _in_members(self, op: Operation, call: Call) -> None:
        """The command of `pnpm -r exec make` finds other files in each member of a workspace."""
        folder = self._values.path(op.directory)
        if op.grammar.registry.name != "npm" or HOLE in folder:
            return
        text = op.code or " ".join(op.argv[op.inner :] if op.inner else ())
        for path in chosen_members(op._replace(targets=()), folder) if text else ():
            if self._is_mentioned(path, text):
                return self.start_task(text, call)

    def _is_mentioned(self, manifest: str, text: str) -> bool:
        from .mentions import is_mentioned

        if (manifest, text) not in self._mentions:
            if len(self._mentions) >= _MAX_LOOKS:
                return True
            self._values.spend(LOOK_AT_FILES)
            self._mentions[manifest, text] = is_mentioned(os.path.dirname(manifest), text)
        return self._mentions[manifest, text]

    def _start(self, argv: Sequence[str], call: Call, directory: str) -> None:
        """Follow a command that is not written in the text, so that its prefix goes on `call`."""
        words = [call.words[0], *(Word(text, -1, -1) for text in argv)]
        self._walker.carry(call._replace(words=words), 1, directory)

    def _manifests(self, op: Operation) -> dict[str, files.Table] | None:
        """Those whose scripts `op` runs, by path; None if one of them cannot be read."""
        values = self._values
        if not values.places:
            return {}
        start = values.path(op.directory)
        folder = values.last_known_directory if HOLE in start else start
        members = chosen_members(op, folder)
        if has_unread_manifest(op, folder, members):
            return None
        try:  # an earlier command of the same text may write it
            nearest = None if members else values.nearest(folder, "package.json")
        except TooLarge:
            return None
        if not nearest:
            return members
        values.spend(len(nearest[1]) // 16)
        manifest = files.certain_json(nearest[1])
        return None if manifest is None else {nearest[0]: manifest}

    def _package_scripts(
        self, op: Operation, call: Call, manifests: dict[str, files.Table]
    ) -> None:
        """The call is a task if a script that `op` runs mentions a manager."""
        if not manifests:
            self._walker.missed_a_script = True
        for path, manifest in manifests.items():
            text = "\n".join(op.grammar.scripts(op, manifest))
            if self._is_mentioned(path, text):
                return self.start_task(text, call)
