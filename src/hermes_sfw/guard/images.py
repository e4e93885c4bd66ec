"""Finds the commands that building a container image would run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..ecosystems.options import Arguments, Grammar
from ..shell.call import Call
from ..shell.values import Values

_GRAMMAR = Grammar("""
    -H -c -f -m -o -p -t --add-host --build-arg --build-context --builder --cache-from --cache-to
    --config --context --env-file --file --host --label --network --output --platform --profile
    --progress --project-directory --project-name --secret --ssh --tag --target
""")
_GROUPS = ("builder", "buildx", "compose", "image")  # the verb comes after these
_BUILDS = ("build", "bud")
_DOCKERFILES = ("Dockerfile", "dockerfile", "Containerfile")
_COMPOSE_FILES = [
    f"{name}{layer}.{ending}"
    for name in ("compose", "docker-compose")
    for layer in ("", ".override")
    for ending in ("yaml", "yml")
]
_COMPOSE_SETTING = re.compile(r"""\b(build|context|dockerfile): +["']?([^\s"',{}]+)""")
_RUN = re.compile(r"\s*RUN\s+(?:--\S+\s+)*(.*)", re.I)
_HEREDOC = re.compile(r"""(?<!<)<<-?["']?(\w+)""")


def build_steps(call: Call, values: Values) -> Iterator[str]:
    """The shell text of each `RUN` in the Dockerfiles that this call is told to build."""
    for path in _dockerfiles(call, values):
        text = values.stdin(call.command) if path == "-" else values.read(path)
        yield from _run_instructions(text or "")


def _dockerfiles(call: Call, values: Values) -> list[str]:
    arguments = _GRAMMAR.read(call.argv, 1)
    verb = arguments.operand(1 if arguments.operand(0) in _GROUPS else 0)
    if not (verb in _BUILDS or arguments.has("--build")) or arguments.has("-h", "--help"):
        return []
    if call.name.endswith("compose") or arguments.operand(0) == "compose":
        return _of_services(arguments, values)
    return _of_one_image(arguments) if verb in _BUILDS else []


def _of_one_image(arguments: Arguments) -> list[str]:
    """The paths that its Dockerfile may have. `-` is standard input."""
    if named := arguments.values("-f", "--file"):
        return named
    context = arguments.operands[-1]
    if context == "-":
        return [context]
    if context in _BUILDS:  # podman and buildah need none
        context = "."
    return [f"{context}/{name}" for name in _DOCKERFILES]


def _of_services(arguments: Arguments, values: Values) -> list[str]:
    """Each Dockerfile name that a compose file has, in each folder that it builds from."""
    project = arguments.last("--project-directory")
    usual = [os.path.join(project, name) for name in _COMPOSE_FILES]
    compose_files = arguments.values("-f", "--file") or usual
    folders, names = set[str](), set(_DOCKERFILES)
    for path in compose_files:
        for key, value in _COMPOSE_SETTING.findall(values.read(path) or ""):
            if key == "dockerfile":
                names.add(value)
                folders.add(".")  # where it builds if no context is given
            else:
                folders.add(value)
    values.spend(len(folders) * len(names))
    start = project or os.path.dirname(compose_files[0])
    return sorted(os.path.join(start, each, name) for each in folders for name in names)


def _run_instructions(dockerfile: str) -> Iterator[str]:
    uncommented = (line for line in dockerfile.splitlines() if not line.lstrip().startswith("#"))
    lines = iter(re.sub(r"\\[ \t]*\n", "", "\n".join(uncommented)).split("\n"))
    for line in lines:
        if not (found := _RUN.match(line)):
            continue
        text = found[1]
        if re.match(r'\[\s*"', text):  # a list of words, as in `["npm", "ci"]`
            text = " ".join(re.findall(r'"(?:[^"\\]|\\.)*"', text))
        elif heredoc := _HEREDOC.search(text):
            shell = "sh " if heredoc.start() == 0 else ""  # alone, its body is the script
            text = "\n".join([shell + text, *_through(lines, heredoc[1])])
        yield text


def _through(lines: Iterator[str], last: str) -> Iterator[str]:
    for line in lines:
        yield line
        if line.strip() == last:
            return
