"""Finds each download in shell text, and each command that may start one."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..managers import BY_PROGRAM, recognise
from ..managers.launch import launched, plain_name, python_run
from ..managers.model import Kind
from ..managers.options import OptionRules
from ..managers.task_runners import as_task
from ..shell.call import ELSEWHERE, Call
from ..shell.carriers import CARRIERS, CONTAINER_TOOLS, LOOSE_CARRIERS
from ..shell.files import A_SCRIPT, TooLarge
from ..shell.syntax import HOLE, HOLES, OUTPUT, UNKNOWN, WHOLE, ShellSyntaxError, Source, Word
from ..shell.walk import STARTERS, Walker
from . import modules, wrappers
from .containers import builds_an_image
from .git import as_options, commands_of, extension_for, hooks_of, top_of
from .guesses import possible_downloads, written_downloads
from .names import MANAGERS, may_install, python_may_install
from .operations import LOOK_AT_FILES, Operations
from .sites import OWN, REPEATERS, ROUTED, SFW, Note, Placement

_LIKE_NODE = ("node", "ts-node", "tsx", "zx")
_WANTED = frozenset({*BY_PROGRAM, *wrappers.PROGRAMS, *_LIKE_NODE, "python", "run-parts"})
_NODE = OptionRules("-e -p -r --eval --print --require --import --loader --env-file --conditions")
_REMOTE = frozenset(n for n, c in {**CARRIERS, **LOOSE_CARRIERS}.items() if c.role == ELSEWHERE)
# What a variable's name says of the program that it stands for.
_OTHER_TOOL = re.compile(r"(?i)git|make|brew|apt|dnf|yum|helm|docker|ninja|meson")
_A_SHELL = re.compile(r"(?i)\0(?:\w+_)?(?:(?:ba|z)?sh|shell)(?:_\w+)?.\Z")
_HAS_SUCH_VERBS = re.compile(r"(?i)(?<![a-z])uv(?![a-z])")  # `$UV pip install`
_INTERPRETERS = {".py": "python", ".js": "node", ".cjs": "node", ".mjs": "node"}
# Where builds and installs put programs, and a path that starts with a variable.
_A_PROGRAM = re.compile(r"(?:^|/)(?:\.bin|(?:[^/]*[._-])?v?env[^/]*/bin|build|target)/|^\0")
_NOT_A_PROGRAM = re.compile(r"-|\d|\w++=")  # an option, a number or an assignment


class Scan(Walker):
    """Reads shell text when it is made, and holds the sites, notes, denials and fetches in it."""

    def __init__(
        self,
        text: str,
        cwd: str | None,
        routed: wrappers.PrefixLength | None = None,
        trust_own: bool = False,
        can_route: bool = True,
    ) -> None:
        super().__init__(cwd, len(text))
        self._placement = Placement(self.values, trust_own, can_route)
        self.sites = self._placement.sites
        self.notes = self._placement.notes
        self.denials = self._placement.denials
        self.look_ups = self._placement.look_ups
        self.harmless: set[int] = set()  # the id of each manager's command that downloads nothing
        self._operations = Operations(self, self._placement)
        self.fetches = self._operations.fetches
        self._routed, self._can_route = routed, can_route
        self._git_options: list[str] = []  # for what an earlier `git config` has set
        self._python_commands: dict[str, list[str]] = {}
        # A shell drops each NUL, which moves everything after it.
        self.commands = self.code(Source(text.replace(HOLE, ""), editable=HOLE not in text), None)
        if self.sites:
            self._placement.finish()
        del self._operations  # it refers to this scan, which only the collector could then free

    def wants(self, name: str) -> bool:
        """Whether it is a manager, a wrapper, or an interpreter that can start one."""
        return name in _WANTED or plain_name(name) in _WANTED

    def is_wrapper(self, argv: Sequence[str]) -> bool:
        """Whether `argv` starts with a prefix that we issued, or with our own command line."""
        routed = self._routed and self._routed(argv)
        return bool(routed or wrappers.own_arguments(argv))

    def enter(self, call: Call) -> None:
        """Look behind a prefix of ours, and skip a remote command that cannot be an install."""
        if self._routed and (length := self._routed(call.argv)):
            self.carry(call._replace(role=ROUTED), length)
            return
        name = call.name
        program = call.words[0].text  # as in `find -exec {} +`, or `./$each`
        if "{}" in program or re.match(r"\./(?:.*/)?\0[^/]*$", program):
            self._placement.look_later(call)
        if name == "run-parts":
            self.follow_script(f"{call.argv[_first_operand(call.argv)]}/*", call)
        if name in CONTAINER_TOOLS and builds_an_image(call.argv):
            self.notes.append(Note("an image build may install packages"))
        if name not in _REMOTE or may_install(self._with_input(call)):
            super().enter(call)

    def _with_input(self, call: Call) -> str:
        """Its arguments and its standard input, as one text."""
        return " ".join([*call.argv, self.values.stdin(call.command) or ""])

    def visit(self, call: Call) -> bool:
        """Record what the call downloads; False when it is no program that we know."""
        argv = call.argv
        if not self.wants(call.name):
            self._unknown_program(call)
            return HOLE in argv[0]  # a pattern may match scripts
        elif index := wrappers.behind_sfw(argv):
            self._behind_sfw(call, index)
        elif verb := wrappers.own_arguments(argv):
            index, call = wrappers.behind_own(argv, verb), call._replace(role=OWN)
            if len(argv) == index + 1:
                self.child(Source(argv[index]), call)
            else:
                self.carry(call, index)
        else:
            return self._manager(call)
        return True

    def _manager(self, call: Call) -> bool:
        """Deal with a manager or a task runner. False if it may still start something else."""
        argv, name = call.argv, call.name
        if op := recognise(argv):
            self._operations.follow(op, call)
            may_be_a_script = op.kind in (Kind.RECIPE, Kind.FRONT) and name != argv[0]
            return not (may_be_a_script or name in STARTERS)
        program, head = launched(argv)
        if program in MANAGERS:
            self.harmless.add(id(call.command))
            if not all(word.startswith("-") for word in argv[head:]):
                self._placement.needs_the_registry(call)
            return program == "pip"  # it is a script too, and one that mentions a manager
        elif plain_name(argv[0]) == "python":
            self._python(call)
            return True
        elif plain_name(argv[0]) in _LIKE_NODE:
            self._node(call)
        elif name == "git" and self.values.places and not call.is_elsewhere:
            self._git(call)
        return False

    def _behind_sfw(self, call: Call, index: int) -> None:
        """`sfw COMMAND` makes a task of COMMAND, whatever it is."""
        before = self._placement.count
        self.carry(call._replace(role=SFW), index)
        if self._placement.count == before:
            self._placement.route_if_possible(as_task(call.argv[index:]), call._replace(role=SFW))

    def needs_the_shell(self, call: Call) -> None:
        """Take note that this call cannot take a prefix."""
        self._placement.needs_the_shell(call)

    def _unknown_program(self, call: Call) -> None:
        """A variable or a pattern stands for the program, so its arguments have to tell."""
        program, *arguments = call.argv
        index = _first_operand(call.argv)
        name = call.words[index].text.rpartition("/")[2] if index else ""
        is_shell = _A_SHELL.match(program)
        if not is_shell and python_run(["python", *arguments]).mode in ("m", "c"):
            self.enter(_renamed(call, "python"))
        elif is_shell and index:
            self.enter(_as_shell(call, index))
        elif name in STARTERS or (self.wants(name) and not _HAS_SUCH_VERBS.search(program)):
            self._behind_unknown_carrier(call, index)
        elif self._is_a_found_path(call):
            self._placement.look_later(call)
        elif not _OTHER_TOOL.search(program):
            self._guess(call, program, arguments)
            if interpreter := _INTERPRETERS.get(os.path.splitext(name)[1]):  # as in `$PY a.py`
                self.enter(_renamed(call, interpreter))
            if index == 1 and HOLE in name:  # as in `$PRIVILEGE $MANAGER install`
                self._guess(call, arguments[0], arguments[1:])

    def _is_a_found_path(self, call: Call) -> bool:
        """Whether the program is one quoted word that this text has read or worked out."""
        hole = HOLES.fullmatch(call.argv[0])
        is_alone = len(call.argv) == 1 and not (call.parent or self.has_functions)
        is_quoted = call.command.words[0].text.endswith(WHOLE)
        is_made_here = call.argv[0] == UNKNOWN or (hole and hole[1].startswith(OUTPUT))
        return bool(is_made_here and is_alone and is_quoted)

    def _behind_unknown_carrier(self, call: Call, index: int) -> None:
        """Follow the `npm ci` of `$PRIVILEGE npm ci`."""
        # The later words lose their positions, so that the prefix goes in front of the variable
        # and `exec` sees its real value. In `env $SETTINGS npm ci` the variable is no program.
        first, *rest = call.words
        if not call.parent or call.parent.name != "env":
            rest = [replace(word, start=-1) for word in rest]
        self.carry(call._replace(words=[first, *rest]), index)

    def _guess(self, call: Call, program: str, arguments: Sequence[str]) -> None:
        if ops := possible_downloads(program, arguments):
            self._placement.download(ops, call, guessed=True)

    def _python(self, call: Call) -> None:
        run = python_run(call.argv)
        if run.mode == "file":
            self.follow_script(run.value, call, "python")
        elif run.mode == "m":
            is_found = self._first_script(modules.of_python(run.value), call, "python")
            if not is_found and self.values.has_brought_files and self.values.is_unseen("."):
                self._placement.look_later(call)
        else:
            text = run.value if run.mode == "c" else self.values.stdin(call.command)
            self._python_code(text or "", call)

    def _node(self, call: Call) -> None:
        """Its first operand is a file, or the code after `-e`."""
        arguments = _NODE.read(call.argv, 1, 1)
        if code := arguments.last("-e", "--eval", "-p", "--print"):
            self.script("", code, call, "node")
        elif (name := arguments.operand(0)) not in ("", "-"):
            folder = "" if HOLE in name else self.values.last_known_directory
            if not self._first_script([name, *modules.of_node(name, folder)], call, "node"):
                self.follow_script(name, call, "node")
        else:
            self.script("", self.values.stdin(call.command) or "", call, "node")

    def _first_script(self, names: Sequence[str], call: Call, interpreter: str) -> bool:
        """Follow the first of these files that is there, if any is."""
        paths = map(self.values.path, names if self.values.places else ())
        if path := next((each for each in paths if HOLE not in each and os.path.isfile(each)), ""):
            self.follow_script(path, call, interpreter)
        return bool(path)

    def follow_script(self, name: str, call: Call, interpreter: str = "") -> None:
        """A pattern leads to the scripts that it matches. One that is unseen is left to `exec`."""
        if (paths := self.values.matches(name)) != [name]:
            if self.values.may_match_more(name) and not self._placement.look_later(call):
                self.missed_a_script = True
            return self._follow_all(paths, call, interpreter)
        is_left = False
        if self._is_for_later(name, call, interpreter):
            is_there = not (self.values.is_unseen(name) or self._is_missing(name))
            is_left = self._placement.look_later(call, is_there)
        if not (is_left and self._is_missing(name)):
            super().follow_script(name, call, interpreter)

    def _follow_all(self, paths: Sequence[str], call: Call, interpreter: str) -> None:
        """They are searched together, since they mostly lead to the same files."""
        from .mentions import scripts_mention

        self.values.spend(LOOK_AT_FILES)
        found = list(map(self.values.path, paths))
        if scripts_mention(found, call.argv[1:], interpreter, self.values.last_known_directory):
            self._operations.start_task("", call)

    def _is_for_later(self, name: str, call: Call, interpreter: str) -> bool:
        is_a_script = interpreter or A_SCRIPT.search(name) or not _A_PROGRAM.search(name)
        if not is_a_script or name.startswith(HOLE + 2 * OUTPUT) or call.argv[0] in self.shadowed:
            return False
        is_repeated = any(link.name in REPEATERS for link in call.chain())
        is_open = self.values.is_unseen(name) or self.values.may_have_changed(name)
        return is_open or (is_repeated and self._is_missing(name))

    def _is_missing(self, name: str) -> bool:
        with suppress(TooLarge):
            return self.values.find(name) is None
        return False

    def _git(self, call: Call) -> None:
        cwd = self.values.last_known_directory
        argv = ["git", *self._git_options, *call.argv[1:]]
        self._git_options = [*self._git_options[-16:], *as_options(call.argv)]
        if (program := extension_for(call.argv)) and self.follow_on_path(program, call):
            return
        hooks, text = hooks_of(argv, cwd), "\n".join(commands_of(argv, cwd))
        if hooks or text:
            from .mentions import is_mentioned

            self.values.spend(LOOK_AT_FILES)
            if is_mentioned(top_of(call.argv, cwd) or cwd, text, hooks):
                self._placement.download([as_task(call.argv)], call)

    def script(self, path: str, text: str | None, call: Call, interpreter: str) -> None:
        """A script is a task if it mentions a manager. One that is too large to read may do so."""
        from .mentions import script_mentions

        self.values.spend(LOOK_AT_FILES)
        folder = self.values.last_known_directory if self.values.places else ""
        path = "" if HOLE in path else path  # the same command writes it, as to `$(mktemp)`
        if text is None or script_mentions(path, text, call.argv[1:], interpreter, folder):
            self._operations.start_task(text or "", call)

    def _python_code(self, text: str, call: Call) -> None:
        """Walk the commands that it writes out. If it builds one, a mention makes it a task."""
        if text not in self._python_commands:
            self._python_commands[text] = []
            if python_may_install(text):
                from . import python

                self._python_commands[text] = python.commands(text, self.values.spend)
        for command in (commands := self._python_commands[text]):
            self.child(Source(command), call)
        if self._can_route and self.values.places and any(HOLE in each for each in commands):
            from .mentions import is_mentioned

            self.values.spend(LOOK_AT_FILES)
            if is_mentioned(self.values.last_known_directory, text):
                self._placement.route_if_possible(as_task(call.argv), call)

    def syntax_error(self, text: str, error: ShellSyntaxError, parent: Call | None) -> None:
        """Search text with a syntax error for phrases that look like installs."""
        ops = written_downloads(text, self.values.spend)
        if ops and parent is None:
            self.denials.append(
                f"the text looks like an install (`{ops[0].title}`) but cannot be read: {error}."
                " Correct it, or run the install as a command of its own."
            )
        elif ops and parent:
            lost = replace(parent.command, source=Source(text))
            call = Call([Word(UNKNOWN, -1, -1)], lost, parent, parent.depth)
            self._placement.download(ops, call, guessed=True)

    def unread(self, reason: str, call: Call) -> None:
        """Note a script that cannot be read, unless it runs on another machine."""
        if not call.is_elsewhere:
            self.notes.append(Note(f"{reason}, so what it downloads is not known"))


def _first_operand(argv: Sequence[str]) -> int:
    """The index of the first argument that could name a program or a script, or 0."""
    return next((i for i, word in enumerate(argv[1:], 1) if not _NOT_A_PROGRAM.match(word)), 0)


def _as_shell(call: Call, operand: int) -> Call:
    """The call as one of `sh`. If shell text comes first, the variable held the `-c` too."""
    if operand == 1 and " " in call.words[1].text:
        return _renamed(call, "sh", "-c")
    return _renamed(call, "sh")


def _renamed(call: Call, name: str, *options: str) -> Call:
    added = [Word(option, -1, -1) for option in options]
    return call._replace(words=[replace(call.words[0], text=name), *added, *call.words[1:]])
