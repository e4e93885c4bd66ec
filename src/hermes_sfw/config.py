"""The settings, read as people type them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from types import MappingProxyType
from typing import Any

from .text.durations import parse_duration

PREFIX = "HERMES_SFW_"
_ON = ("true", "on", "yes", "y", "1", "enabled")
_OFF = ("false", "off", "no", "n", "0", "disabled")
_EXACT = r"(?:@[\w.~-]+/)?[\w.~-]+(?:@|==)v?\d(?!.*\.[xX]$)[\w.+!-]*"
_HOST = r"(?:[a-z+]+://)?(?:git@)?([\w.*?-]+|\[[\da-f:]+\])(?::\d+)?/?"


def _word(value: object) -> str:
    return str(value).strip().strip("\"'").lower()


def _switch(value: object) -> bool:
    if _word(value) not in _ON + _OFF:
        raise ValueError("true or false")
    return _word(value) in _ON


def _duration(value: object, unit: str, expected: str) -> float:
    text = f"{value:f}" if isinstance(value, float) else _word(value)
    duration = parse_duration(text, unit)
    if duration is None:
        raise ValueError(expected)
    return duration


def _timeout(value: object) -> float:
    expected = "a number of seconds above 0"
    if not (seconds := _duration(value, "s", expected)):
        raise ValueError(expected)
    return seconds


def _age(value: object) -> float:
    return 0 if _word(value) in _OFF else _duration(value, "h", "a number of hours, or 0 for off")


def _name_age(value: object) -> float:
    return 0 if _word(value) in _OFF else _duration(value, "d", "a number of days, or 0 for off")


def _guard(value: object) -> str:
    word = "off" if _word(value) in _OFF else "redirect" if _word(value) in _ON else _word(value)
    if word not in ("redirect", "route", "off"):
        raise ValueError("redirect, route or off")
    return word


def _warn_or_block(value: object) -> str:
    if _word(value) not in ("warn", "block"):
        raise ValueError("warn or block")
    return _word(value)


def _sandbox(value: object) -> str:
    word = "off" if _word(value) in _OFF else "auto" if _word(value) in _ON else _word(value)
    if word not in ("auto", "strict", "off"):
        raise ValueError("auto, strict or off")
    return word


def _paths(value: object) -> tuple[str, ...]:
    """A path may hold a space, so one string is split only before the start of another path."""
    if _word(value) in ("none", "null", "false", "off", "[]"):
        return ()
    items = value if isinstance(value, list | tuple) else [str(value).strip().strip("[]")]
    parts = (part for item in items for part in re.split(r"[\s,:;]+(?=[\"']?[/~])", str(item)))
    paths = tuple(part.strip().strip("\"'") for part in parts)
    if not all(re.fullmatch(r"(?:/|~/|~$)[^\0*]*", path) for path in paths):
        raise ValueError("a list of paths that start with / or ~/, without globs")
    return paths


def _program(value: object) -> str:
    text = os.path.expanduser(str(value).strip()) if isinstance(value, str | os.PathLike) else ""
    if not text or "\0" in text or ("/" in text and not os.path.isabs(text)):
        raise ValueError("a program's name or an absolute path")
    return text


def _names(value: object) -> tuple[str, ...]:
    if _word(value) in ("none", "null", "false", "off"):
        return ()
    items = value if isinstance(value, list | tuple | set | frozenset) else [value]
    if not all(isinstance(item, str | int) and not isinstance(item, bool) for item in items):
        raise ValueError("a list of names")
    texts = [str(item).strip() for item in items]
    texts = [text[1:-1] if text[:1] + text[-1:] == "[]" else text for text in texts]
    texts = [re.sub(r"\s*([<>=!~]=|[<>])\s*", r"\1", text) for text in texts]
    words = (word for text in texts for word in re.findall(r"""(?:[^\s,;"'[]|\[[^]]*\])+""", text))
    return tuple(word for word in words if word[0] not in "<>=!~" and word != "-")


def _hosts(value: object) -> tuple[str, ...]:
    """A path is not accepted: only hosts can be seen, so it would trust more than it says."""
    found = [re.fullmatch(_HOST, word.lower()) for word in _names(value)]
    if not all(found):
        raise ValueError(
            "a list of hosts without a path, such as npm.corp.example or *.corp.example"
        )
    return tuple(host[1].rstrip(".") for host in found if host)


def _versions(value: object) -> tuple[str, ...]:
    """A range would deny less than it seems to, so it is not accepted."""
    expected = "a list of exact name@version pairs, such as left-pad@1.3.0"
    if isinstance(value, dict):
        raise ValueError(expected)
    entries = _names(value)
    wrong = [entry for entry in entries if not re.fullmatch(_EXACT, entry)]
    wrong += re.findall(r"(?:[<>]|[!~]=)[\w=.]*", str(value))
    if wrong:
        raise ValueError(f"{expected}, which {wrong[0]!r:.80} is not")
    return entries


def _names_alone(value: object) -> tuple[str, ...]:
    names = _names(value)
    if any(re.search(r".[@<>=]", name) for name in names):
        raise ValueError("a list of names or globs, without versions")
    return names


