"""Whether an operation may run. The guard and the pipeline both ask here, so they agree."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from ..config import SFWConfig
from ..managers import files
from ..managers.facts import (
    THE_COMMAND,
    Fact,
    Index,
    NoProxy,
    OtherProxy,
    Source,
    Unread,
    Wanted,
    only,
)
from ..managers.model import Operation, Package, Registry
from ..managers.names import name_and_version, plain_version
from ..result import Accepted, Finding, Refusal, not_checked
from .locks import key, locked_name
from .sources import host_of, is_trusted, name_of


def objection(
    config: SFWConfig, locked: Collection[str], op: Operation, facts: Sequence[Fact]
) -> Refusal | None:
    """Why `op` must not run, if anything stands in its way."""
    named = {key(each.name) for each in only(Wanted, facts) if each.where == THE_COMMAND}
    for fact in facts:
        if isinstance(fact, Wanted) and fact.where != THE_COMMAND and key(fact.name) in named:
            fact = fact._replace(version="")  # the command replaces what the project pins
        if refusal := _objection_to_fact(config, op, fact):
            return refusal
    if config.lockdown and (name := locked_name(locked, op, facts)):
        return Refusal(
            f"{name} was blocked as malware, or flagged, and this would fetch it from where sfw"
            " does not look. Stop and tell the user. Only they can lift that, with"
            f" `/sfw unlock {name}` in chat."
        )
    sources = [unchecked(config, source) for source in only(Source, facts)]
    untrusted = [finding for finding in sources if not isinstance(finding, Accepted)]
    if untrusted and config.unchecked == "block":
        return blocked_by_setting(str(untrusted[0].reason))
    return None


def _objection_to_fact(config: SFWConfig, op: Operation, fact: Fact) -> Refusal | None:
    if isinstance(fact, OtherProxy | NoProxy):
        return Refusal(
            f"the proxy setting `{fact.setting}` in {fact.where} would take the download around"
            " the firewall. Remove it: sfw cannot work through another proxy."
        )
    if isinstance(fact, Unread) and config.deny_packages and not op.removes:
        return Refusal(
            f"{fact.path} cannot be read ({fact.problem}), so it cannot be compared with the user's"
            " `deny_packages`. Correct the file, then try again."
        )
    if isinstance(fact, Wanted):
        if pattern := denying_pattern(config, op.grammar.registry.normalise, fact.name):
            return Refusal(
                f"{fact.name} (in {fact.where}) matches `{pattern}` in the user's `deny_packages`."
                " Tell the user; do not get it another way."
            )
        if entry := denying_version(config, fact.name, fact.version):
            return Refusal(
                f"{entry} (in {fact.where}) is in the user's `deny_versions`. Use another version."
            )
    return None


def blocked_by_setting(reason: str) -> Refusal:
    """The refusal for something that sfw cannot check, under `unchecked: block`."""
    return Refusal(
        f"{reason}, and the user has set `unchecked: block`. Use the public registry with"
        " npm, yarn, pnpm, pip, uv or cargo, or ask the user, who can accept a host in"
        " `trusted_sources`."
    )


def cannot_be_strict(config: SFWConfig, is_local: bool) -> Refusal | None:
    """The refusal under `sandbox: strict` for an install that gets no sandbox at all."""
    if config.sandbox != "strict" or (config.relay and is_local):
        return None
    cause = "`relay` is off" if is_local else "the terminal is not on Hermes's own machine"
    return Refusal(
        f"the user has set `sandbox: strict`, but there is no sandbox while {cause}. Ask the user."
    )


def denial(config: SFWConfig, registry: Registry, package: Package) -> Finding | None:
    """The finding for a release that the user's settings deny."""
    if pattern := denying_pattern(config, registry.normalise, package.name):
        return Finding("denied", *package[:2], f"it matches `{pattern}` in deny_packages")
    if entry := denying_version(config, *package[:2]):
        return Finding("denied", *package[:2], f"deny_versions has `{entry}`")
    return None


def denying_pattern(config: SFWConfig, normalise: Callable[[str], str], name: str) -> str | None:
    """The entry of `deny_packages` that matches a name, if any."""
    for pattern in config.deny_packages:
        bare = re.sub(r"(?<=.)[@=<>~].*|!=.*", "", pattern)  # it denies every version
        if re.fullmatch(r"@[^/]+", bare):  # a whole scope
            bare += "/*"
        without_extras = re.sub(r"\[[\w,-]*\]$", "", bare)  # brackets are extras, or a glob's
        for glob in (bare, without_extras):
            if fnmatchcase(normalise(name).lower(), normalise(glob).lower()):
                return pattern
    return None


def denying_version(config: SFWConfig, name: str, version: str) -> str | None:
    """The entry of `deny_versions` for this release, if any. As in npm, `a@1` is every 1.x."""
    for entry in config.deny_versions if version else ():
        denied_name, denied = name_and_version(entry)
        is_partial = "==" not in entry and re.fullmatch(r"v?\d+(?:\.\d+)?", denied)
        is_within = is_partial and version.startswith(f"{denied.lstrip('v')}.")
        if denied_name == key(name) and (
            is_within or plain_version(denied) == plain_version(version)
        ):
            return entry
    return None


def unchecked(config: SFWConfig, fact: Source) -> Finding:
    """The finding that names a source where sfw does not look."""
    source = name_of(fact.address)
    url = files.origin(fact.address) if "://" in fact.address and host_of(fact.address) else None
    names = ", ".join(name for name in fact.serves if name != "*")
    reason = f"sfw does not check {source} ({names and f'{names}; '}{fact.where})"
    return not_checked(reason, is_trusted(config, fact.address))._replace(url=url)


def taken_as_sources(facts: Iterable[Fact]) -> list[Fact]:
    """Where no manager can be asked for its default, any named registry counts as another."""
    return [Source(*fact) if isinstance(fact, Index) else fact for fact in facts]


def before_running(op: Operation, facts: Iterable[Fact]) -> list[Fact]:
    """The facts less the sources that a removal gets rid of. The lock file is read afterwards."""

    def goes_away(fact: Source) -> bool:
        is_removed = fact.serves and set(map(key, fact.serves)) <= set(map(key, op.targets))
        is_in_lock_file = re.search(r"(?:lock|shrinkwrap)[^/]*$", fact.where)
        return bool(is_removed or is_in_lock_file)

    return [f for f in facts if not (op.removes and isinstance(f, Source) and goes_away(f))]
