"""Package names: their standard spelling, and how to part them from a version."""

from __future__ import annotations

import re

_STAGES = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "preview": "rc"}
_STAGES |= {"r": "post", "rev": "post"}


def normalise(name: str) -> str:
    """The spelling that Python's managers compare: `Foo_.bar` becomes `foo-bar`."""
    return re.sub(r"[-_.]+", "-", name).lower()


def without_version(spec: str) -> str:
    """The name in `name@version`, as it was typed. The `@` that starts a scope stays."""
    return re.sub(r"(?<=.)@.*", "", spec)


def name_and_version(text: str) -> tuple[str, str]:
    """The normalised name and the version, if any, in `left-pad@1.3.0` or `six==1.16.0`."""
    name, *version = re.split(r"(?<=.)(?:@|==)", text.strip(), maxsplit=1)
    return normalise(name), "".join(version)


def plain_version(version: str) -> str:
    """One spelling to compare versions by: `v1.02-RC1+x` and `1.2.0rc1` are the same."""
    text = version.strip().lower().partition("+")[0]
    found = re.fullmatch(r"[v=]*(?:0+!)?((?:\d+!)?\d+(?:\.\d+)*)(.*)", text)
    if not found:
        return text
    release = re.sub(r"(?:\.0+)+$", "", found[1])
    rest = re.sub(r"^-(?=\d+(?:$|\W?dev))", "post", found[2])
    stages = re.findall(r"(?=\w)([a-z]*)[-_.]?(\d*)", rest)
    words = [release, *(f"{_STAGES.get(word, word)}{number or 0}" for word, number in stages)]
    return re.sub(r"(?<!\d)0+(?=\d)", "", "-".join(words))


def is_prerelease(version: str) -> bool:
    """Whether managers pass over this version unless it is asked for."""
    return bool(re.match(r"(?i)[v\d.!]*(?:-(?!post)|(?!post)[a-uw-z])", version.partition("+")[0]))


def version_order(version: str) -> tuple[list[int], bool, list[int]]:
    """A key by which to sort one package's versions."""
    release, rest = re.findall(r"^v?([\d.]*)(.*)", version.partition("+")[0])[0]
    numbers = [int(each) for each in re.findall(r"\d{1,18}", release)]
    later = [int(each) for each in re.findall(r"\d{1,18}", rest)]
    return numbers + [0] * (4 - len(numbers)), not is_prerelease(version), later
