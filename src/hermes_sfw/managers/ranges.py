"""Version ranges, as npm, Python's managers and cargo print them."""

from __future__ import annotations

import re

from .names import is_prerelease, plain_version, version_order

_CONDITION = (
    r"(\^|~=?|[<>]=?|===?|!=|=|)\s*v?((?:\d+|[x*])(?:\.(?:\d+|[xX*]))*(?:[-.]?[a-z][\w.-]*\w)?)"
)
RANGE = re.compile(rf"{_CONDITION}(?:\s*(?:,|\|\||(?=[<>!]))\s*{_CONDITION})*")


def satisfies(version: str, text: str) -> bool:
    """Whether a version is in a range such as `^1.2 || 2.x` or `<2,>=1.0.5`."""
    if is_prerelease(version) and not re.search(r"\d[-.]?[a-wyz]", text):
        return False
    choices = (re.findall(_CONDITION, choice) for choice in text.split("||"))
    return any(all(_meets(version, *each) for each in conditions) for conditions in choices)


def _meets(version: str, sign: str, bound: str) -> bool:
    given = re.sub(r"(?:^|\.)[xX*].*", "", bound)
    own, limit = version_order(version), version_order(given)
    length = len(re.findall(r"(?:^|\.)\d+", given.partition("-")[0]))
    if sign.startswith(("<", ">")):
        return own == limit and "=" in sign or own != limit and (own < limit) == (sign[0] == "<")
    if sign in ("^", "~", "~="):
        zeros = next((at for at, number in enumerate(limit[0]) if number), length)
        fixed = {"^": zeros + 1, "~": 2, "~=": length - 1}[sign]
        return own >= limit and own[0][: min(fixed, length)] == limit[0][: min(fixed, length)]
    is_partial = given != bound or (not sign and length < 3)
    is_it = (
        own[0][:length] == limit[0][:length]
        if is_partial
        else plain_version(version) == plain_version(bound)
    )
    return is_it != (sign == "!=")
