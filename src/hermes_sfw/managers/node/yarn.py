"""Yarn 1, and Yarn 2 and later ("berry"), which share little but the name."""

from __future__ import annotations

import os
from collections.abc import Mapping

from .. import files
from ..model import UNKNOWN_VERB, Kind, Operation, known_verb, version_in
from ..names import without_version
from ..options import Arguments, OptionRules, verb_place
from . import project
from .base import NodeGrammar
from .spec import initializer

_OPTIONS = OptionRules(
    """
    -p -j --cache-folder --cwd --exclude --from --global-folder --https-proxy --include --jobs
    --link-folder --mode --modules-folder --mutex --network-concurrency --network-timeout --otp
    --package --pattern --preferred-cache-folder --prefix --proxy --registry --scope --use-yarnrc
""",
    booleans=True,
)
_FOREACH = OptionRules("-j --jobs --exclude --from --include")
_FOR_TOOL = ("install", "add", "remove", "upgrade", "up")
_INSTALLS = (*_FOR_TOOL, "upgrade-interactive", "dedupe", "import", "unplug", "patch", "focus")
_RUNS = ("dlx", "create", "exec", "run")
_FETCH_YARN = (("set", "version"), ("policies", "set-version"), ("plugin", "import"))
_BEFORE_VERB = ("global", "workspace", "workspaces")
_VERBS = (*_INSTALLS, *_RUNS, *_BEFORE_VERB)
_OTHERS = ("test", "start", "config", "info", "why")
# The verbs of any version that download nothing, unless `on_the_way` says otherwise.
_INERT = """
    access audit autoclean bin cache check config constraints dir env explain generate-lock-entry
    help info link list login logout npm outdated owner plugin rebuild search stage tag team
    unlink versions why
""".split()
_FETCH_IN_YARN_1 = ("check",)
_FETCH_IN_BERRY = ("rebuild", "version", "link", "unlink")
# These may fetch, and need the user's own files or /tmp.
_TASKS = ("init", "licenses", "patch-commit")
_FETCHING_OPTIONS = {"info": ("--manifest", "-X", "--extra"), "pack": ("--install-if-needed",)}
DOWNLOADING_WORDS = (*_INSTALLS, *_FETCH_IN_BERRY, "create", "dlx", "publish", "resolution")


