"""The sources that uv's configuration and lock file name."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import files, python
from .model import Fact, Is


def configuration_facts(
    configuration: files.Table, path: str, sources: files.Table
) -> Iterator[Fact]:
    """`sources` holds the entries of `[tool.uv.sources]` that are in use."""
    chosen = [value for keys, value in files.leaves(sources) if keys[-1] == "index"]
    indexes = configuration.get("index")
    for index in map(files.table, indexes if isinstance(indexes, list) else ()):
        explicit = bool(index.get("explicit"))
        if "url" in index and (not explicit or index.get("name") in chosen):
            yield Fact(Is.REGISTRY, str(index["url"]), path, partial=explicit)
    for keys, value in files.leaves({**configuration, "index": None, "sources": sources}):
        if keys[-1] in ("http-proxy", "https-proxy", "no-proxy") and keys[0] in (
            keys[-1],
            "unparsed",
        ):
            if keys[-1] != "no-proxy" or not files.only_loopback(value):
                yield Fact(Is.PROXY, keys[-1], path)
        elif keys[-1] in ("index-url", "extra-index-url") or keys == ("unparsed", "url"):
            yield Fact(Is.REGISTRY, value, path)
        elif keys[-1] in ("find-links", "git", "url", "torch-backend"):
            yield from python.source_facts(value, path)
        elif keys[0].endswith("-dependencies"):
            yield from (f for f in python.spec_facts(value, path) if f.kind is not Is.WANTED)


def lock_facts(path: str) -> Iterator[Fact]:
    text = files.text(path)
    for kind, value in dict.fromkeys(
        re.findall(r'source = \{ (registry|git|url) = "([^"]+)', text)
    ):
        if kind == "registry":
            yield Fact(Is.REGISTRY, value, path, partial=True)
        else:
            yield from python.source_facts(value, path)
    for origin in dict.fromkeys(
        re.findall(r'\{ url = "(\w+://[^/"]+)[^"]*", (?:hash|size|upload)', text)
    ):
        yield Fact(Is.REGISTRY, origin, path, partial=True)
