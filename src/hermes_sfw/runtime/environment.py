"""The environment that sfw and the manager behind it get."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from ..managers import GRAMMARS, is_managers_variable
from ..managers.facts import NoProxy, OtherProxy, direct_hosts
from ..managers.model import Machine
from ..profile import Profile
from ..text.redact import is_secret

LOOPBACK = "localhost,127.0.0.1,::1"
_GENERAL_PROXY = re.compile(r"(?i)(?:https?|all|no|ftp)_proxy|global_agent_.*proxy.*")
# These outrank the certificate that sfw hands to pip, so every download would fail.
_RIVAL_TRUST = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_NO_HOST = "none.invalid"  # a manager would take an empty list for no setting at all
_ABOUT_SFWS_REPORT = ("SFW_SILENT", "SFW_VERBOSE", "SFW_JSON_REPORT_PATH")
FIREWALL_KEY = "SOCKET_API_KEY"  # for sfw's Enterprise edition, and never for the manager


def for_firewall(env: Mapping[str, str], binary: str) -> dict[str, str]:
    """`env` with no way around the proxy, and nothing that silences sfw."""
    kept = {name: value for name, value in env.items() if not _disturbs_sfw(name)}
    path = kept.get("PATH", os.defpath)
    if not shutil.which("node", path=path):  # sfw's launcher needs node, which may be next to sfw
        kept["PATH"] = path + os.pathsep + os.path.dirname(binary)
    return kept | {"NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK, "SFW_VERBOSE": "true"}


def of_sfw(profile: Profile, machine: Machine) -> dict[str, str]:
    """What the user has set for sfw where Hermes starts, short of what could hide a block."""
    settings = without(profile.sfw_settings, _ABOUT_SFWS_REPORT)

    def is_harmless(entry: str) -> bool:
        found = re.fullmatch(r"\w+:(?:https?://)?([\w.-]+)\S*", entry)
        registries = {each.registry for each in GRAMMARS}
        return bool(
            found and not any(r.is_public(f"https://{found[1]}", machine) for r in registries)
        )

    # Its entries are like `bypass:HOST`. The public registries stay as sfw has them.
    entries = re.findall(r"[^,\s]+", settings.pop("SFW_CUSTOM_REGISTRIES", ""))
    if kept := ",".join(filter(is_harmless, entries)):
        settings["SFW_CUSTOM_REGISTRIES"] = kept
    return settings


def for_sfw_alone(profile: Profile, machine: Machine, binary: str) -> dict[str, str]:
    """The variables for an sfw that has no manager behind it, and so needs no other secret."""
    env = for_firewall(machine.env, binary)
    return {**without(env, secrets(env, [FIREWALL_KEY], ())), **of_sfw(profile, machine)}


def behind_relay(
    env: Mapping[str, str], from_sfw: Mapping[str, str], relay: str, sees_loopback: bool
) -> dict[str, str]:
    """`env` and what sfw added to it, with the URL `relay` in place of sfw's proxy.

    The managers' own variables are set too, since they outrank the managers' files.
    """
    proxies = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"]
    proxies += [name for name, value in from_sfw.items() if value == firewall_proxy(from_sfw)]
    exceptions = ["NO_PROXY", "no_proxy"]
    for grammar in GRAMMARS:
        proxies += grammar.proxy_variables
        exceptions += grammar.no_proxy_variables
    # The user's own SSL_CERT_DIR stays, since the bundle has what sfw keeps in its folder.
    added = without(from_sfw, ["SSL_CERT_DIR"])
    added.update(dict.fromkeys(proxies, relay))
    added.update(dict.fromkeys(exceptions, _NO_HOST if sees_loopback else LOOPBACK))
    whole = {**env, **added}
    return {name: value for name, value in whole.items() if not name.startswith("SFW_")}


def firewall_proxy(from_sfw: Mapping[str, str]) -> str:
    """The URL of sfw's proxy, given the variables that sfw set. Empty if it set none."""
    return from_sfw.get("HTTPS_PROXY") or from_sfw.get("https_proxy", "")


def _disturbs_sfw(name: str) -> bool:
    if name.startswith("SFW_"):
        return name != "SFW_SKIP_UPDATE_CHECK"
    return name in _RIVAL_TRUST or _is_about_a_proxy(name)


def _is_about_a_proxy(name: str) -> bool:
    is_managers_own = is_managers_variable(name) and "proxy" in name.lower()
    return is_managers_own or bool(_GENERAL_PROXY.fullmatch(name))


def proxy_facts(env: Mapping[str, str], where: str) -> Iterator[OtherProxy | NoProxy]:
    """A fact for each of these variables that could take a download around the firewall."""
    for name, value in env.items():
        if not _is_about_a_proxy(name):
            continue
        if re.search("(?i)no[_-]?proxy", name):
            yield direct_hosts(name, value, where)
        else:
            yield OtherProxy(name, where)


def secrets(
    env: Mapping[str, str], needed: Collection[str], pass_env: Collection[str]
) -> list[str]:
    """The names of the variables to withhold: secrets that neither list of globs lets through."""
    allowed = (*needed, *pass_env)
    withheld = {
        name
        for name, value in env.items()
        if is_secret(name, value) and not any(fnmatchcase(name, pattern) for pattern in allowed)
    }
    # git fails if one of its numbered settings is missing, so they stay or go together.
    git_settings = {name for name in env if re.match("GIT_CONFIG_(?:COUNT|KEY_|VALUE_)", name)}
    if withheld & git_settings:
        withheld |= git_settings
    return sorted(withheld)


def without(env: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """A copy of `env` without the named variables."""
    return {name: value for name, value in env.items() if name not in names}


def override(env: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """Apply `changes`, and drop other spellings of them: npm ignores case and takes `-` for `_`."""
    changed = {name.lower() for name in changes}
    other_spellings = {name for name in env if name.lower().replace("-", "_") in changed}
    return without(env, other_spellings) | dict(changes)
