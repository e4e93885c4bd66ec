"""npm's package specifiers, which yarn, pnpm and bun share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..model import Fact, FactKind, git_needs

NAMED = re.compile(r"((?:@[\w.~-]+/)?[\w~-][\w.~-]*)(?:@(.*))?", re.S)
_LOCAL = re.compile(r"[./~](?![\d ])|(?:file|link|portal|workspace|catalog|patch):")
_REMOTE = re.compile(
    r"[a-z+]+://|(?:github|gitlab|bitbucket|gist|jsr):|[\w.-]+@[\w.-]+:|[\w.-]+/[\w.-]+(?:#|$)"
)
_ARCHIVE = (".tgz", ".tar.gz", ".tar")
_SSH = re.compile(r"ssh://|^git@|^(?:github|gitlab|bitbucket|gist):|^[\w.-]+/[\w.-]+(?:#|$)")


def read_spec(spec: str) -> tuple[list[str], str]:
    """The names that a specifier asks for, and its source when that is not the registry."""
    if re.match(r"git@[\w.-]+:", spec):
        return [], spec
    named = None if spec.endswith(_ARCHIVE) and "@" not in spec else NAMED.fullmatch(spec)
    names, wanted = ([named[1]], named[2] or "") if named else ([], spec)
    if wanted.startswith("npm:"):
        real = NAMED.fullmatch(wanted[4:])
        return [real[1], *names] if real and not real[1][0].isdigit() else names, ""
    local = _LOCAL.match(wanted) or (wanted.endswith(_ARCHIVE) and ":" not in wanted)
    return names, wanted if not local and _REMOTE.match(wanted) else ""


def spec_facts(spec: str, where: str) -> Iterator[Fact]:
    names, source = read_spec(spec)
    yield from (Fact(FactKind.WANTED, name, where) for name in names)
    if source:
        yield from source_facts(source, where, *names)


def local_folder(spec: str) -> str:
    """The path in a specifier that points to this machine, if it does."""
    named = NAMED.fullmatch(spec)
    found = re.fullmatch(
        r"(?:file:|link:|portal:|(?=[./]|~/))(.+)", named[2] or "" if named else spec
    )
    return found[1] if found else ""


def source_facts(source: str, where: str, *names: str) -> Iterator[Fact]:
    yield Fact(FactKind.SOURCE, source, where, serves=names)
    yield from git_needs(where, ssh=bool(_SSH.search(source)))


def without_version(spec: str) -> str:
    return re.sub(r"(?<=.)@.*", "", spec)


def initializer(name: str) -> str:
    """The package behind `npm create NAME`."""
    if scope := re.fullmatch(r"(@[\w.-]+)(@.*)?", name):
        return f"{scope[1]}/create{scope[2] or ''}"
    return re.sub(r"^(@[\w.-]+/|[\w.-]+/|)", r"\1create-", name) if ":" not in name else name
