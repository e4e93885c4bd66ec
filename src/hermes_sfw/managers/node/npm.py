"""Reads the command line of npm and npx."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from types import MappingProxyType

from ...shell.syntax import HOLE
from .. import files
from ..model import UNKNOWN_VERB, Kind, Operation, unlisted
from ..names import without_version
from ..options import OptionRules
from . import project
from .base import NodeGrammar, is_remote
from .spec import initializer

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
    --edit-dir --extension-file --global-ignore-file --patches-dir --to
"""
_FLAGS = """
    --all --audit --description --dev --dry-run --force --fund --global --help --if-present
    --ignore-scripts --include-workspace-root --install-links --json --link --local --long --no
    --offline --optional --package-lock --package-lock-only --parseable --prefer-offline
    --prefer-online --production --progress --provenance --save --save-dev --save-exact --save-peer
    --save-prod --silent --usage --version --workspaces --ws --yes --quiet --verbose
"""
_NPM = OptionRules(_VALUED, _FLAGS, booleans=True)
_NPX = OptionRules(_VALUED + " -p", _FLAGS, booleans=True)

# The verbs that download nothing.
_OTHERS = """
    access approve-scripts author bin bugs c completion config deny-scripts deprecate dist-tag
    dist-tags docs doctor edit explain find find-dupes fund get help help-search hlep home info
    install-scripts issues la list ll login logout ls ogr org outdated owner ping pkg prefix profile
    query repo root s sbom se search set show team token trust undeprecate unpublish v view whoami
    why add-user adduser shrinkwrap stars unstar
"""
# Each line is a verb, and then its aliases.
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
    "rebuild rb",
    "version verison",
    "run run-script rum urn",
    "test tst t",
    "start star",  # npm 12 has dropped the verb `star`, which leaves an abbreviation
    *"audit cache diff explore pack patch prune publish restart stage stop".split(),
    "other" + _OTHERS,
)
_VERBS = tuple((word, line.split()[0]) for line in _SPELLINGS for word in line.split())
_EXACT: Mapping[str, str] = dict(_VERBS)
_FOR_TOOL = ("install", "ci", "update", "uninstall", "dedupe")
_IN_MEMBERS = ("-w", "--workspace", "--workspaces", "--ws")
_HELP = ("-h", "-H", "-?", "-v", "--help", "--usage", "--version")


def _verb(word: str) -> str:
    """The standard spelling of a verb, which may be an alias, abbreviated or in camel case."""
    if HOLE in word:
        return UNKNOWN_VERB
    if not word:
        return "other"
    word = re.sub("[A-Z]", lambda capital: "-" + capital[0].lower(), word)
    if word in _EXACT:
        return _EXACT[word]
    # What is ambiguous here may not be in a version with fewer verbs, so it stays unlisted.
    longer = {verb for spelling, verb in _VERBS if spelling.startswith(word)}
    return longer.pop() if len(longer) == 1 else word