def _target(value: object) -> str | None:
    if _word(value) in ("none", "null", *_OFF):
        return None
    if not isinstance(value, str) or not re.fullmatch(r"\w[^\0\n]*", value.strip()):
        raise ValueError("a target for `hermes send`, such as telegram")
    return value.strip()


_READERS: Mapping[str, Callable[[object], object]] = MappingProxyType(
    {
        "sfw_bin": _program,
        "timeout": _timeout,
        "guard": _guard,
        "unchecked": _warn_or_block,
        "isolated_cache": _switch,
        "min_release_age": _age,
        "install_scripts": _switch,
        "deny_packages": _names,
        "pass_env": _names,
        "lockdown": _switch,
        "alert_target": _target,
        "relay": _switch,
        "trusted_sources": _hosts,
        "flagged": _warn_or_block,
        "min_release_age_exclude": _names_alone,
        "deny_versions": _versions,
        "sandbox": _sandbox,
        "sandbox_allow": _paths,
        "min_name_age": _name_age,
        "mirrors": _hosts,
        "private_packages": _names_alone,
    }
)


@dataclass(frozen=True)
class SFWConfig:
    """An invalid value keeps its default and is named in `problems`, which refuses downloads."""

    sfw_bin: str = "sfw"
    timeout: float = 300
    guard: str = "redirect"
    unchecked: str = "warn"
    isolated_cache: bool = True
    min_release_age: float = 48
    install_scripts: bool = True
    deny_packages: Sequence[str] = ()
    pass_env: Sequence[str] = ()
    lockdown: bool = True
    alert_target: str | None = None
    relay: bool = True
    trusted_sources: Sequence[str] = ()
    sandbox: str = "auto"
    sandbox_allow: Sequence[str] = ()
    flagged: str = "block"
    min_release_age_exclude: Sequence[str] = ()
    deny_versions: Sequence[str] = ()
    min_name_age: float = 30
    mirrors: Sequence[str] = ()
    private_packages: Sequence[str] = ()
    problems: Sequence[str] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        problems = list(self.problems)
        for setting in fields(self)[:-1]:
            given, value = getattr(self, setting.name), setting.default
            try:
                if given is not None and given != "" and given is not setting.default:
                    value = _READERS[setting.name](given)
            except ValueError as expected:
                problems.append(
                    f"the setting `{setting.name}` ({PREFIX}{setting.name.upper()}) "
                    f"is {given!r:.80}, but must be {expected}"
                )
            object.__setattr__(self, setting.name, value)
        object.__setattr__(self, "problems", tuple(problems))

    @property
    def denies_something(self) -> bool:
        """Whether any name or version is denied."""
        return bool(self.deny_packages or self.deny_versions)

    @property
    def closes_the_door(self) -> bool:
        """Whether a manager that the guard does not see must fail."""
        return self.unchecked == "block" and self.guard != "off"

    @property
    def complaint(self) -> str:
        """The message that tells the agent which settings are wrong, or "" if none is."""
        if not self.problems:
            return ""
        return (
            "hermes-sfw refuses downloads until its settings are fixed:"
            f" {'; '.join(self.problems)}."
            " Ask the user to correct that; a change to Hermes's config needs no restart."
        )


def misplaced(entry: Mapping[Any, object], where: str) -> list[str]:
    """Settings that stand beside `settings`, or under a misspelt name, would be ignored."""
    return [
        f"`{where}.{key}` belongs under `plugins.entries.hermes-sfw.settings`"
        for key in entry
        if _name(key) in (*_READERS, "config", "setting") or (_name(key) == "settings" != key)
    ]


def _name(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def load_config(stored: object, env: Mapping[str, str], problems: Sequence[str] = ()) -> SFWConfig:
    """`stored` is the `settings` table from Hermes's config. The environment wins."""
    values: dict[str, Any] = {}
    found = list(problems)
    if stored is not None and not isinstance(stored, Mapping):
        found.append("`plugins.entries.hermes-sfw.settings` must hold `name: value` lines")
    for key, value in stored.items() if isinstance(stored, Mapping) else ():
        name = _name(key)
        if name in _READERS:
            values[name] = value
        else:
            guess = _nearest(name, 0.5)
            hint = f"did you mean `{guess}`?" if guess else f"there are {', '.join(_READERS)}"
            found.append(f"there is no setting {key!r} ({hint})")
    for key in [key for key in env if key.startswith(PREFIX)]:
        name, value = key.removeprefix(PREFIX).lower(), env.get(key, "")
        if not value.strip():
            continue
        if name in _READERS:
            values[name] = value
        elif name != "enforce_direct" and (guess := _nearest(name, 0.85)):
            found.append(f"there is no setting {key} (did you mean {PREFIX}{guess.upper()}?)")
    if _word(env.get(PREFIX + "ENFORCE_DIRECT", "")) in _OFF:
        values["guard"] = "off"
    return SFWConfig(**values, problems=found)


def _nearest(name: str, closeness: float) -> str:
    from difflib import get_close_matches

    return "".join(get_close_matches(name, _READERS, 1, closeness))
