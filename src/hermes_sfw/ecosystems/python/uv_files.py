"""The sources that uv's configuration and lock file name."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .. import files
from ..model import Fact, FactKind
from . import base as python


def configuration_facts(
    configuration: files.Table, path: str, sources: files.Table
) -> Iterator[Fact]:
    """`sources` holds the entries of `[tool.uv.sources]` that are in use."""
    chosen = [(keys[0], value) for keys, value in files.leaves(sources) if keys[-1] == "index"]
    indexes = configuration.get("index")
    for index in map(files.table, indexes if isinstance(indexes, list) else ()):
        explicit = bool(index.get("explicit"))
        serves = tuple(n for n, used in chosen if used == index.get("name")) if explicit else ("*",)
        if "url" in index and serves:
            yield Fact(FactKind.REGISTRY, str(index["url"]), path, explicit, serves)
    for keys, value in files.leaves({**configuration, "index": None, "sources": sources}):
        if keys[-1] in ("http-proxy", "https-proxy", "no-proxy") and keys[0] in (
            keys[-1],
            "unparsed",
        ):
            if keys[-1] != "no-proxy" or not files.only_loopback(value):
                yield Fact(FactKind.PROXY, keys[-1], path)
        elif keys[-1] in ("index-url", "extra-index-url") or keys == ("unparsed", "url"):
            yield Fact(FactKind.REGISTRY, value, path)
        elif keys[-1] in ("find-links", "git", "url", "torch-backend"):
            yield from python.source_facts(value, path, keys[1] if keys[0] == "sources" else "*")
        elif keys[0].endswith("-dependencies"):
            yield from (f for f in python.spec_facts(value, path) if f.kind is not FactKind.WANTED)


def lock_facts(path: str) -> Iterator[Fact]:
    registries: dict[str, list[str]] = {}
    for entry in files.text(path).split("[[package]]")[1:]:
        name = re.findall(r'name = "([^"]+)', entry)[:1]
        origins = re.findall(r'\{ url = "(\w+://[^/"]+)[^"]*", (?:hash|size|upload)', entry)
        for kind, value in re.findall(r'source = \{ (registry|git|url) = "([^"]+)', entry)[:1]:
            if kind == "registry":
                origins.insert(0, value)
            else:
                yield from python.source_facts(value, path, *name)
        for origin in dict.fromkeys(origins):
            registries.setdefault(origin, []).extend(name)
    for origin, names in registries.items():
        yield Fact(FactKind.REGISTRY, origin, path, True, tuple(names))
