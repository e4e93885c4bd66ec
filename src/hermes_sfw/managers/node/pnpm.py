"""Reads the command line of pnpm and pnpx."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from types import MappingProxyType

from .. import files
from ..model import UNKNOWN_VERB, Kind, Operation, known_verb, version_in
from ..names import without_version
from ..options import OptionRules, verb_place
from . import project
from .base import NodeGrammar, is_remote
from .spec import initializer

_OPTIONS = OptionRules("""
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
DOWNLOADING_WORDS = (*_VERBS, "--fix", "approve", "publish", "stage")
VERIFY = "pnpm_config_verify_deps_before_run"


class Pnpm(NodeGrammar):
    """pnpm, under each of its names."""

    name = "pnpm"
    example = "pnpm add"
    has_own_store = True
    programs = ("pnpm", "pnpx", "pn", "pnx")
    tool_operations = "install, add, remove, update"
    variable_prefix = "pnpm_config_"
    proxy_variables = ("pnpm_config_http_proxy", "pnpm_config_https_proxy")
    no_proxy_variables = ("pnpm_config_no_proxy",)
    inert_verbs = _INERT
    can_link_to_cache = False
    closed_cache, fetched = "pnpm_config_cache_dir", "*/metadata*"
    traces = (".local/share/pnpm/store/*/projects", "Library/pnpm/store/*/projects")
    offline_env = MappingProxyType({VERIFY: "false"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _OPTIONS.read(argv, head)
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
            arguments = _OPTIONS.read(argv, head, after_verb + 1)
        elif not _is_install(verb):
            arguments = _OPTIONS.read(argv, head, after_verb)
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

    def closed_env(self, door: str) -> Mapping[str, str]:
        settings = {"registry": door, "no_proxy": "127.0.0.1", "update_notifier": "false"}
        own = {f"pnpm_config_{name}": value for name, value in settings.items()}
        return {**super().closed_env(door), **own}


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


GRAMMAR = Pnpm()
