"""npm and npx."""

from __future__ import annotations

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
    version_in,
)
from ..options import Arguments, Grammar, without
from . import config as node_config
from . import tree as node_tree
from .base import NodeEcosystem, installs_by_itself
from .config import Setting
from .spec import initializer, read_spec, without_version

_VALUED = """
    -C -L -c -m -w --access --allow-directory --allow-file --allow-git --allow-remote
    --allow-scripts --also --audit-level --auth-type --before --ca --cache --cache-max --cache-min
    --cafile --call --cert --cidr --cpu --depth --diff --editor --enjoy-by --fetch-retries
    --fetch-retry-factor --fetch-retry-maxtimeout --fetch-retry-mintimeout --fetch-timeout --git
    --globalconfig --heading --https-proxy --include --init-author-email --init-author-name
    --init-author-url --init-license --init-module --init-type --init-version --install-strategy
    --key --libc --local-address --location --lockfile-version --loglevel --logs-dir --logs-max
    --maxsockets --message --min-release-age --min-release-age-exclude --name --node-gyp
    --node-options --noproxy --omit --only --os --otp --package --pack-destination --password
    --prefix --preid --proxy --registry --replace-registry-host --save-prefix --scope
    --script-shell --shell --tag --tag-version-prefix --umask --user-agent --userconfig --viewer
    --which --workspace --_auth --browser --diff-dst-prefix --diff-src-prefix --diff-unified
    --expect-result-count --expires --init.author.email --init.author.name --init.author.url
    --init.license --init.module --init.version --orgs --orgs-permission --packages
    --packages-and-scopes-permission --provenance-file --sbom-format --sbom-type --scopes
    --searchexclude --searchlimit --searchopts --searchstaleness --token-description
"""
_FLAGS = """
    --all --audit --description --dev --dry-run --force --fund --global --help --if-present
    --ignore-scripts --include-workspace-root --install-links --json --link --local --long --no
    --offline --optional --package-lock --package-lock-only --parseable --prefer-offline
    --prefer-online --production --progress --provenance --save --save-dev --save-exact --save-peer
    --save-prod --silent --usage --version --workspaces --ws --yes --quiet --verbose
"""
_NPM = Grammar(_VALUED, _FLAGS, booleans=True)
_NPX = Grammar(_VALUED + " -p", _FLAGS, booleans=True)

# Every command is listed, because an abbreviation counts only while it is unique.
_OTHERS = """
    access add-user adduser approve-scripts author bugs c completion config deny-scripts deprecate
    dist-tag dist-tags docs doctor edit explain find find-dupes fund get help
    help-search hlep home info install-scripts issues la list ll login logout ls ogr org outdated
    owner ping pkg prefix profile query rb rebuild repo root s sbom se search set show shrinkwrap
    stage star stars team token trust undeprecate unpublish unstar v view whoami why
"""
_SPELLINGS = (
    "install add i in ins inst insta instal isnt isnta isntal isntall",
    "ci clean-install ic install-clean isntall-clean",
    "install-test it",
    "install-ci-test cit sit clean-install-test",
    "update u up upgrade udpate",
    "uninstall unlink remove rm r un",
    "dedupe ddp",
    "exec x",
    "create init innit",
    "link ln",
    "version verison",
    "run run-script rum urn",
    "test tst t",
    *"audit cache diff explore pack prune publish restart start stop".split(),
    "other" + _OTHERS,
)
_VERBS = tuple((word, line.split()[0]) for line in _SPELLINGS for word in line.split())
_EXACT: Mapping[str, str] = dict(_VERBS)
_FOR_TOOL = ("install", "ci", "update", "uninstall", "dedupe")
_HELP = ("-h", "-H", "-?", "-v", "--help", "--usage", "--version")


def _verb(word: str) -> str:
    if UNKNOWN in word:
        return "?"
    word = re.sub("[A-Z]", lambda capital: "-" + capital[0].lower(), word)
    if word in _EXACT:
        return _EXACT[word]
    longer = [verb for spelling, verb in _VERBS if spelling.startswith(word)]
    return longer[0] if len(longer) == 1 else "other"


