"""Reads the lock files of npm, pnpm, yarn and bun.

npm's is JSON. The others are searched as text, and so is an npm lock file that does not parse,
since npm still installs from one with merge conflicts.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .. import files
from ..facts import Fact, Index
from .spec import source_facts

_URL = r"""((?:[a-z+]+(?:://|%3A%2F%2F)|git@|github:)[^\s"',}]+)"""
_BEFORE_URL = (
    r'"resolved": *"',  # npm
    r'\n +resolved "?',  # Yarn 1
    r"(?:[{,]|\n +) ?(?:tarball|repo): '?",  # pnpm
    r'resolution: "@?[^@\n"]+@',  # later Yarn
    r"__archiveUrl=",  # later Yarn, percent-encoded
    r'\n +"[^"\n]+": \["[^"\n]+(?:", "|@)',  # bun
)
_LOCKED_URL = f"(?:{'|'.join(_BEFORE_URL)}){_URL}"
_NAME = r"(?<![\w./@~-])((?:@[\w.~-]+/)?[\w~][\w.~-]*+)"
_LOCKED_NAME = (
    r'"(?:[^"\n]*/)?node_modules/((?:@[^/"\n]+/)?[^/"\n]+)" *:',  # npm
    r'/((?:@[^/"\s]+/)?[^/"\s]+)/-/',  # an archive's address, which also tells what an alias means
    rf"(?m)^  '?/?{_NAME}@\d",  # pnpm
    rf'(?m)^"?{_NAME}@',  # Yarn
    rf'(?:resolution: |\[)"{_NAME}@',  # later Yarn, and bun
)
_VERSION = r"(\d[\w.+-]*)"
_LOCKED_RELEASE = (
    rf"(?m)^  '?/?{_NAME}@{_VERSION}",  # pnpm
    rf'(?m)^"?{_NAME}@.*\n  version:? "?{_VERSION}',  # Yarn
    rf'(?:\[|resolution: )"{_NAME}@(?:npm:)?{_VERSION}"',  # bun, and later Yarn
    r'/((?:@[^/"\s]+/)?[^/"\s]+)/-/[^/"\s]+?-(\d+\.\d+\.\d[\w.+-]*)\.tgz',  # an archive's address
    r"(?m)^  /((?:@[^/\s]+/)?[^/@\s]+)/(\d[\d.]*(?:-[\w.-]+?)?)[:_]",  # pnpm's first formats
)


def facts(path: str) -> Iterator[Fact]:
    """The registries and other sources that a lock file downloads from."""
    from urllib.parse import unquote

    registries: dict[str, list[str]] = {}
    for url in dict.fromkeys(_urls(path)):
        if "://" not in url:  # it may be percent-encoded as a whole
            url = unquote(url)
        decoded = unquote(url)
        if url.startswith("http") and "/-/" in decoded:  # a registry's `NAME/-/ARCHIVE`
            names = re.findall(r"(?:@[^/]+/)?[^/]+(?=/-/)", decoded)
            registries.setdefault(files.origin(url), []).extend(names[-1:])
        elif not url.startswith("file:"):
            yield from source_facts(url, path)
    for origin, names in registries.items():
        yield Index(origin, path, is_extra=True, serves=tuple(names))


def names(path: str) -> list[str]:
    """The name of every package that a lock file installs."""
    text = files.text(path)
    found = (name for pattern in _LOCKED_NAME for name in re.findall(pattern, text))
    return list(dict.fromkeys(found))


def releases(path: str) -> list[tuple[str, str]]:
    """The name and version of each package in a lock file, as far as it tells the version."""
    text = files.text(path)
    entries = files.table(files.json_table(text), "packages") if path.endswith(".json") else {}
    found = [
        (str(entry.get("name") or place.rpartition("node_modules/")[2]), str(entry.get("version")))
        for place, entry in ((place, files.table(entry)) for place, entry in entries.items())
        if "node_modules/" in place
    ]
    pairs = (pair for pattern in _LOCKED_RELEASE for pair in re.findall(pattern, text))
    return found or list(dict.fromkeys(pairs))


def _urls(path: str) -> list[str]:
    text = files.text(path)
    if pairs := _json_pairs(path, text):
        matches = (re.match(_URL, value) for key, value in pairs if key == "resolved")
        return [match[0] for match in matches if match]
    return re.findall(_LOCKED_URL, text) if text else []


def _json_pairs(path: str, text: str) -> list[tuple[str, str]]:
    """Every string in a JSON lock file, with its key; empty for any other file."""
    if not path.endswith(".json"):
        return []
    return [(keys[-1], value) for keys, value in files.leaves(files.json_table(text))]
