"""What npm, yarn, pnpm and bun have in common: their settings, switches and node_modules."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence

from ...text.durations import age_in_hours
from .. import files
from ..model import (
    LOCKED,
    Ecosystem,
    Fact,
    FactKind,
    Kind,
    Machine,
    Operation,
    Package,
    ReleaseAge,
    Switch,
    label,
    version_in,
)
from . import config as node_config
from . import project as node_project
from . import tree as node_tree
from .config import Setting
from .spec import NAMED, read_spec, spec_facts

_PROXY_KEYS = ("proxy", "httpproxy", "httpsproxy", "noproxy")
# These commands run their events' hooks even where the event has no script of its own.
_LIFECYCLES = (
    ("pack", "pack prepare"),
    ("version", "version"),
    ("start", "start"),
    ("restart", "restart stop start"),
)


def installs_by_itself(op: Operation) -> bool:
    """Project generators go on to install what they have written."""
    return any(re.search(r"(?:^|/)create(?:-|@|$)", target) for target in op.targets)


class NodeEcosystem(Ecosystem):
    lock_files: tuple[str, ...] = ()
    age_keys: tuple[str, ...] = ()
    age_unit = "m"

    def folder(self, op: Operation, machine: Machine) -> str:
        return machine.path(op.directory)

    def is_global(self, op: Operation) -> bool:
        return op.arguments.has("-g", "--global") or op.arguments.last("--location") == "global"

    def in_project(self, op: Operation) -> bool:
        apart = op.kind is Kind.RUNNER or op.verb in ("pack", "diff")
        return not apart and not self.is_global(op)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        """In order of rank, with files that the manager may or may not read."""
        given = [*node_config.from_options(op), *node_config.from_env(machine, "npm_config_")]
        paths = files.upwards(self.folder(op, machine), ".npmrc")
        return given + list(node_config.from_files(paths + node_config.npmrc_files(given, machine)))

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield from super().command_facts(op)
        for setting in node_config.from_options(op):
            if setting.key == "registry" or setting.key.endswith(":registry"):
                yield Fact(
                    FactKind.REGISTRY, setting.value, setting.where, setting.key != "registry"
                )
        for target in () if op.removes else op.targets:
            yield from spec_facts(target, "the command")

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        facts: list[Fact] = []
        if self.in_project(op):
            removed = op.targets if op.removes else ()
            facts += node_project.facts(self.folder(op, machine), self.lock_files, removed)
        targets = () if op.removes else op.targets
        facts += node_project.local_facts(targets, machine.cwd, set())
        names = [
            fact.value for fact in (*facts, *self.command_facts(op)) if fact.kind is FactKind.WANTED
        ]
        names += [package.name for package in arrived]
        settled = set()
        for key, value, where, decisive in self.settings(op, machine):
            facts += [
                Fact(FactKind.NEEDED, name, where) for name in re.findall(r"\$\{?(\w+)", value)
            ]
            if key in _PROXY_KEYS and os.path.isabs(where) and value not in ("", "null"):
                if key != "noproxy" or not files.only_loopback(value):
                    facts.append(Fact(FactKind.PROXY, node_config.as_typed(key, where), where))
            elif self._names_registry(key, value) and key not in settled:
                scoped, scope = key[0] == "@", key.partition(":")[0] + "/"
                if not scoped or any(name.lower().startswith(scope) for name in names):
                    url, serves = files.expand(value, machine.env), scope * scoped + "*"
                    facts.append(Fact(FactKind.REGISTRY, url, where, scoped, (serves,)))
            if decisive:
                settled.add(key)
        prefix = "yarn" if self.name == "yarn" else f"{self.name}_config"
        own = re.compile(rf"(?i)(?:npm_config|{prefix})_.*(?:auth|token|password|registry)")
        return facts + [Fact(FactKind.NEEDED, name) for name in machine.env if own.match(name)]

    def _names_registry(self, key: str, value: str) -> bool:
        if key in ("registry", "npmregistryserver") or key.endswith(":registry"):
            return not value.startswith("{")
        return (key in ("default", "url", "pnprserver") or key.startswith("@")) and "://" in value

    def is_public(self, url: str, op: Operation, machine: Machine) -> bool:
        def default(program: str, key: str) -> str:
            return machine.ask([program, "config", "get", key], pristine=True).strip()

        def defaults() -> Iterator[str]:
            yield default("npm", "registry") or default("pnpm", "registry")
            yield default("yarn", "registry") or default("yarn", "npmRegistryServer")

        wanted = files.origin(url)
        return wanted.startswith("https://") and wanted in map(files.origin, defaults())

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """When corepack has yet to download the manager, the project says which it will be."""
        program = re.sub(r"(?:p?npx|pnx|bunx)$", self.name, op.launcher[-1])
        where = ["--cwd", op.directory] if op.directory and self.name == "yarn" else []
        answer = machine.ask([*op.launcher[:-1], program, *where, "--version"])
        return version_in(
            answer or node_project.pinned_version(self.folder(op, machine), self.name)
        )

    def picks_versions(self, op: Operation, machine: Machine) -> bool:
        """False when a lock file already holds everything that the operation installs."""
        frozen = op.arguments.has("--frozen-lockfile", "--immutable", "--pure-lockfile")
        if op.removes or frozen or op.verb in ("ci", "install-ci-test", "fetch"):
            return False
        if op.targets or op.verb != "install" or not self.in_project(op):
            return True
        return not node_project.is_locked(self.folder(op, machine), self.lock_files)

    def gated(
        self,
        op: Operation,
        machine: Machine,
        gate: ReleaseAge,
        switch: Callable[[float], Switch],
        built_in: float = 0,
    ) -> Switch:
        """`switch(hours)` for the strictest of our age, the user's and the manager's `built_in`.

        The user's own is passed on too, since not every version reads it where it stands.
        """
        if not self.picks_versions(op, machine):
            return LOCKED
        own: dict[str, tuple[float, str]] = {}
        for key, value, where, _ in self.settings(op, machine):
            if key in self.age_keys:
                hours = age_in_hours(files.expand(value, machine.env), self.age_unit)
                if hours < gate.hours and where.startswith("--"):
                    return Switch(False, conflict=where)
                own.setdefault(key, (hours, where))
        hours, where = max(own.values(), default=(built_in, "its defaults"))
        note = label(self.name, self.version(op, machine))
        if hours <= gate.hours:
            return switch(gate.hours)._replace(note=note)
        note += f" with the stricter setting in {where}"
        given = where.startswith("--") or hours == float("inf")
        return Switch(True, note) if given else switch(hours)._replace(note=note)

    def scripts_conflict(self, op: Operation) -> str:
        for setting in node_config.from_options(op):
            if setting[:2] in (("ignorescripts", "false"), ("noignorescripts", "true")):
                return setting.where
        return ""

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if self.is_global(op):
            return [machine.ask([*op.launcher, "root", "--global"]).strip()]
        folder = self.folder(op, machine)
        projects = map(os.path.dirname, files.upwards(folder, "package.json", "node_modules"))
        return [f"{project}/node_modules" for project in dict.fromkeys((folder, *projects))]

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        return node_tree.marks(self.roots(op, machine))

    def identify(self, mark: str) -> Iterable[Package]:
        manifest = node_tree.manifest(mark.partition(" ")[2])
        name, version = manifest.get("name"), manifest.get("version")
        wanted = node_project.declared(manifest, ("dependencies", "optionalDependencies")).values()
        sources = tuple(filter(None, (read_spec(f"x@{spec}")[1] for spec in wanted)))
        return [Package(name, str(version or ""), sources)] if isinstance(name, str) else []

    def scripts(self, op: Operation, manifest: str) -> list[str]:
        scripts = files.table(files.json_table(manifest), "scripts")
        name, *arguments = op.targets
        events = dict(_LIFECYCLES).get(op.verb, name if name in scripts else "").split()
        hooks = ("",) if op.arguments.has("--ignore-scripts") else ("pre", "", "post")
        names = [hook + event for event in events for hook in hooks if hook + event in scripts]
        return [f"{scripts[n]} {shlex.join(arguments) if n == name else ''}" for n in names]

    def is_local(self, op: Operation, cwd: str) -> bool:
        if op.kind is not Kind.RUNNER or op.verb in ("dlx", "create") or self.is_global(op):
            return False
        folder = os.path.join(cwd, op.directory)
        project = next(map(os.path.dirname, files.upwards(folder, "package.json")), folder)
        if op.targets == op.argv[op.inner : op.inner + 1] and op.inner:
            bins = node_tree.manifest(project).get("bin")
            name = op.targets[0]
            if "/" not in name and (
                (isinstance(bins, dict) and name in bins)
                or files.upwards(project, f"node_modules/.bin/{name}")
            ):
                return True
        for target in op.targets:
            named = NAMED.fullmatch(target)
            present = node_tree.manifest(f"{project}/node_modules/{named[1]}") if named else {}
            if not named or not present or named[2] not in (None, present.get("version")):
                return False
        return True
