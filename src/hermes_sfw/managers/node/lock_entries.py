"""Reads each package of a Node manager's lock file. Each reader raises ValueError for a bad one."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from .. import files
from ..lock_entry import LOCAL, LockEntry

_GROUPS = ("dependencies", "optionalDependencies", "peerDependencies")
_NAME = r"(?:@[^/@\s]+/)?[^/@\s]+"
_ON_THIS_MACHINE = re.compile(r"(?:file|link|portal|workspace|root):|\.")
_IS_A_VERSION = re.compile(r"\d[\w.+-]*").fullmatch
_ARCHIVE = (
    r"(https?://[^\s\0]+?)/((?:@[\w.~-]+/)?[\w.~-]+)/-/[\w.~-]+?-(\d+\.\d+\.\d[\w.+-]*?)\.tgz"
)


def needs_in(manifest: files.Table) -> dict[str, str]:
    """The dependencies in a package.json, or in a table like one, under their real names."""
    return _unaliased({n: r for group in _GROUPS for n, r in files.table(manifest, group).items()})


def real_name_and_range(name: str, wanted: str) -> tuple[str, str]:
    """For a dependency, which may be an alias. pnpm writes one without `npm:`."""
    wanted = wanted.removeprefix("npm:").partition("(")[0]
    alias = re.fullmatch(rf"/?({_NAME})@([^:]*)", wanted)
    return (alias[1], alias[2]) if alias else (name, wanted)


def _unaliased(needs: Mapping[str, object]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, wanted in (real_name_and_range(n, str(r)) for n, r in needs.items()):
        found[name] = f"{found[name]} || {wanted}" if name in found else wanted
    return found


def _entry(name: str, version: str, address: str, needs: Mapping[str, str]) -> LockEntry:
    """Where a package is not from a registry, its address may stand in its version's place."""
    source = address or ("" if _IS_A_VERSION(version) else version)
    return LockEntry(name, version, LOCAL if _ON_THIS_MACHINE.match(source) else source, needs)


def of_npm(text: str) -> Iterator[LockEntry]:
    """package-lock.json and npm-shrinkwrap.json, in each of their three formats."""
    lock = files.table(json.loads(text))
    if not lock.keys() & {"lockfileVersion", "packages", "dependencies"}:
        raise ValueError("it has no `lockfileVersion`")
    if not all(isinstance(lock.get(key, {}), dict) for key in ("packages", "dependencies")):
        raise ValueError("its packages are not a table")
    if "packages" not in lock:
        yield from _of_first_format(lock)
    packages = files.table(lock, "packages")
    for place, entry in packages.items():
        entry, name = files.table(entry), place.rpartition("node_modules/")[2]
        if "node_modules/" in place:
            address, around = str(entry.get("resolved") or ""), place
            while not address and entry.get("inBundle") and "/node_modules/" in around:
                around = around.rpartition("/node_modules/")[0]
                address = str(files.table(packages, around).get("resolved") or "")
            if entry.get("link"):
                entry, address = files.table(packages, address), "file:"
            name, version = str(entry.get("name") or name), str(entry.get("version", ""))
            yield _entry(name, version, address, needs_in(entry))


def _of_first_format(table: files.Table, around: str = "") -> Iterator[LockEntry]:
    for name, entry in files.table(table, "dependencies").items():
        entry = files.table(entry)
        name, version = real_name_and_range(name, str(entry.get("version", "")))
        address = str(entry.get("resolved") or (around if entry.get("bundled") else ""))
        yield _entry(name, version, address, _unaliased(files.table(entry, "requires")))
        yield from _of_first_format(entry, address)


def of_yarn(text: str) -> Iterator[LockEntry]:
    """yarn.lock, of Yarn 1 and of later ones."""
    for heading, body in _blocks(text, ""):
        if heading == "__metadata":
            continue
        first = re.match(rf"({_NAME})@([^,\"]*)", _value(body, "resolution") or heading)
        if not (first and (version := _value(body, "version"))):
            raise ValueError(f"the entry {heading!r:.60} has no version")
        name, wanted = real_name_and_range(first[1], first[2])
        address = _value(body, "resolved") or unquote(wanted.partition("__archiveUrl=")[2])
        if not address and re.match(r"(?!patch:)[a-z+]+[:@]", wanted):
            address = wanted
        if not wanted.startswith("patch:"):  # the package that it patches has an entry too
            yield _entry(name, version, address, _needs(body, 4))


