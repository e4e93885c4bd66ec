"""Takes a manager's changes out of a manifest or a lock file, and leaves anyone else's in."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection

from . import files

_OF_MANAGERS = ("trustedDependencies", "packageManager", "dependenciesMeta")  # they add these too
_WRITTEN_BY_HAND = re.compile(
    r"(?!\.|pylock|uv-receipt).*\.(?:toml|pyw?)|Pipfile|pnpm-workspace\.yaml"
)
_FRAME = re.compile(r"""\s*(?:\[[\w."' -]+\]|[\w-]+ *= *\[\]?|\],?|\w+:|# /// ?\w*|)\s*""")


def without_changes(
    path: str, before: bytes | None, now: bytes | None, names: Collection[str]
) -> bytes | None:
    """What a file should hold without an install of these packages. None is for no file."""
    if now is None or now == before:
        return before
    name, old, new = os.path.basename(path), _text(before or b""), _text(now)
    if name == "package.json":
        return _package_json(before, now, names)
    if not _WRITTEN_BY_HAND.fullmatch(name) or (name == "Pipfile" and before is None):
        return before
    import difflib

    spelled = "|".join(map(_spelled, filter(None, names))) or "(?!)"
    mention = re.compile(rf"(?i)(?<![\w.-])(?:{spelled})(?![\w-])")
    if name.endswith((".toml", "Pipfile")) and _differ_only_in(mention, old, new):
        return before
    old_lines, new_lines, kept = old.splitlines(True), new.splitlines(True), []
    bare_old, bare_new = list(map(_bare, old_lines)), list(map(_bare, new_lines))
    for kind, a, b, c, d in difflib.SequenceMatcher(None, bare_old, bare_new, False).get_opcodes():
        was, became = old_lines[a:b], new_lines[c:d]
        if kind == "equal":
            kept += was
            continue
        stays = [line for line in became if not mention.search(line)]
        is_edited = any(not (_FRAME.fullmatch(line) or _is_among(line, was)) for line in stays)
        is_edited |= any(_is_gone(line, became) for line in was if not mention.search(line))
        # Where someone else has had a hand, only the lines with the install's packages go.
        kept += [*filter(mention.search, was), *stays] if is_edited else was
    return before if kept == old_lines else "".join(kept).encode(errors="surrogateescape")


def _differ_only_in(mention: re.Pattern[str], old: str, new: str) -> bool:
    """Whether two TOML texts say the same of all else, comments included."""
    was, now = (files.toml_table(each.lstrip("\ufeff")) for each in (old, new))
    has_new_comment = any(each.strip() not in old for each in re.findall("(?m)(?:^| )#.*", new))
    return bool(now) and not has_new_comment and _others(was, mention) == _others(now, mention)


def _others(value: object, mention: re.Pattern[str]) -> object:
    """A value without the entries for some packages, and without what that leaves empty."""
    if isinstance(value, dict):
        rest = {k: _others(v, mention) for k, v in value.items() if not mention.fullmatch(k)}
        return {key: each for key, each in rest.items() if each not in ({}, [])}
    if isinstance(value, list):
        return [each for each in value if not (isinstance(each, str) and mention.match(each))]
    return value


def _package_json(before: bytes | None, now: bytes, names: Collection[str]) -> bytes | None:
    old, new = (files.json_table(_text(each or b"").lstrip("\ufeff")) for each in (before, now))
    if not new:
        return now  # someone is in the middle of an edit
    for key in [each for each in {*old, *new} if each.lower().endswith("dependencies")]:
        if isinstance(new.get(key, {}), dict):
            ours = {n: v for n, v in files.table(old, key).items() if n in names}
            new[key] = {n: v for n, v in files.table(new, key).items() if n not in names} | ours
            if not new[key] and key not in old:
                del new[key]
    for key in _OF_MANAGERS:
        new.pop(key, None)
        new.update({key: old[key]} if key in old else {})
    if new == old:
        return before
    indent = re.search(r"\n([ \t]+)", _text(now))
    return (json.dumps(new, indent=indent and indent[1], ensure_ascii=False) + "\n").encode()


def _text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _bare(line: str) -> str:
    """A manager may change a line's end, its indentation and its last comma."""
    return line.strip().rstrip(",")


def _is_among(line: str, lines: Collection[str]) -> bool:
    """A manager may spread a list over several lines."""
    return any(_bare(line).lstrip("# ") in each for each in lines)


def _is_gone(line: str, lines: Collection[str]) -> bool:
    return any(word not in "".join(lines) for word in re.findall(r"\w+", line))


def _spelled(name: str) -> str:
    return "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", name)))
