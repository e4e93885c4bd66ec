"""Whether an operation may run. The guard and the manager both ask here."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from ..config import SFWConfig
from ..ecosystems.model import Ecosystem, Fact, FactKind, Operation
from ..result import Finding, Refusal
from ..text.redact import without_credentials
from . import locks as lockdown


def denying_pattern(config: SFWConfig, ecosystem: Ecosystem, name: str) -> str:
    for pattern in config.deny_packages:
        bare = re.sub(r"(?<=.)[@=<>~].*|!=.*", "", pattern)
        bare += "/*" if re.fullmatch(r"@[^/]+", bare) else ""  # a whole scope
        for glob in (bare, re.sub(r"\[[\w,-]*\]$", "", bare)):  # a class, or extras
            if fnmatchcase(ecosystem.normalise(name), ecosystem.normalise(glob)):
                return pattern
    return ""


def unchecked(fact: Fact) -> Finding:
    source = without_credentials(fact.value)
    url = source if "://" in source and " " not in source else None
    return Finding("unchecked", reason=f"sfw does not check {source} ({fact.where})", url=url)


def taken_as_sources(facts: Iterable[Fact]) -> list[Fact]:
    """Where no manager can be asked for its default, any named registry counts as another."""
    return [f._replace(kind=FactKind.SOURCE) if f.kind is FactKind.REGISTRY else f for f in facts]


def before_running(op: Operation, facts: Iterable[Fact]) -> list[Fact]:
    """A removal does not use the sources of what it removes. The lock file is read afterwards."""

    def goes_away(fact: Fact) -> bool:
        removed = set(map(lockdown.key, fact.serves)) <= set(map(lockdown.key, op.targets))
        in_lock = re.search(r"(?:lock|shrinkwrap)[^/]*$", fact.where)
        return fact.kind is FactKind.SOURCE and bool((removed and fact.serves) or in_lock)

    return [fact for fact in facts if not (op.removes and goes_away(fact))]


def objection(
    config: SFWConfig, locked: Collection[str], op: Operation, facts: Sequence[Fact]
) -> Refusal | None:
    """Why `op` must not run, if anything stands in its way."""
    for fact in facts:
        if fact.kind is FactKind.PROXY:
            return Refusal(
                f"the proxy setting `{fact.value}` in {fact.where} would take the download around"
                " the firewall. Remove it: sfw cannot work through another proxy."
            )
        if fact.kind is FactKind.WANTED and (
            pattern := denying_pattern(config, op.ecosystem, fact.value)
        ):
            return Refusal(
                f"{fact.value} (in {fact.where}) matches `{pattern}` in the user's `deny_packages`."
                " Tell the user; do not get it another way."
            )
    sources = [fact for fact in facts if fact.kind is FactKind.SOURCE]
    if config.lockdown and (name := locked_name(locked, op, facts)):
        return Refusal(
            f"{name} was blocked as malware, and this would fetch it from where sfw does not look."
            f" Stop and tell the user. Only they can lift that, with `/sfw unlock {name}` in chat."
        )
    if sources and config.unchecked == "block":
        return blocked_by_setting(str(unchecked(sources[0]).reason))
    return None


def blocked_by_setting(reason: str) -> Refusal:
    return Refusal(
        f"{reason}, and the user has set `unchecked: block`. Use the public registry with"
        " npm, yarn, pnpm, pip, uv or cargo, or ask the user."
    )


def locked_name(locked: Collection[str], op: Operation, facts: Sequence[Fact]) -> str:
    """A locked package that `op` names on a route that sfw would not check."""
    if not locked or op.removes:
        return ""
    sources = [fact.value for fact in facts if fact.kind is FactKind.SOURCE]
    served = {lockdown.key(glob) for f in facts if f.kind is FactKind.SOURCE for glob in f.serves}
    wanted = {lockdown.key(fact.value) for fact in facts if fact.kind is FactKind.WANTED}
    archives = [t for t in op.targets if re.search(r"://|\.(?:tgz|gz|whl|zip|crate)$", t)]
    archives += [t for t in op.targets if sources and "/" in t and not t.startswith("@")]
    places = lockdown.key(" ".join([*sources, *archives])).replace("%2f", "/").replace("%40", "@")
    for name in locked:
        spellings = "|".join(
            map(re.escape, {name, name.lstrip("@"), name.lstrip("@").replace("/", "-")})
        )
        named = re.search(
            rf"(?:^|[\s/:=])(?:{spellings})(?:$|[\s/#@?]|-(?:git\b|v?\d|tgz|tar|zip))", places
        )
        if named or (name in wanted and any(fnmatchcase(name, glob) for glob in served)):
            return name
    return ""