def of_pnpm(text: str) -> Iterator[LockEntry]:
    """pnpm-lock.yaml. Its later formats describe a package under two headings."""
    sections = list(_blocks(text, ""))
    if not re.search(r"(?m)^lockfileVersion:", text):
        raise ValueError("it has no `lockfileVersion`")
    bodies: dict[tuple[str, str], str] = {}
    for section, listing in sections:
        for heading, body in _blocks(listing, "  ") if section in ("packages", "snapshots") else ():
            found = re.match(rf"/?({_NAME})/(\d[^_/(]*)(?:$|_)", heading)
            found = found or re.match(rf"/?({_NAME})@([^(]+)", heading)
            key = (found[1], found[2]) if found else (_value(body, "name"), heading)
            bodies[key] = bodies.get(key, "") + body
    for (name, version), body in bodies.items():
        if not (name and "resolution:" in body):
            raise ValueError(f"the entry for {name or version!r:.60} is not whole")
        address = re.search(r"\b(?:tarball|repo): '?([^\s',}]+)", body)
        source = address[1] if address else "" if _IS_A_VERSION(version) else version
        stated = re.search(r"\n {4}version: '?([^'\s]+)", body)
        yield _entry(name, stated[1] if stated else version, source, _needs(body, 6))


def _blocks(text: str, indent: str) -> Iterator[tuple[str, str]]:
    """Each key with this indentation, and the lines below it."""
    for block in re.split(rf"\n(?={indent}\S)", f"\n{text}"):
        line, _, body = block.partition("\n")
        if not line.strip() or line.lstrip().startswith(("#", "---")):
            continue
        if not (heading := re.match(r"\s*(?:\? )?(.*?):(?:\s|$)", line)):
            raise ValueError(f"{line.strip()!r:.60} is no entry")
        yield heading[1].strip("\"'"), f"\n{body}"


def _value(body: str, key: str) -> str:
    found = re.search(rf"""\n +{key}:? +["']?([^"'\n]+)""", body)
    return found[1] if found else ""


def _needs(body: str, indent: int) -> dict[str, str]:
    lists = re.findall(rf"\n +(?:optionalD|d)ependencies:((?:\n {{{indent}}}.*)*)", body)
    return _unaliased(
        dict(re.findall(rf"""\n +["']?({_NAME}?)["']?:? ["']?([^"'\n]*)""", "".join(lists)))
    )


def of_bun(text: str) -> Iterator[LockEntry]:
    """bun.lock, which is JSON with commas to spare."""
    lock = files.table(json.loads(re.sub(r",(?=\s*[]}])", "", text)))
    if "lockfileVersion" not in lock:
        raise ValueError("it has no `lockfileVersion`")
    for key, parts in files.table(lock, "packages").items():
        found = (
            re.fullmatch(rf"({_NAME})@(.*)", str(parts[0]))
            if isinstance(parts, list) and parts
            else None
        )
        if not found:
            raise ValueError(f"the entry {key!r:.60} names no package")
        address = parts[1] if len(parts) > 1 and isinstance(parts[1], str) else ""
        details = next((each for each in parts if isinstance(each, dict)), {})
        yield _entry(
            found[1], found[2], "file:" if details.get("bundled") else address, needs_in(details)
        )


def of_binary_bun(text: str) -> Iterator[LockEntry]:
    """bun.lockb, which holds each archive's address as text."""
    found = re.findall(_ARCHIVE, text)
    if "bun-lockfile-format" not in text[:100] or not found:
        raise ValueError("write it as text, with `bun install --save-text-lockfile`")
    return (
        LockEntry(name, version, f"https://{start.rpartition('://')[2]}")
        for start, name, version in found
    )
