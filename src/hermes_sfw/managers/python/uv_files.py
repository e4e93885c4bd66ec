"""The sources that uv's configuration and lock file name."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .. import files
from ..facts import Fact, Index, OtherProxy, direct_hosts, without_wanted
from .spec import source_facts, spec_facts


def configuration_facts(
    configuration: files.Table, path: str, sources: files.Table
) -> Iterator[Fact]:
    """The indexes, proxies and sources in a uv.toml or a `[tool.uv]` table.

    `sources` holds the entries of `[tool.uv.sources]` that are in use.
    """
    yield from _index_facts(configuration.get("index"), path, sources)
    for keys, value in files.leaves({**configuration, "index": None, "sources": sources}):
        yield from _setting_facts(keys, value, path)


def _index_facts(indexes: object, path: str, sources: files.Table) -> Iterator[Fact]:
    """An explicit index serves only the packages that `sources` assigns to it."""
    if not isinstance(indexes, list):
        return
    packages: dict[str, list[str]] = {}
    for keys, index_name in files.leaves(sources):
        if keys[-1] == "index":
            packages.setdefault(index_name, []).append(keys[0])
    for index in map(files.table, indexes):
        if "url" not in index:
            continue
        url = str(index["url"])
        if not index.get("explicit"):
            yield Index(url, path)
        elif served := packages.get(str(index.get("name", ""))):
            yield Index(url, path, is_extra=True, serves=tuple(served))


def _setting_facts(keys: tuple[str, ...], value: str, path: str) -> Iterator[Fact]:
    table, key = keys[0], keys[-1]
    if keys in (("http-proxy",), ("https-proxy",)):
        yield OtherProxy(key, path)
    elif keys == ("no-proxy",):
        yield direct_hosts(key, value, path)
    elif key in ("index-url", "extra-index-url"):
        yield Index(value, path, is_extra="extra" in key)
    elif key in ("find-links", "git", "url", "torch-backend"):
        yield from source_facts(value, path, keys[1] if table == "sources" else "*")
    elif table.endswith("-dependencies"):
        yield from without_wanted(spec_facts(value, path))


def lock_facts(path: str) -> Iterator[Fact]:
    """The registries and other sources that a uv.lock downloads from."""
    registries: dict[str, list[str]] = {}
    for entry in files.text(path).split("[[package]]")[1:]:
        named = re.search(r'name = "([^"]+)', entry)
        names = [named[1]] if named else []
        origins = re.findall(r'\{ url = "(\w+://[^/"]+)[^"]*", (?:hash|size|upload)', entry)
        if source := re.search(r'source = \{ (registry|git|url) = "([^"]+)', entry):
            kind, url = source.groups()
            if kind == "registry":
                origins.insert(0, url)
            else:
                yield from source_facts(url, path, *names)
        for origin in dict.fromkeys(origins):
            registries.setdefault(origin, []).extend(names)
    for origin, names in registries.items():
        yield Index(origin, path, is_extra=True, serves=tuple(names))
