"""What the grammars of npm, yarn, pnpm and bun share: scripts, and the programs of a project."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence

from ...shell.syntax import HOLE
from .. import files
from ..facts import Fact, Index
from ..model import UNKNOWN_VERB, Grammar, Kind, Operation
from . import config, project, tree, workspace
from .registry import REGISTRY
from .spec import NAMED, read_spec, spec_facts

_NEVER_SCRIPTS = ("install", "add", "remove", "update", "upgrade", "up", UNKNOWN_VERB)
# Scripts and programs that so many projects have, that no manager will take one for a new verb.
_USUAL_NAMES = """
    bench build check clean coverage dev docs e2e fmt format generate lint preview release serve
    start stop test typecheck watch
    biome eslint jest next playwright prettier prisma tauri tsc tsx vite vitest
""".split()
# These commands run their events' hooks even where the event has no script of its own.
_LIFECYCLES = {
    "pack": "pack prepare",
    "publish": "publish publishOnly pack prepare",
    "version": "version",
    "start": "start",
    "restart": "restart stop start",
}


def has_global_option(op: Operation) -> bool:
    """Whether an option has `op` work for the user and not for a project."""
    return op.arguments.has("-g", "--global") or op.arguments.last("--location") == "global"


def is_remote(spec: str) -> bool:
    """Whether `spec` may name a package that is not on this machine."""
    return any(read_spec(spec)) or HOLE in spec


class NodeGrammar(Grammar):
    """The grammar of a manager that reads package.json."""

    registry = REGISTRY
    inert_verbs: Sequence[str] = ()  # if a bare word can name a script: those that download nothing

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield from super().command_facts(op)
        for setting in config.from_options(op):
            scoped = setting.key.endswith(":registry")
            if scoped or setting.key == "registry":
                yield Index(setting.value, setting.where, is_extra=scoped)
        for target in op.added_targets:
            yield from spec_facts(target, "the command")

    def resolved(self, op: Operation, cwd: str) -> Operation:
        """For pnpm, yarn and bun, one word can be a verb, a script or a program."""
        is_bare_word = op.kind is Kind.SCRIPT and op.verb not in ("run", "run-script")
        may_be_a_script = op.kind is Kind.INSTALL and op.verb not in _NEVER_SCRIPTS
        if not (self.inert_verbs and (is_bare_word or may_be_a_script)):
            return op
        folder = os.path.join(cwd, op.directory)
        nearest = files.json_table(files.text(files.nearest(folder, "package.json")))
        manifests = [nearest, *workspace.chosen_members(op, folder).values()]
        name = op.targets[0] if is_bare_word else op.verb
        if any(name in files.table(manifest, "scripts") for manifest in manifests):
            # Versions differ on whether the verb or the script wins, and a task can be either.
            return op if is_bare_word else op._replace(kind=Kind.TASK, targets=())
        if not is_bare_word or name in _LIFECYCLES:
            return op
        if name in self.inert_verbs:
            return op._replace(kind=Kind.LOOK_UP)
        if _is_program(name, folder, manifests):
            return op._replace(inner=op.arguments.places[-1], inner_as=name)
        if name.partition("-")[0] in _USUAL_NAMES or ":" in name:
            return op
        has_unseen_programs = files.nearest(folder, ".pnp.cjs") or not os.path.isdir(folder)
        is_on_path = self.name == "pnpm" and shutil.which(name)  # it runs those too
        kind = Kind.TASK if has_unseen_programs or is_on_path else Kind.INSTALL
        return op._replace(kind=kind, targets=(), is_unlisted=True)

    def closed_env(self, door: str) -> Mapping[str, str]:
        settings = {"registry": door, "noproxy": "127.0.0.1", "update_notifier": "false"}
        return {f"npm_config_{name}": value for name, value in settings.items()}

    def scripts(self, op: Operation, manifest: files.Table) -> list[str]:
        listed = files.table(manifest, "scripts").items()
        scripts = {key: " ".join(text for _, text in files.leaves(value)) for key, value in listed}
        name, *arguments = op.targets if op.kind is Kind.SCRIPT else [""]
        own_event = name if name in (*scripts, "env", "start", "restart") else ""
        events = _LIFECYCLES.get(
            "publish" if op.kind is Kind.PUBLISH else op.verb, own_event
        ).split()
        is_a_pattern = "*" in name or (name.startswith("/") and name.endswith("/"))
        if is_a_pattern or op.arguments.has("--parallel", "--sequential"):  # any may be meant
            events = list(scripts)
        hooks = ("",) if op.arguments.has("--ignore-scripts") else ("pre", "", "post")
        names = [hook + event for event in events for hook in hooks if hook + event in scripts]
        return [f"{scripts[n]} {shlex.join(arguments) if n == name else ''}" for n in names]

    def is_local(self, op: Operation, cwd: str) -> bool:
        if op.kind is not Kind.RUNNER or op.verb in ("dlx", "create") or has_global_option(op):
            return False
        folder = os.path.join(cwd, op.directory)
        root = os.path.dirname(files.nearest(folder, "package.json")) or folder
        names_a_program = op.inner > 0 and op.targets == (op.argv[op.inner],)
        if names_a_program and _has_program(root, op.targets[0]):
            return True
        return all(_is_installed(root, target) for target in op.targets)


def _is_program(name: str, folder: str, manifests: Sequence[files.Table]) -> bool:
    """Whether a word after the manager's name is a file, or a program that the project has."""
    if "." in name or "/" in name or os.path.exists(f"{folder}/{name}"):
        return True
    return _has_program(folder, name) or any(name in project.declared(each) for each in manifests)


def _has_program(root: str, name: str) -> bool:
    """Whether the project in `root`, or an installed package, provides the program `name`."""
    if "/" in name or HOLE in name:
        return False
    own = files.table(tree.manifest(root), "bin")
    return name in own or bool(files.upwards(root, f"node_modules/.bin/{name}"))


def _is_installed(root: str, spec: str) -> bool:
    """Whether the project has this package, at exactly this version if `spec` gives one."""
    named = re.fullmatch(NAMED, spec)
    if not named:
        return False
    name, version = named.groups()
    installed = tree.manifest(f"{root}/node_modules/{name}")
    return bool(installed) and version in (None, installed.get("version"))
