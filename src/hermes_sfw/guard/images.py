"""Finds the commands that building a container image would run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..ecosystems import files
from ..ecosystems.options import Arguments, Grammar
from ..shell.call import Call
from ..shell.values import Values

_GRAMMAR = Grammar("""
    -H -c -f -l -m -o -p -t --add-host --ansi --build-arg --build-context --builder --cache-from
    --cache-to --config --context --env-file --file --host --label --log-level --network --output
    --parallel --platform --profile --progress --project-directory --project-name --secret --ssh
    --tag --target --tlscacert --tlscert --tlskey
""")
_GROUPS = ("builder", "buildx", "compose", "image")  # the verb comes after these
_BUILDS = ("build", "bud")
_BUILD_NOTHING = ("-h", "--help", "--check", "--dry-run")
_DOCKERFILES = ("Dockerfile", "dockerfile", "Containerfile")
_COMPOSE_FILES = [
    f"{name}{layer}.{ending}"
    for name in ("compose", "docker-compose")
    for layer in ("", ".override")
    for ending in ("yaml", "yml")
]
# A service's `build:`, with the rest of its line and the lines that are indented further.
_BUILD_SECTION = re.compile(r"^( *+)build:(.*+)((?:\n\1 .*+)*+)", re.M)
_DEFAULT_VALUE = re.compile(r"\$\{\w+:?-([^{}]*+)\}")  # `${NAME:-value}`
_RUN = re.compile(r"\s*RUN\s+(?:--\S+\s+)*(.*)", re.I)
_HEREDOC = re.compile(r"""(?<!<)<<-?["']?([A-Za-z_]\w*)""")


class Step(NamedTuple):
    """One `RUN` of a Dockerfile."""

    text: str  # as shell text
    context: str  # the folder that the image is built from, which has the scripts that it copies


class _Image(NamedTuple):
    """One image that is to be built."""

    context: str
    dockerfile: str  # its path, `-` for standard input, or empty for the usual one in the context


class ImageBuilds:
    """The builds in one shell text. Each file is read once, however often it is built."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._already_read: set[str] = set()

    def steps(self, call: Call) -> Iterator[Step]:
        """The steps of each image that this call is told to build."""
        for context, path in self._images(call):
            if path == "-":
                text = self._values.stdin(call.command) or ""
            else:
                usual = (os.path.join(context, name) for name in _DOCKERFILES)
                text = self._read(path or next(filter(os.path.isfile, usual), ""))
            yield from (Step(each, context) for each in _run_instructions(text))

    def _read(self, path: str) -> str:
        if path in self._already_read:
            return ""
        self._already_read.add(path)
        return files.text(path)

    def _images(self, call: Call) -> Iterator[_Image]:
        arguments = _GRAMMAR.read(call.argv, 1)
        place = 1 if arguments.operand(0) in _GROUPS else 0
        verb = arguments.operand(place)
        if verb in ("run", "exec"):  # the options after the service's name are its program's
            arguments = _GRAMMAR.read(call.argv, 1, place + 2)
        if arguments.has(*_BUILD_NOTHING):
            return
        if call.name.endswith("compose") or arguments.operand(0) == "compose":
            if verb in _BUILDS or arguments.has("--build"):
                yield from self._of_services(arguments)
        elif verb in _BUILDS:
            yield self._of_command_line(arguments, place)

    def _of_command_line(self, arguments: Arguments, verb_place: int) -> _Image:
        """An option that we do not know may take a value, so only a folder can be the context."""
        operands = arguments.operands[verb_place + 1 :] or (".",)  # podman and buildah need none
        context = next(filter(os.path.isdir, map(self._values.path, operands)), "")
        named = "-" if "-" in operands else arguments.last("-f", "--file")
        dockerfile = named if named in ("", "-") else self._values.path(named)
        return _Image(context or os.devnull, dockerfile)

    def _of_services(self, arguments: Arguments) -> Iterator[_Image]:
        project = arguments.last("--project-directory")
        usual = [os.path.join(project, name) for name in _COMPOSE_FILES]
        paths = [self._values.path(each) for each in arguments.values("-f", "--file") or usual]
        start = self._values.path(project) if project else os.path.dirname(paths[0])
        for path in paths:
            text = _DEFAULT_VALUE.sub(r"\1", _without_comments(self._read(path)))
            for _, rest_of_line, below in _BUILD_SECTION.findall(text):
                section = rest_of_line + below
                folder = _setting("context", section) or _setting("build", f"build:{rest_of_line}")
                context = os.path.normpath(os.path.join(start, folder))
                name = _setting("dockerfile", section)
                yield _Image(context, name and os.path.join(context, name))


def _setting(key: str, yaml: str) -> str:
    found = re.search(rf"""\b{key}: +["']?([^\s"',{{}}#&*]+)""", yaml)
    return found[1] if found else ""


def _without_comments(text: str) -> str:
    """The text without comments and blank lines, which can stand inside a step or a section."""
    return "\n".join(line for line in text.splitlines() if line.lstrip()[:1] not in ("", "#"))


def _run_instructions(dockerfile: str) -> Iterator[str]:
    lines = iter(re.sub(r"\\[ \t]*\n", "", _without_comments(dockerfile)).split("\n"))
    for line in lines:
        if not (found := _RUN.match(line)):
            continue
        text = found[1]
        if re.match(r'\[\s*"', text):  # a list of words, as in `["npm", "ci"]`
            text = " ".join(re.findall(r'"(?:[^"\\]|\\.)*"', text))
        elif heredoc := _HEREDOC.search(text):
            shell = "sh " if heredoc.start() == 0 else ""  # alone, its body is the script
            text = "\n".join([shell + text, *_lines_up_to(lines, heredoc[1])])
        yield text


def _lines_up_to(lines: Iterator[str], last: str) -> Iterator[str]:
    for line in lines:
        yield line
        if line.strip() == last:
            return
