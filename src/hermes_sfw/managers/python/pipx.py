"""pipx, which installs with pip or uv. The guard routes it; the tool does not take it."""

from __future__ import annotations

from ..model import UNKNOWN_VERB, Kind, Operation, known_verb, unlisted
from ..options import Arguments, OptionRules
from . import pip
from .base import PythonGrammar
from .spec import line_options

_OPTIONS = OptionRules(
    "-i -r --backend --cooldown --index-url --output --pip-args --preinstall"
    " --python --requirement --spec --suffix --with"
)
_INSTALLS = (
    *"install install-all inject upgrade upgrade-all upgrade-shared".split(),
    "reinstall",
    "reinstall-all",
    UNKNOWN_VERB,
)
_INERT = """
    cache completions ensurepath environment exec expose health help interpreter list pin unexpose
    uninject uninstall uninstall-all unpin
""".split()


class Pipx(PythonGrammar):
    """pipx, which gives each program its own environment."""

    name = "pipx"
    example = "pipx install"
    programs = ("pipx",)
    cache_options = ("--cache-dir",)

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        verb = known_verb(_OPTIONS.read(argv, head, 1).operand(0))
        arguments = _OPTIONS.read(argv, head, 2 if verb in ("run", "runpip") else None)
        if arguments.has("-h", "--help", "--version"):
            return None
        arguments = _with_pip_options(arguments)
        rest = arguments.operands[1:]
        extras = tuple(arguments.values("--spec", "--with", "--preinstall"))
        op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments, rest + extras)
        if verb == "run" and rest:
            targets = extras if arguments.has("--spec") else op.targets
            inner = arguments.places[-1]
            return op._replace(kind=Kind.RUNNER, targets=targets, inner=inner, inner_as=rest[0])
        if verb == "runpip" and rest:
            inside = pip.GRAMMAR.parse("pip", argv, arguments.places[-1] + 1)
            return inside._replace(for_tool=False) if inside else None
        if verb in _INSTALLS:
            return op
        return None if verb in ("", "run", "runpip", *_INERT) else unlisted(op)


def _with_pip_options(arguments: Arguments) -> Arguments:
    """`arguments` and the options inside `--pip-args`, read both with and without quoting."""
    text = arguments.last("--pip-args")
    quoted = line_options(text).options
    unquoted = pip.OPTIONS.read(text.split(), 0).options
    return arguments._replace(options=arguments.options + quoted + unquoted)


GRAMMAR = Pipx()
