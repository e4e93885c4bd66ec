"""The package manager pnpm, and its runner pnpx."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType

from .. import files
from ..model import (
    UNKNOWN_VERB,
    Aftermath,
    Invocation,
    Kind,
    Machine,
    Operation,
    Package,
    Phases,
    Switch,
    known_verb,
    version_in,
)
from ..names import without_version
from ..options import Grammar, verb_place, without
from . import config, project, tree
from .base import NodeEcosystem, installs_by_itself, is_remote
from .config import Setting
from .spec import initializer

_GRAMMAR = Grammar("""
    -C -F --allow-build --cache-dir --changed-files-ignore-pattern --child-concurrency --cpu --depth
    --dir --env-file --fetch-timeout --filter --filter-prod --global-dir --http-proxy --https-proxy
    --libc --lockfile-dir --loglevel --modules-dir --network-concurrency --no-proxy --node-linker
    --npmrc-auth-file --os --out --pack-destination --pack-gzip-level
    --package --package-import-method --pnpr-server --prefix --proxy
    --registry --reporter --resume-from --save-catalog-name --save-prefix --state-dir --store-dir
    --tag --test-pattern --user-agent --userconfig --virtual-store-dir --workspace-concurrency
    --workspace-packages
""")
# Each spelling of a verb that may download, and its standard one, which is first in its line.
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
        "rebuild rb",
        *"approve-builds patch-commit patch-remove with dlx create exec".split(),
    )
    for word in line.split()
}
# The verbs that download nothing. Any other word is a script or a program, or else an install.
_INERT = """
    access adduser audit bin bugs c cache cat-file cat-index catalog change clean completion config
    deprecate dist-tag dist-tags docs doctor env find-hash fund get help home ignored-builds info
    init la lane licenses list ll login logout ls outdated owner pack peers permissions ping pkg
    prefix profile publish purge repo root runtime sbom search set set-script setup show stage star
    stars store tasks team token undeprecate unpublish unstar v version view whoami why
