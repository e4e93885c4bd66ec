"""Reads the command line of pip."""

from __future__ import annotations

from collections.abc import Mapping

from ..model import UNKNOWN_VERB, Kind, Operation, known_verb, unlisted
from ..options import OptionRules, verb_place
from .base import PythonGrammar

OPTIONS = OptionRules(
    """
    -C -c -d -e -f -i -o -r -t -w --abi --all-releases --build-constraint --build-option
    --cache-dir --cert --client-cert --config-settings --constraint --default-timeout --dest
    --editable --exists-action --extra-index-url --find-links --global-option --group
    --implementation --index-url --keyring-provider --log --log-file --no-binary --only-binary
    --only-final --output --platform --prefix --progress-bar --proxy --pypi-url --python
    --python-version --refresh-package --report --requirement --requirements-from-script
    --resume-retries --retries --root --root-user-action --src --target --timeout --trusted-host
    --upgrade-strategy --uploaded-prior-to --use-deprecated --use-feature --wheel-dir
    """,
    flags="--dry-run --help --isolated --no-proxy-env --pre --require-hashes --upgrade --user",
)
_FOR_TOOL = ("install", "uninstall", "download", "wheel")
_INERT = (
    "cache check completion config debug freeze hash help index inspect list search show".split()
)


class Pip(PythonGrammar):
    """pip, however it is started."""

    name = "pip"
    quick_verbs = ("check", "freeze", "show")
    closed_cache, fetched = "PIP_CACHE_DIR", "http*"
    can_link_to_cache = False
    example = "pip install"
    programs = ("pip",)
    tool_operations = "install, uninstall, download, wheel (also as pip3 and `python -m pip`)"
    cache_options = ("--cache-dir",)
    proxy_variables = ("PIP_PROXY",)

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = OPTIONS.read(argv, head)
        place = verb_place(arguments, _FOR_TOOL, _INERT)
        verb = known_verb(arguments.operand(place))
        if not verb or verb in _INERT or arguments.has("-h", "--help"):
            return None
        if verb not in (*_FOR_TOOL, "lock", UNKNOWN_VERB):
            return unlisted(Operation(self, Kind.INSTALL, program, verb, argv, head, arguments))
        return Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=(*arguments.operands[place + 1 :], *arguments.values("-e", "--editable")),
            for_tool=place == 0 and verb in _FOR_TOOL,
            removes=verb == "uninstall",
        )

    def closed_env(self, door: str) -> Mapping[str, str]:
        return {"PIP_PROXY": door, "PIP_RETRIES": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


GRAMMAR = Pip()
