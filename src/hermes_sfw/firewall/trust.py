"""The certificates that a command behind sfw trusts.

sfw points the usual variables at its own certificate alone. That fails for every host that it only
tunnels, such as a git server, so the command gets the machine's roots as well, and the relay's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from ..managers import files

_FILE_NAME = "socketFirewallCa.crt"
_FOR_NODE = "extra.crt"
_NODE = "NODE_EXTRA_CA_CERTS"
_YARN = "YARN_HTTPS_CA_FILE_PATH"  # it outranks Node's
_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    _NODE,
)
_SYSTEM_ROOTS = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def firewall_certificate(from_sfw: Mapping[str, str]) -> str:
    """The path of sfw's certificate, given the variables that sfw set. Empty if it set none."""
    return next((from_sfw[name] for name in _VARIABLES if name in from_sfw), "")


def roots(own: Mapping[str, str]) -> list[str]:
    """The files of the authorities that the user's variables name, and last the system's."""
    system = next(filter(os.path.isfile, _SYSTEM_ROOTS), "")
    return [*(own[name] for name in (*_VARIABLES, _YARN) if name in own), system]


def variables(
    own: Mapping[str, str], from_sfw: Mapping[str, str], of_relay: str, folder: str
) -> dict[str, str]:
    """Write bundles into `folder`, and return the variables that name them.

    `own` holds the user's variables, whose certificates stay trusted.
    """
    certificate = firewall_certificate(from_sfw)
    *users, system = roots(own)
    chosen = [of_relay, certificate, *users]
    bundle = _write(f"{folder}/{_FILE_NAME}", [*chosen, system])
    names = [
        *_VARIABLES,
        *own.keys() & {_YARN},
        *(name for name, value in from_sfw.items() if value and value == certificate),
    ]
    # Node adds these to roots of its own, and would take long to read them all again.
    for_node = _write(f"{folder}/{_FOR_NODE}", [path for path in chosen if path != system])
    return dict.fromkeys(names, bundle) | {_NODE: for_node}


def add(from_sfw: Mapping[str, str], folder: str) -> None:
    """Add the certificate of a later start of sfw to the bundles in `folder`."""
    for name in (_FILE_NAME, _FOR_NODE):
        with open(f"{folder}/{name}", "a", encoding="utf-8") as file:
            file.write(files.text(firewall_certificate(from_sfw)))


def _write(path: str, sources: Iterable[str]) -> str:
    texts = map(files.text, dict.fromkeys(sources))
    certificates = dict.fromkeys(each for text in texts for each in _CERTIFICATE.findall(text))
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{each}\n" for each in certificates)
    return path
