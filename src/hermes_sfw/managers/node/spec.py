"""npm's package specifiers, which yarn, pnpm and bun share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..facts import Fact, Source, Wanted, git_needs

# `name` or `name@wanted`, where the name may have a scope.
NAMED = r"(?s)((?:@[\w.~-]+/)?[\w~-][\w.~-]*)(?:@(.*))?"
_LOCAL = r"[./~](?![\d ])|(?:file|link|portal|workspace|catalog|patch):"
_REMOTE = (
    r"[a-z+]+://|(?:github|gitlab|bitbucket|gist|jsr):|[\w.-]+@[\w.-]+:|[\w.-]+/[\w.-]+(?:#|$)"
)
_ARCHIVE = (".tgz", ".tar.gz", ".tar")
_SSH = r"ssh://|^git@|^(?:github|gitlab|bitbucket|gist):|^[\w.-]+/[\w.-]+(?:#|$)"


def read_spec(spec: str) -> tuple[list[str], str]:
    """The names that a specifier asks for, and its source when that is not the registry."""
    if re.match(r"git@[\w.-]+:", spec):
        return [], spec
    names, wanted = _split(spec)
    if wanted.startswith("npm:"):  # an alias: `alias@npm:real@1`
        real = re.fullmatch(NAMED, wanted.removeprefix("npm:"))
        if real and not real[1][0].isdigit():
            names.insert(0, real[1])
        return names, ""
    return names, wanted if _is_remote(wanted) else ""


def source_of(wanted: str) -> str:
    """The source in a dependency's value in package.json; empty for the registry or a path."""
    _, source = read_spec(f"x@{wanted}")
    return source


def _split(spec: str) -> tuple[list[str], str]:
    """The name, if there is one, and the version, path or URL that is wanted."""
    is_archive = spec.endswith(_ARCHIVE) and "@" not in spec
    named = re.fullmatch(NAMED, spec)
    if is_archive or not named:
        return [], spec
    return [named[1]], named[2] or ""


def _is_remote(wanted: str) -> bool:
    is_local = re.match(_LOCAL, wanted) or (wanted.endswith(_ARCHIVE) and ":" not in wanted)
    return not is_local and bool(re.match(_REMOTE, wanted))


def spec_facts(spec: str, where: str) -> Iterator[Fact]:
    """The packages and the source that one specifier names."""
    names, source = read_spec(spec)
    exact = re.search(r".@[=v]?(\d+\.\d+\.\d[\w.+-]*)$", spec)
    version = exact[1] if exact else ""
    yield from (Wanted(name, where, version=version) for name in names)
    if source:
        yield from source_facts(source, where, *names)


def local_path(spec: str) -> str:
    """The path in a specifier that points to this machine, if it does."""
    _, wanted = _split(spec)
    if wanted.endswith(_ARCHIVE) and ":" not in wanted:
        return wanted
    found = re.fullmatch(r"(?:file:|link:|portal:|(?=[./]|~/))(.+)", wanted)
    return found[1] if found else ""


def source_facts(source: str, where: str, *names: str) -> Iterator[Fact]:
    """An unchecked source of `names`, and the variables that git needs to reach it."""
    yield Source(source, where, serves=names)
    yield from git_needs(source, where, ssh=bool(re.search(_SSH, source)))


def initializer(name: str) -> str:
    """The package behind `npm create NAME`."""
    if scope := re.fullmatch(r"(@[\w.-]+)(@.*)?", name):
        return f"{scope[1]}/create{scope[2] or ''}"
    if ":" in name:
        return name
    return re.sub(r"^(@?[\w.-]+/|)", r"\1create-", name)