class Yarn(NodeGrammar):
    """Every version of Yarn."""

    name = "yarn"
    example = "yarn add"
    # Its search for `@types` packages.
    look_up_hosts = ("ofcncog2cu-dsn.algolia.net", "ofcncog2cu-[1-3].algolianet.com")
    programs = ("yarn",)
    tool_operations = "bare `yarn`, install, add, remove, upgrade, up"
    cache_options = ("--cache-folder", "--preferred-cache-folder")
    proxy_variables = ("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
    inert_verbs = _INERT
    traces = (".yarn/berry/cache", ".cache/yarn/v6", "Library/Caches/Yarn/v6")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _OPTIONS.read(argv, head)
        place = verb_place(arguments, _VERBS, _OTHERS)
        word = arguments.operand(place)
        if word in _BEFORE_VERB:
            if arguments.operand(place + 1) == "foreach":
                return self._parse_foreach(program, argv, head, arguments, place + 1)
            place += 2 if word == "workspace" else 1  # `workspace` is followed by a name
            if place >= len(arguments.operands):
                return None
        return self._parse_verb(program, argv, head, arguments, place)

    def _parse_foreach(
        self, program: str, argv: tuple[str, ...], head: int, arguments: Arguments, place: int
    ) -> Operation | None:
        """The command that `yarn workspaces foreach` repeats. Operand `place` is `foreach`."""
        repeated = _FOREACH.read(argv, arguments.places[place] + 1, 1)
        if not repeated.operands:
            return None
        if repeated.operand(0) == "workspaces":  # the nesting has no bound, so assume an install
            return Operation(self, Kind.INSTALL, program, UNKNOWN_VERB, argv, head, arguments)
        op = self.parse(program, argv, repeated.places[0])
        return op._replace(head=head, for_tool=False) if op else None

    def _parse_verb(
        self, program: str, argv: tuple[str, ...], head: int, arguments: Arguments, place: int
    ) -> Operation | None:
        """The operation whose verb is operand `place`."""
        verb = known_verb(arguments.operand(place) or "install")
        rest = arguments.operands[place + 1 :]
        installs = verb in _INSTALLS or verb == UNKNOWN_VERB
        if not installs:  # options after the name of a script or a program are not yarn's
            own_operands = place + 2 if verb in _RUNS else place + 1
            arguments = _OPTIONS.read(argv, head, own_operands)
        if arguments.has("-h", "--help", "-v", "--version"):
            return None
        op = Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=() if verb == "focus" else rest,
            directory=arguments.last("--cwd"),
            for_tool=place == 0 and verb in _FOR_TOOL,
            removes=verb == "remove",
        )
        if installs:
            return op
        return _as_run(op) if verb in _RUNS else _as_other(op)

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """Some verbs first fetch the project's dependencies, in one kind of Yarn only."""
        if op.verb not in (*_FETCH_IN_YARN_1, *_FETCH_IN_BERRY):
            return None
        lock = files.text(files.nearest(os.path.join(cwd, op.directory), "yarn.lock"))
        is_berry = (
            "\n__metadata:" in lock
            or files.nearest(cwd, ".yarnrc.yml")
            or version_in(project.pinned_version(cwd, self.name)) >= (2,)
        )
        may_be_either = not (is_berry or lock) and project.has_dependencies(cwd)
        if not may_be_either and op.verb not in (_FETCH_IN_BERRY if is_berry else _FETCH_IN_YARN_1):
            return None
        return op._replace(kind=Kind.INSTALL if is_berry else Kind.TASK, targets=())

    def closed_env(self, door: str) -> Mapping[str, str]:
        """Yarn 1 takes each address from the lock file, so another registry would not stop it."""
        return {"YARN_HTTPS_PROXY": door, "YARN_ENABLE_TELEMETRY": "0"}


def _as_run(op: Operation) -> Operation | None:
    """`yarn create`, `dlx`, `exec` or `run`, whose first target is the thing to run."""
    if not op.targets:
        return None
    name = op.targets[0]
    inner = op.arguments.places[-1]
    if op.verb == "create":
        return op._replace(kind=Kind.RUNNER, targets=(initializer(name),))
    if op.verb == "dlx":
        packages = tuple(op.arguments.values("-p", "--package")) or (name,)
        inner_as = without_version(name)
        return op._replace(kind=Kind.RUNNER, targets=packages, inner=inner, inner_as=inner_as)
    if op.verb == "exec":
        return op._replace(kind=Kind.CARRIER, inner=inner, inner_as=name)
    return op._replace(kind=Kind.SCRIPT, targets=op.argv[inner:])


def _as_other(op: Operation) -> Operation:
    """A verb that publishes, one that downloads Yarn itself, or else the name of a script."""
    words = (op.verb, *op.targets[:1])
    if op.verb == "publish" or words == ("npm", "publish"):
        return op._replace(kind=Kind.PUBLISH)
    if op.verb == "node":
        return op._replace(kind=Kind.CARRIER, inner=op.arguments.places[-1], inner_as="node")
    if words == ("set", "resolution"):
        return op._replace(targets=())
    if words in _FETCH_YARN or (op.verb == "init" and "-2" in op.argv):
        return op._replace(kind=Kind.UNCOVERED, verb=" ".join(words), targets=())
    if op.verb in _TASKS or any(each in op.argv for each in _FETCHING_OPTIONS.get(op.verb, ())):
        return op._replace(kind=Kind.TASK, targets=())
    return op._replace(kind=Kind.SCRIPT, targets=op.argv[op.arguments.places[-1] :])


GRAMMAR = Yarn()
