"""Package names: their standard spelling, and how to part them from a version."""

from __future__ import annotations

import re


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
    """One spelling for a version. In Python, `1.2RC1` and `1.2.0rc1` are the same."""
    return re.sub(r"^v?(\d+(?:\.\d+)*?)(?:\.0)*(?!\.?\d)", r"\1", version.lower())