""".split()
_OTHERS = (*_INERT, "run", "run-script", "start", "test")
_RUNS = ("dlx", "create", "exec", "run", "run-script")
_FOR_TOOL = ("install", "add", "remove", "update")
_VERIFY = "pnpm_config_verify_deps_before_run"
_ADDED = re.compile(r"^([+-]) (@?[\w./-]+) (\d+\.\d+\.\d[\w.+-]*)", re.M)


def _variables(name: str, value: str) -> dict[str, str]:
    """A setting as variables: pnpm 10 reads only the first, and later versions only the second."""
    return {f"npm_config_{name}": value, f"pnpm_config_{name}": value}


class Pnpm(NodeEcosystem):
    """pnpm, under each of its names."""

    name = "pnpm"
    example = "pnpm add"
    needs_named_variables = True
    has_own_store = True
    programs = ("pnpm", "pnpx", "pn", "pnx")
    tool_operations = "install, add, remove, update"
    lock_files = ("pnpm-lock.yaml",)
    variable_prefix = "pnpm_config_"
    proxy_variables = ("pnpm_config_http_proxy", "pnpm_config_https_proxy")
    no_proxy_variables = ("pnpm_config_no_proxy",)
    inert_verbs = _INERT
    can_link_to_cache = False
    closed_cache, fetched = "pnpm_config_cache_dir", "*/metadata*"
    traces = (".local/share/pnpm/store/*/projects", "Library/pnpm/store/*/projects")
    offline_env = MappingProxyType({_VERIFY: "false"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _GRAMMAR.read(argv, head)
        place = verb_place(arguments, _VERBS, _OTHERS)
        verb_is_first = place == 0
        if arguments.operand(place) in ("recursive", "multi", "m", "pm"):
            place += 1
        if program in ("pnpx", "pnx"):
            verb, after_verb = "dlx", 0
        else:
            word = arguments.operand(place)
            verb, after_verb = known_verb(_VERBS.get(word, word)), place + 1
        rest = arguments.operands[after_verb:]
        # Options after the name of a script or a program are not pnpm's.
        if verb in _RUNS:
            arguments = _GRAMMAR.read(argv, head, after_verb + 1)
        elif not _is_install(verb):
            arguments = _GRAMMAR.read(argv, head, after_verb)
        if not verb or arguments.has("-h", "--help", "-v", "--version"):
            return None
        op = Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=rest,
            directory=arguments.last("-C", "--dir", "--prefix"),
            for_tool=verb_is_first and verb in _FOR_TOOL,
            removes=verb == "remove",
        )
        return _as_run(op) if verb in _RUNS else _classify(op)

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """From version 11, pnpm installs what is missing before it runs anything."""
        folder = os.path.join(cwd, op.directory)
        if _lacks_config_dependencies(folder):
            return op._replace(kind=Kind.TASK, targets=(), inner=0)
        if op.verb in _INERT or not project.has_dependencies(folder):
            return None
        last_install = files.text(files.nearest(folder, "node_modules/.modules.yaml"))
        last_used = "".join(re.findall(r"packageManager\W+pnpm@(\S+)", last_install))
        version = version_in(project.pinned_version(folder, self.name) or last_used)
        if version and version < (11,):
            return None
        return op._replace(kind=Kind.IMPLICIT, verb="install", targets=(), inner=0)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        homes = (machine.config_home, machine.path("~/Library/Preferences"))
        paths = files.upwards(self.folder(op, machine), "pnpm-workspace.yaml")
        paths += [f"{home}/pnpm/{name}" for home in homes for name in ("config.yaml", "rc")]
        paths += map(machine.path, op.arguments.values("--npmrc-auth-file"))
        own = [*config.from_env(machine, "pnpm_config_"), *config.from_files(paths)]
        shared = [each for each in super().settings(op, machine) if self._obeys(each, op, machine)]
        return [*config.from_options(op), *own, *shared]

    def _obeys(self, setting: Setting, op: Operation, machine: Machine) -> bool:
        """From version 11, pnpm ignores npm's variables. Only a registry is worth the question."""
        is_npms = setting.where.lower().startswith("npm_config_")
        return not (is_npms and "registry" in setting.key and self.version(op, machine) >= (11,))

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """Asked for its version, pnpm would first download the one that the project pins."""
        pinned = project.pinned_version(self.folder(op, machine), self.name)
        return version_in(pinned) or super().version(op, machine)

    def closed_env(self, door: str) -> Mapping[str, str]:
        settings = {"registry": door, "no_proxy": "127.0.0.1", "update_notifier": "false"}
        own = {f"pnpm_config_{name}": value for name, value in settings.items()}
        return {**super().closed_env(door), **own}

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        roots = super().roots(op, machine)
        if self.is_global(op):
            for root in roots.copy():
                roots.append(os.path.join(os.path.dirname(root), ".pnpm/node_modules"))
                roots += [f"{root}/{name}/node_modules" for name in files.names(root)]
        return roots + [f"{root}/.pnpm/node_modules" for root in roots]

    def runner_folders(self, op: Operation, machine: Machine) -> list[str]:
        homes = (machine.cache_home, "~/Library/Caches")
        caches = [config.first(self.settings(op, machine), "cachedir")]
        caches += [f"{home}/pnpm" for home in homes]
        programs = (files.children(machine.path(f"{cache}/dlx")) for cache in caches if cache)
        return [f"{folder}/pkg" for folders in programs for folder in folders]

    def blind_spot(self, op: Operation, machine: Machine, aftermath: Aftermath) -> str:
        output, _, new_marks = aftermath
        counts = re.findall(r"\breused (\d{1,9}),.* added (\d{1,9}), done", output)
        if counts and not any(int(reused) for reused, _ in counts):
            return ""  # all of it passed the relay
        for reused, added in counts:
            if int(reused) and int(added) > new_marks:
                return "pnpm took packages from its store, and not all of them could be found"
        return super().blind_spot(op, machine, aftermath)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        """It holds indexes and the programs of `dlx`. A project breaks if the store moves."""
        return "pnpm_config_cache_dir"

    def beside_cache(self, op: Operation, machine: Machine, cache: str) -> Mapping[str, str]:
        """pnpm 10 reads npm's spelling, which npm warns of. It is set only where it may count."""
        installed = tree.manifest(config.package_folder(machine.which("pnpm")))
        version = project.pinned_version(self.folder(op, machine), self.name)
        version = version or str(
            installed.get("version") if installed.get("name") == "pnpm" else ""
        )
        may_count = op.kind is not Kind.IMPLICIT
        return {"npm_config_cache_dir": cache} if may_count and version_in(version) < (11,) else {}

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        # pnpm-workspace.yaml outranks the variables in pnpm 10.
        args = ("--config.ignore-scripts=true",) if op.kind is Kind.INSTALL else ()
        return Switch(
            True, "", _variables("ignore_scripts", "true"), args, self.scripts_conflict(op)
        )

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        sign = "-" if removed else "+"
        return [
            Package(name, version) for mark, name, version in _ADDED.findall(output) if mark == sign
        ]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.kind is Kind.IMPLICIT:
            chosen = config.first(self.settings(op, machine), "verifydepsbeforerun")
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
        return Phases(fetch, Invocation(op.argv, {**controls, **_variables("offline", "true")}))


