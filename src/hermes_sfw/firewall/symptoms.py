"""Known breakages under sfw: what the output shows, the cause, and the repair."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

NO_BINARY = "Failed to prepare firewall binary"
NO_START = "no start"
NODE_CRASH = "node crash"
NO_VERSION = "no version"

SILENT = (
    "sfw ended without any output, as its launcher does when it cannot start the binary."
    " To repair that, reinstall it with `npm i -g sfw` and run `sfw --version`."
)


class Symptom(NamedTuple):
    """One known breakage: how to recognise it in output, and what to tell the agent."""

    name: str
    # Any one sign is enough. `a&b` means both parts on one line. A sign that lacks its first
    # letter, such as "nauthorized", matches the word with or without a capital.
    signs: tuple[str, ...]
    advice: str = ""


_SYMPTOMS = (
    Symptom(
        "cache",
        (f"{NO_BINARY}&EACCES",),
        "sfw's launcher cannot write its `.sfw-cache` folder (EACCES). That folder must be made"
        " writable, or sfw reinstalled under an npm prefix that the user owns.",
    ),
    Symptom(
        "download",
        (NO_BINARY,),
        "sfw's launcher could not download its binary from GitHub. It needs one run of"
        " `sfw --version` with access to GitHub, or `sfw_bin` set to a downloaded binary.",
    ),
    Symptom(
        NO_START,
        (
            "env: &node&: No such file",
            "exec: node: not found",
            "Cannot find module&/sfw/dist/",
            "file://&/sfw/dist/sfw.mjs:",
        ),
        "sfw's launcher could not start: it needs Node 20 or later on PATH. Once that is there,"
        " reinstall it with `npm i -g sfw`.",
    ),
    Symptom(
        "upstream",
        ("unexpected error&fetch failed",),
        "sfw could not reach Socket's API. It has no support for an upstream proxy, so it fails"
        " on some VPNs and behind company proxies. Ask the user to check the network, then retry.",
    ),
    Symptom(NODE_CRASH, ("Unhandled 'error' event",)),
    Symptom(
        "trust",
        (
            "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
            "unable to verify the first certificate",
            "SELF_SIGNED_CERT_IN_CHAIN",
            "CERTIFICATE_VERIFY_FAILED",
            "invalid peer certificate",
            "SSL certificate problem",
            "certificate verification failed",
            "unable to get local issuer certificate",
            "client socket error for hostname",
        ),
        "This is TLS trouble, not a malware verdict: a certificate was not trusted. Ask the user to"
        " upgrade sfw (`npm i -g sfw`) and, if the host has a company's own certificate, to name"
        " that in SSL_CERT_FILE. Never turn verification off.",
    ),
    Symptom(
        "corepack",
        ("invalid onError method",),
        "corepack cannot download a manager through a proxy on this version of Node. Install that"
        " manager with `npm install -g`, or ask the user to run `corepack install` themselves.",
    ),
    Symptom(
        "full disk",
        ("ENOSPC", "No space left on device", "Disk quota exceeded"),
        "The disk is full, so the install may be partial. Free some space, then run it again.",
    ),
    Symptom(
        "yarn 3",
        ("legacy configuration settings found&httpsCaFilePath",),
        "sfw does not support Yarn 3. Ask the user whether to upgrade the project to Yarn 4.",
    ),
    Symptom(
        "npm flag",
        ("code EUNKNOWNCONFIG",),
        "npm 12 takes only flags that it knows, spelled out in full. Correct those it names.",
    ),
    Symptom(
        "npm source",
        ("code EALLOWGIT", "code EALLOWREMOTE"),
        "npm itself refused a git or URL dependency, as npm 12 does by default. sfw cannot check"
        " those, so ask the user before you set `allow-git` or `allow-remote`.",
    ),
    Symptom(
        "plain http",
        ("405 Method Not Allowed", "E405", "HTTP 405", "HTTP Error 405", "status code 405"),
        "sfw's proxy answers plain HTTP with 405. Use an https:// address, reach local servers as"
        " localhost or 127.0.0.1, and run servers and tests apart from the install.",
    ),
    Symptom(
        "publish",
        ("Forbidden - PUT ", "failed to publish&403", "Failed to publish&403"),
        "sfw answers publishing with 403. Publish in a command of its own, which is not routed.",
    ),
    Symptom(
        "forbidden",
        ("E403", "FETCH_403", "403 Forbidden", "403 (Forbidden", "error 403", "got 403", " - 403"),
        "A request was answered with 403, and sfw named no package as malware. Either the server"
        " wants a login, or sfw refused without a word. Tell the user, and do not fetch it another"
        " way.",
    ),
    Symptom(
        "auth",
        (
            "E401",
            "FETCH_401",
            " 401",
            "(401",
            "E403",
            "403 Forbidden",
            "nauthorized",
            "ENEEDAUTH",
            "uthentication",
            "Permission denied (publickey",
            "could not read Username",
            "User for ",
            "Failed to replace env",
            "no token found",
        ),
    ),
    Symptom(
        NO_VERSION,
        (
            *("ETARGET", "ENOVERSIONS", "NO_MATCHING_VERSION", "NO_VERSIONS", "No version"),
            *(
                "No matching",
                "No candidates",
                "Couldn't find any version",
                "not found, but package",
            ),
            *("Could not find a version", "No solution found", "ResolutionImpossible"),
            *("annot install", "Could not find a matching", "doesn't match any versions"),
            *("Unable to find", "failed to select a version", "has been yanked", "could not find"),
            *("version solving failed", "Because ", "CandidateNotFound", "Resolution failed"),
            *("could not be found", "Couldn't find package", "Tag not found", "No valid version"),
        ),
    ),
)


def seen(text: str, among: Collection[str] = ()) -> set[str]:
    """The names of the symptoms that this output shows: of all, or of those it is `among`."""
    wanted = (each for each in _SYMPTOMS if each.name in among or not among)
    return {each.name for each in wanted if any(_shows(text, sign) for sign in each.signs)}


def from_first(name: str, text: str) -> str:
    """The output from the first line on that shows a symptom; empty if none does."""
    signs = (sign for each in _SYMPTOMS if each.name == name for sign in each.signs)
    first = min((text.find(sign) for sign in signs if sign in text), default=None)
    return "" if first is None else text[text.rfind("\n", 0, first) + 1 :]


def _shows(text: str, sign: str) -> bool:
    parts = sign.split("&")
    if not all(part in text for part in parts):  # the usual case, with no need to split lines
        return False
    return any(all(part in line for part in parts) for line in text.split("\n"))


def advice(names: Collection[str]) -> list[str]:
    """The repairs for the symptoms with these names."""
    wanted = set(names)
    if "cache" in wanted:  # it explains the failed download, so GitHub is not to blame
        wanted.discard("download")
    if "publish" in wanted:
        wanted.discard("forbidden")
    return [symptom.advice for symptom in _SYMPTOMS if symptom.name in wanted and symptom.advice]
