"""Python's requirement specifiers and index options, which pip, uv and pipx share."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from ..facts import Fact, Index, Source, Wanted, git_needs
from ..options import Arguments, OptionRules

_INDEX_OPTIONS = (
    "-i",
    "--index-url",
    "--pypi-url",
    "--extra-index-url",
    "--index",
    "--default-index",
)
_LINE = OptionRules(
    "-r -c -e -i -f --requirement --constraint --editable --index-url --extra-index-url"
    " --find-links --hash --trusted-host --no-binary --only-binary",
    flags="--pre",
)
_NAME = r"(?s)([A-Za-z0-9][\w.-]*)\s*(?:\[[^]]*\])?\s*(?:[<>=!~@;(].*)?"
_URL = r"(?:^|@\s*)((?:(?:git|hg|svn|bzr)\+|(?:https?|ftp|ssh|git)://)\S+)"
_ARCHIVE = (".whl", ".tar.gz", ".zip", ".tgz")
_NAMELESS = r"git@|[^@]*(?:\.whl|\.tar\.gz|\.zip)$"
_NAME_IN_LOCATION = r"(?:^|/)([\w.]+)-\d[^/]*\.whl$|[#&]egg=([\w.-]+)"


def is_path(spec: str) -> bool:
    """Whether a specifier is a file or a folder on this machine."""
    return not re.search(_URL, spec) and (not re.fullmatch(_NAME, spec) or spec.endswith(_ARCHIVE))


def spec_facts(spec: str, where: str) -> Iterator[Fact]:
    """The package and the source that one specifier names."""
    spec = spec.strip()
    names = []
    if located := re.search(_NAME_IN_LOCATION, spec):  # a wheel's file name, or `#egg=`
        names.append(located[1] or located[2])
    if not re.match(_NAMELESS, spec) and (named := re.fullmatch(_NAME, spec)):
        names.append(named[1])
    exact = re.match(r"[^;<>]*?===? *([\w.+!-]+) *(?:$|[;\\-])", spec)
    for name in names:
        yield Wanted(name, where, version=exact[1] if exact else "")
    if url := re.search(_URL, spec):
        yield from source_facts(url[1], where, *names[-1:])


def source_facts(url: str, where: str, *names: str) -> Iterator[Fact]:
    """An unchecked source of `names`, and the variables that git needs to reach it."""
    yield Source(url, where, serves=names)
    yield from git_needs(url, where, ssh="ssh://" in url or url.startswith(("git@", "git+git@")))


def line_options(line: str) -> Arguments:
    """The options on a line such as `-r base.txt`."""
    try:
        return _LINE.read(shlex.split(line), 0)
    except ValueError:
        return _LINE.read(line.split(), 0)


def option_facts(arguments: Arguments, where: str = "") -> Iterator[Fact]:
    """The indexes and `--find-links` sources among the options."""
    for name, value, *_ in arguments.options:
        if value and name in _INDEX_OPTIONS:
            yield from index_facts(value, where or name, is_extra="extra" in name)
        elif value and name in ("-f", "--find-links"):
            yield Source(value, where or name)


def index_facts(urls: str, where: str, is_extra: bool) -> Iterator[Fact]:
    """A registry for each URL in a list, where uv allows `name=URL`."""
    for url in urls.split():
        yield Index(re.sub(r"^[\w.-]+=", "", url), where, is_extra=is_extra)