def _lacks_config_dependencies(folder: str) -> bool:
    """Whether the workspace has plugins yet to be installed, which almost any verb does first."""
    path = files.nearest(folder, "pnpm-workspace.yaml")
    installed = f"{os.path.dirname(path)}/node_modules/.pnpm-config"
    return "configDependencies" in files.text(path) and not files.names(installed)


def _is_install(verb: str) -> bool:
    """For a verb that is not in _RUNS: whether it may change the project's dependencies."""
    return verb in _VERBS or verb == UNKNOWN_VERB


def _as_run(op: Operation) -> Operation | None:
    """`pnpm create`, `dlx`, `exec` or `run`, whose first target is the thing to run."""
    if not op.targets:  # a bare `pnpm run` lists the scripts, but may install first
        return op._replace(kind=Kind.CARRIER) if op.verb.startswith("run") else None
    name = op.targets[0]
    inner = op.arguments.places[-1]
    code = " ".join(op.argv[inner:]) if op.arguments.has("-c", "--shell-mode") else ""
    if op.verb == "create":
        return op._replace(kind=Kind.RUNNER, targets=(initializer(name),))
    if op.verb == "dlx":
        packages = tuple(op.arguments.values("--package")) or (name,)
        inner_as = without_version(name)
        return op._replace(
            kind=Kind.RUNNER, targets=packages, inner=inner, inner_as=inner_as, code=code
        )
    if op.verb == "exec":
        return op._replace(kind=Kind.CARRIER, inner=0 if code else inner, code=code)
    return _as_script(op)


def _classify(op: Operation) -> Operation:
    """`op` with the kind and the targets that its verb gives it."""
    words = (op.verb, *op.targets[:1])
    if op.verb == "publish" or words == ("stage", "publish"):
        return op._replace(kind=Kind.PUBLISH)
    if words in (("env", "use"), ("env", "add"), ("runtime", "set")):
        return op._replace(kind=Kind.UNCOVERED, verb=" ".join(words), targets=())
    fixes = op.verb == "audit" and any(word.startswith("--fix") for word in op.argv)
    if fixes or op.verb in ("with", "rebuild", "approve-builds", "patch-commit", "patch-remove"):
        return op._replace(targets=())
    if words in (("permissions", "approve"), ("stage", "download")):
        return op._replace(targets=())
    if op.verb == "pack" and any(map(is_remote, op.targets)):
        return op
    if words == ("store", "add"):
        return op._replace(targets=op.targets[1:])
    return op if _is_install(op.verb) else _as_script(op)


def _as_script(op: Operation) -> Operation:
    name, *arguments = op.argv[op.arguments.places[-1] :]
    if name in ("t", "tst"):
        name = "test"
    return op._replace(kind=Kind.SCRIPT, targets=(name, *arguments))


ECOSYSTEM = Pnpm()