class Npm(NodeEcosystem):
    name = "npm"
    example = "npm install"
    programs = ("npm", "npx")
    tool_operations = "install, ci, update, uninstall, dedupe"
    cache_options = ("--cache",)
    lock_files = ("npm-shrinkwrap.json", "package-lock.json", "yarn.lock")
    age_keys = ("before", "enjoyby", "minreleaseage")
    age_unit = "d"
    naming_env = MappingProxyType({"npm_config_long": "true"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _NPX.read(argv, head, 1) if program == "npx" else _NPM.read(argv, head)
        if arguments.has(*_HELP):
            return None
        verb = "" if program == "npx" else _verb(arguments.operand(0))
        rest = arguments.operands[1:]
        op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments, rest)
        op = op._replace(directory=arguments.last("--prefix", "-C"))
        if verb in ("", "exec"):
            return _exec(op, arguments, 1 if verb else 0)
        if verb == "create" and rest:
            return op._replace(kind=Kind.RUNNER, targets=(initializer(rest[0]),))
        if verb in ("run", "test", "start", "stop", "restart"):
            names = rest if verb == "run" else (verb, *rest)
            return op._replace(kind=Kind.SCRIPT, targets=names) if names else None
        if verb == "publish":
            return op._replace(kind=Kind.PUBLISH)
        if (verb, *rest[:1]) in (("audit", "fix"), ("cache", "add")):
            return op._replace(targets=rest[1:])
        if verb == "explore":
            return op._replace(kind=Kind.CARRIER, code=" ".join(rest[1:])) if rest[1:] else None
        if verb in ("pack", "diff"):
            specs = rest if verb == "pack" else tuple(arguments.values("--diff"))
            remote = any(any(read_spec(spec)) or UNKNOWN in spec for spec in specs)
            if remote:
                return op._replace(targets=specs)
        if verb == "pack" or (verb == "version" and rest):
            return op._replace(kind=Kind.SCRIPT, targets=(verb,))
        if verb in ("other", "audit", "cache", "create", "diff", "version"):
            return None
        return op._replace(for_tool=verb in _FOR_TOOL, removes=verb == "uninstall")

    def is_global(self, op: Operation) -> bool:
        return super().is_global(op) or op.verb == "link"

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        given = [
            *node_config.from_options(op),
            *node_config.from_env(machine, "npm_config_", decisive=True),
        ]
        folder = self.folder(op, machine)
        projects = files.upwards(folder, "package.json", "node_modules")
        folders = list(dict.fromkeys(map(os.path.dirname, projects))) or [folder]
        if op.directory:
            folders = [folder]
        if super().is_global(op):
            folders = []
        own = node_config.from_files([f"{f}/.npmrc" for f in folders], decisive=len(folders) == 1)
        shared = node_config.from_files(node_config.npmrc_files(given, machine), decisive=True)
        return [*given, *own, *shared]

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        manifest = node_tree.manifest(node_config.package_folder(machine.which(op.argv[0])))
        if manifest.get("name") == "npm":
            return version_in(str(manifest.get("version")))
        return super().version(op, machine)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "npm_config_cache"

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        def switch(hours: float) -> Switch:
            if node_config.first(self.settings(op, machine), "minreleaseage"):
                if self.version(op, machine) >= (11, 10):  # some versions refuse a mixture
                    return Switch(True, env={"npm_config_min_release_age": f"{hours / 24:f}"})
            before = gate.cutoff if hours == gate.hours else ReleaseAge.of(hours).cutoff
            return Switch(True, env={"npm_config_before": before})

        return self.gated(op, machine, gate, switch)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        env = {"npm_config_ignore_scripts": "true"}
        return Switch(True, env=env, conflict=self.scripts_conflict(op))

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if op.kind is Kind.RUNNER:
            cache = machine.path(machine.env.get("npm_config_cache", "~/.npm")) + "/_npx"
            return [f"{cache}/{name}/node_modules" for name in files.names(cache)]
        if self.is_global(op):
            return [node_config.prefix(self.settings(op, machine), machine) + "/lib/node_modules"]
        return super().roots(op, machine)

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        found = (
            () if removed else re.findall(r"(?m)^(?:add|change) (\S+) (?:\S+ => )?(\d\S*)$", output)
        )
        return [Package(name, version) for name, version in found]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.verb in ("install-test", "install-ci-test"):
            place = op.arguments.places[0]
            fetch = (
                *op.argv[:place],
                "ci" if "ci" in op.verb else "install",
                *op.argv[place + 1 :],
            )
            return Phases(
                fetch, Invocation((*op.launcher, "test", *without(op.argv, op.arguments)))
            )
        if op.kind is not Kind.RUNNER:
            return None
        if self._is_global_program(op, machine):
            return Phases((), Invocation(op.argv))
        options = without(op.argv, op.arguments, "-p", "--package", "-c", "--call")
        packages = [f"--package={target}" for target in op.targets]
        fetch = (*op.launcher, *(["exec"] if op.verb else []), *options, *packages, "--call=:")
        if installs_by_itself(op):
            return Phases(fetch, Invocation(op.argv), run_downloads=True)
        offline = (*op.launcher, "--offline", *op.argv[op.head :])
        return Phases(fetch, Invocation(offline, controls))

    def _is_global_program(self, op: Operation, machine: Machine) -> bool:
        folder = node_config.prefix(self.settings(op, machine), machine) + "/bin"
        named = op.inner and not op.arguments.has("-p", "--package")
        return bool(named) and op.targets[0] in files.names(folder)


def _exec(op: Operation, arguments: Arguments, command: int) -> Operation | None:
    packages = arguments.values("--package", *(["-p"] if op.program == "npx" else []))
    inner = arguments.places[command] if command < len(arguments.places) else 0
    targets = tuple(packages or arguments.operands[command : command + 1])
    refuses = arguments.has("--no", "--no-install") and not arguments.has("-y", "--yes")
    kind = Kind.RUNNER if targets and not refuses else Kind.CARRIER
    inner_as = without_version(op.argv[inner]) if inner else ""
    code = arguments.last("-c", "--call")
    return op._replace(kind=kind, targets=targets, inner=inner, inner_as=inner_as, code=code)


ECOSYSTEM = Npm()
