"""pnpm."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType

from .. import files
from ..model import (
    UNKNOWN,
    Invocation,
    Kind,
    Machine,
    Operation,
    Package,
    Phases,
    ReleaseAge,
    Switch,
    too_old,
    version_in,
)
from ..options import Grammar, verb_place, without
from . import config as node_config
from . import project as node_project
from .base import NodeEcosystem, installs_by_itself
from .config import Setting
from .spec import initializer, without_version

_GRAMMAR = Grammar("""
    -C -F --allow-build --cache-dir --changed-files-ignore-pattern --child-concurrency --cpu --depth
    --dir --env-file --fetch-timeout --filter --filter-prod --global-dir --http-proxy --https-proxy
    --libc --lockfile-dir --loglevel --modules-dir --network-concurrency --no-proxy --node-linker
    --npmrc-auth-file --os --package --package-import-method --pnpr-server --prefix --proxy
    --registry --reporter --resume-from --save-catalog-name --save-prefix --state-dir --store-dir
    --tag --test-pattern --user-agent --userconfig --virtual-store-dir --workspace-concurrency
    --workspace-packages
""")
_VERBS: Mapping[str, str] = {
    word: line.split()[0]
    for line in (
        "install i",
        "remove rm un uninstall uni",
        "update up upgrade",
        "ci clean-install ic install-clean",
        "install-test it",
        "link ln",
        *"add dedupe deploy fetch import patch prune self-update unlink".split(),
        *"with dlx create exec".split(),
    )
    for word in line.split()
}
_BUILT_IN = """
    access adduser approve-builds audit bin bugs c cache cat-file cat-index catalog clean
    completion config deprecate dist-tag dist-tags docs doctor env find-hash fund get help home
    ignored-builds info init la licenses list ll login logout ls outdated owner pack patch-commit
    patch-remove peers ping pkg prefix profile publish rb rebuild repo root runtime sbom search
    set setup show star stars store team token undeprecate unpublish unstar v version view whoami
    why
