"""Forgiving readers for the managers' files: what cannot be read gives nothing.

For a manifest that is not enough, so `parse_error` tells it from one that is empty.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

Table = dict[str, Any]


def text(path: str) -> str:
    """A regular file's text, decoded by its byte order mark and with Unix line ends."""
    try:
        if not (os.access(path, os.F_OK) and os.path.isfile(path)):  # the first is quicker
            return ""
        with open(path, "rb") as file:
            data = file.read()
    except (OSError, ValueError):
        return ""
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def is_a_stream(path: str) -> bool:
    """Whether it is a descriptor, a pipe or a device. Reading one may use it up, or never end."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or bool(re.match(r"/dev/std(?:in|out|err)$|/(?:dev|proc/\w+)/fd/", path))


def replace(path: str, content: str) -> None:
    """Write one of our own files whole or not at all, for its owner alone. Raises OSError."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    draft = f"{os.path.dirname(path)}/.draft-{os.urandom(4).hex()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(content)
    os.replace(draft, path)


def json_table(source: str) -> Table:
    """The object in JSON text."""
    try:
        return table(json.loads(source)) if source else {}
    except (ValueError, RecursionError):
        return {}


def certain_json(source: str) -> Table | None:
    """The object in JSON text; None if a parser other than ours may find something else in it.

    Some take comments and trailing commas, and they differ on which of two equal keys wins.
    """
    try:
        value = json.loads(source, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _without_repeats(pairs: list[tuple[str, object]]) -> Table:
    keys = [key for key, _ in pairs if key != "//"]  # the customary key for a comment
    if len(set(keys)) < len(keys):
        raise ValueError("a key is repeated")
    return dict(pairs)


def toml_table(source: str) -> Table:
    """The table in TOML text."""
    if not source:
        return {}
    import tomllib

    try:
        return tomllib.loads(source)
    except (ValueError, RecursionError):
        return {}


def parse_error(path: str) -> str:
    """Why the JSON or TOML file at `path` cannot be parsed; empty if it can, or is not there."""
    import tomllib

    if not os.path.isfile(path):
        return ""
    if not os.access(path, os.R_OK):
        return "permission denied"
    try:
        (json.loads if path.endswith(".json") else tomllib.loads)(text(path))
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""


def table(value: object, *keys: str) -> Table:
    """The table that `keys` lead to inside `value`."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def leaves(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every string in nested tables and lists, with the keys that lead to it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)


def names(directory: str) -> list[str]:
    """The names of a folder's entries."""
    try:
        return os.listdir(directory)
    except (OSError, ValueError):
        return []


def children(directory: str) -> list[str]:
    """The paths of a folder's entries."""
    return [f"{directory}/{name}" for name in names(directory)]


def upwards(directory: str, *files: str) -> list[str]:
    """Those of `files` that exist in `directory` and above it, nearest first."""
    if "\0" in directory:
        return []
    found = []
    folder, slash = os.path.abspath(directory).rstrip("/"), "/"
    while slash:
        for file in files:
            if os.access(path := f"{folder}/{file}", os.F_OK):
                found.append(path)
        folder, slash, _ = folder.rpartition("/")
    return found


def nearest(directory: str, *files: str) -> str:
    """The first path that `upwards` finds; empty when it finds none."""
    paths = upwards(directory, *files)
    return paths[0] if paths else ""


VARIABLE = r"\$\{(\w+)[^{}]*\}"


def expand(value: str, env: Mapping[str, str]) -> str:
    """`value` with each `${NAME}` replaced, where `env` has that name."""
    return re.sub(VARIABLE, lambda match: env.get(match[1], match[0]), value)


def origin(url: str) -> str:
    """`scheme://host[:port]`, without credentials or port 443. Other text comes back as it is."""
    from urllib.parse import urlsplit

    # Node ends the host at a backslash, so `https://a\@b` leads to `a`.
    cleaned = url.strip().lower().replace("\\", "/")
    try:
        parts = urlsplit(cleaned)
    except ValueError:
        return url
    start = f"{parts.scheme}://"
    if not cleaned.startswith(start + parts.netloc) or not parts.scheme:
        return url
    host = parts.netloc.rpartition("@")[2]
    return start + host.removesuffix(":443")


def has_changed(path: str, moment: int) -> bool:
    """Whether a file, or the list of a folder's entries, has changed since `moment`."""
    try:
        return os.stat(path).st_mtime_ns >= moment
    except OSError:
        return False


def git_folder(marker: str) -> str:
    """A repository's shared folder. In a worktree or a submodule, `.git` only names it."""
    pointer = text(marker).removeprefix("gitdir:").strip()
    own = os.path.join(os.path.dirname(marker), pointer) if pointer else marker
    return os.path.join(own, text(f"{own}/commondir").strip())