class Npm(NodeGrammar):
    """npm, and its runner npx."""

    name = "npm"
    can_link_to_cache = False
    example = "npm install"
    programs = ("npm", "npx")
    tool_operations = "install, ci, update, uninstall, dedupe"
    cache_options = ("--cache",)
    proxy_variables = ("npm_config_proxy", "npm_config_https_proxy")
    no_proxy_variables = ("npm_config_noproxy",)
    variable_prefix = "npm_config_"
    closed_cache, fetched = "npm_config_cache", "_cacache/index-v*"
    quick_verbs = ("run", "start", "test")
    traces = (".npm/_cacache/tmp",)
    naming_env = MappingProxyType({"npm_config_long": "true"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _NPX.read(argv, head, 1) if program == "npx" else _NPM.read(argv, head)
        if arguments.has(*_HELP):
            return None
        verb = "" if program == "npx" else _verb(arguments.operand(0))
        directory = arguments.last("--prefix", "-C")
        op = Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=arguments.operands[1:],
            directory=directory,
        )
        if program == "npx" or verb == "exec":
            return _as_exec(op)
        if verb in ("run", "test", "start", "stop", "restart"):
            return _as_script(op)
        if verb in ("pack", "diff"):
            return _as_pack_or_diff(op)
        if verb == "patch":  # it keeps a folder in /tmp, which a sandbox would take away
            return None if op.targets == ("ls",) else op._replace(kind=Kind.TASK, targets=())
        if verb in ("audit", "cache", "create", "explore", "publish", "stage", "version", "other"):
            return _as_other(op)
        if verb == "rebuild":  # it runs the install scripts of packages that are there already
            return op._replace(targets=())
        if verb not in _EXACT and verb != UNKNOWN_VERB:
            return unlisted(op)
        return op._replace(for_tool=verb in _FOR_TOOL, removes=verb == "uninstall")

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """After it has changed the version of a workspace's member, npm installs."""
        if op.verb != "version":
            return None
        above = files.upwards(os.path.join(cwd, op.directory), "package.json")[1:]
        in_member = any(project.is_workspace(os.path.dirname(path)) for path in above)
        installs = in_member or op.arguments.has(*_IN_MEMBERS)
        return op._replace(kind=Kind.TASK, targets=()) if installs else None


def _as_exec(op: Operation) -> Operation:
    """`npx COMMAND` or `npm exec COMMAND`."""
    arguments = op.arguments
    if op.program == "npx":
        packages = arguments.values("--package", "-p")
        places = arguments.places
    else:
        packages = arguments.values("--package")
        places = arguments.places[1:]
    inner = places[0] if places else 0
    if inner and not packages:
        packages = [op.argv[inner]]
    refuses_download = arguments.has("--no", "--no-install") and not arguments.has("-y", "--yes")
    return op._replace(
        kind=Kind.RUNNER if packages and not refuses_download else Kind.CARRIER,
        targets=tuple(packages),
        inner=inner,
        inner_as=without_version(op.argv[inner]) if inner else "",
        code=arguments.last("-c", "--call"),
    )


def _as_script(op: Operation) -> Operation | None:
    """`npm run NAME`, or a verb such as `test` that is the script's name."""
    targets = op.targets if op.verb == "run" else (op.verb, *op.targets)
    return op._replace(kind=Kind.SCRIPT, targets=targets) if targets else None


def _as_pack_or_diff(op: Operation) -> Operation | None:
    """These download a package that is not on this machine. A bare `diff` takes the project's."""
    specs = op.targets if op.verb == "pack" else tuple(op.arguments.values("--diff"))
    if any(map(is_remote, specs)) or (op.verb == "diff" and not specs):
        return op._replace(targets=specs)
    return op._replace(kind=Kind.SCRIPT, targets=("pack",)) if op.verb == "pack" else None


def _as_other(op: Operation) -> Operation | None:
    """`publish`, and the verbs that concern us only with certain operands."""
    if op.verb == "publish" or (op.verb, *op.targets[:1]) == ("stage", "publish"):
        return op._replace(kind=Kind.PUBLISH)
    if op.verb == "create" and not op.targets and op.arguments.has(*_IN_MEMBERS):
        return op  # it installs, to link the new member
    if not op.targets:
        return None
    first, rest = op.targets[0], op.targets[1:]
    if op.verb == "create":
        return op._replace(kind=Kind.RUNNER, targets=(initializer(first),))
    if (op.verb, first) in (("audit", "fix"), ("cache", "add")):
        return op._replace(targets=rest)
    if (op.verb, first) == ("stage", "download"):
        return op._replace(targets=())
    if op.verb == "explore" and rest:
        return op._replace(kind=Kind.CARRIER, code=" ".join(rest))
    if op.verb == "version":
        return op._replace(kind=Kind.SCRIPT, targets=("version",))
    return None


GRAMMAR = Npm()