""".split()
_OTHERS = (*_BUILT_IN, "run", "run-script", "start", "test")
_VERIFY = "pnpm_config_verify_deps_before_run"
_ADDED = re.compile(r"^([+-]) (@?[\w./-]+) (\d[\w.+-]*)", re.M)


def _both(name: str, value: str) -> dict[str, str]:
    """pnpm 10 reads only the first name, and later versions only the second."""
    return {f"npm_config_{name}": value, f"pnpm_config_{name}": value}


class Pnpm(NodeEcosystem):
    name = "pnpm"
    example = "pnpm add"
    programs = ("pnpm", "pnpx", "pn", "pnx")
    tool_operations = "install, add, remove, update"
    lock_files = ("pnpm-lock.yaml",)
    age_keys = ("minimumreleaseage",)
    offline_env = MappingProxyType({_VERIFY: "false"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _GRAMMAR.read(argv, head)
        place = verb_place(arguments, _VERBS, _OTHERS)
        guessed = place > 0
        place += arguments.operand(place) in ("recursive", "multi", "m")
        word = arguments.operand(place)
        verb = "?" if UNKNOWN in word else _VERBS.get(word, word)
        if program in ("pnpx", "pnx"):
            verb, place = "dlx", -1
        rest = arguments.operands[place + 1 :]
        runs = verb in ("dlx", "create", "exec", "run", "run-script")
        if runs or (word not in _VERBS and verb != "?"):
            arguments = _GRAMMAR.read(argv, head, place + 1 + runs)
        if not verb or arguments.has("-h", "--help", "-v", "--version"):
            return None
        op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments, rest)
        op = op._replace(directory=arguments.last("-C", "--dir", "--prefix"))
        if runs and not rest:
            return None
        inner = arguments.places[-1] if arguments.places else 0
        code = " ".join(argv[inner:]) if arguments.has("-c", "--shell-mode") else ""
        if verb == "create":
            return op._replace(kind=Kind.RUNNER, targets=(initializer(rest[0]),))
        if verb == "dlx":
            targets = tuple(arguments.values("--package")) or rest[:1]
            inner_as = without_version(rest[0])
            return op._replace(
                kind=Kind.RUNNER, targets=targets, inner=inner, inner_as=inner_as, code=code
            )
        if verb == "exec":
            return op._replace(kind=Kind.CARRIER, inner=0 if code else inner, code=code)
        if verb == "publish":
            return op._replace(kind=Kind.PUBLISH)
        if (verb, *rest[:1]) in (("env", "use"), ("env", "add"), ("runtime", "set")):
            return op._replace(kind=Kind.UNCOVERED, verb=f"{verb} {rest[0]}", targets=())
        if verb == "with":
            return op._replace(targets=())
        if (verb, *rest[:1]) == ("store", "add"):
            return op._replace(targets=rest[1:])
        if word in _VERBS or verb == "?":
            for_tool = not guessed and verb in ("install", "add", "remove", "update")
            return op._replace(for_tool=for_tool, removes=verb == "remove")
        name = "test" if argv[inner] in ("t", "tst") else argv[inner]
        return op._replace(kind=Kind.SCRIPT, targets=(name, *argv[inner + 1 :]))

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """From version 11, pnpm installs what is missing before it runs anything."""
        folder = os.path.join(cwd, op.directory)
        projects = {} if op.verb in _BUILT_IN else node_project.manifests(folder)
        if not any(map(node_project.declared, projects.values())):
            return None
        last = "".join(map(files.text, files.upwards(folder, "node_modules/.modules.yaml")[:1]))
        used = "".join(re.findall(r"packageManager\W+pnpm@(\S+)", last))
        version = version_in(node_project.pinned_version(folder, self.name) or used)
        if (0,) < version < (11,):
            return None
        return op._replace(kind=Kind.IMPLICIT, verb="install", targets=(), inner=0)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        homes = (machine.config_home, machine.path("~/Library/Preferences"))
        paths = files.upwards(self.folder(op, machine), "pnpm-workspace.yaml")
        paths += [f"{home}/pnpm/{name}" for home in homes for name in ("config.yaml", "rc")]
        paths += map(machine.path, op.arguments.values("--npmrc-auth-file"))
        own = [*node_config.from_env(machine, "pnpm_config_"), *node_config.from_files(paths)]
        return [*node_config.from_options(op), *own, *super().settings(op, machine)]

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """Asked for its version, pnpm would first download the one that the project pins."""
        pinned = node_project.pinned_version(self.folder(op, machine), self.name)
        return version_in(pinned) or super().version(op, machine)

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        roots = super().roots(op, machine)
        for root in list(roots) if self.is_global(op) else ():
            roots.append(os.path.join(os.path.dirname(root), ".pnpm/node_modules"))
            roots += [f"{root}/{name}/node_modules" for name in files.names(root)]
        return roots + [f"{root}/.pnpm/node_modules" for root in roots]

    def reused(self, op: Operation, machine: Machine, output: str) -> str:
        counts = re.findall(r"\breused (\d+)", output)
        silent = not counts and not re.search("(?i)up.to.date|ERR_", output)
        return "pnpm's store" if (silent and not op.removes) or any(map(int, counts)) else ""

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        version = self.version(op, machine)
        if version < (10, 16):
            return too_old("pnpm", version, (10, 16))
        in_workspace = files.upwards(self.folder(op, machine), "pnpm-workspace.yaml")
        outranked = version < (11,) and any(
            "minimumReleaseAge:" in files.text(p) for p in in_workspace
        )

        def switch(hours: float) -> Switch:
            minutes = str(math.ceil(round(hours * 60, 6)))
            args = (f"--config.minimum-release-age={minutes}",)
            needed = outranked and op.kind is Kind.INSTALL
            return Switch(True, "", _both("minimum_release_age", minutes), args if needed else ())

        return self.gated(op, machine, gate, switch, built_in=24 if version >= (11,) else 0)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        # pnpm-workspace.yaml outranks the variables in pnpm 10.
        args = ("--config.ignore-scripts=true",) if op.kind is Kind.INSTALL else ()
        return Switch(True, "", _both("ignore_scripts", "true"), args, self.scripts_conflict(op))

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        sign = "-" if removed else "+"
        return [Package(m[2], m[3]) for m in _ADDED.finditer(output) if m[1] == sign]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.kind is Kind.IMPLICIT:
            chosen = node_config.first(self.settings(op, machine), "verifydepsbeforerun")
            if self.version(op, machine) < (11,) or chosen not in ("", "install", "prompt"):
                return Phases((), Invocation(op.argv))
            verify = (*op.launcher, "--dir", self.folder(op, machine), "exec", "true")
            probe = Invocation(verify, {_VERIFY: "error"})
            return Phases(verify, Invocation(op.argv, self.offline_env), (probe,))
        if op.kind is not Kind.RUNNER:
            return None
        options = without(op.argv, op.arguments, "--package", "-c", "--shell-mode")
        packages = [f"--package={target}" for target in op.targets]
        verb = ["dlx"] if op.program in ("pnpm", "pn") else []
        fetch = (*op.launcher, *options, *packages, *verb, "true")
        if installs_by_itself(op):
            return Phases(fetch, Invocation(op.argv), run_downloads=True)
        return Phases(fetch, Invocation(op.argv, {**controls, **_both("offline", "true")}))


ECOSYSTEM = Pnpm()
