"""Recognises secrets, by a variable's name and in text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

# Patterns are compiled at their first use, since most starts of `exec` need few of them.
_SECRET_NAME = (
    r"TOKEN(?!IZ)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|SSHPASS|_PW$"
    r"|(?:API|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICEN[CS]E)KEY"
    r"|CONNECTION_?STRING|(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDS|DSN|COOKIE|JWT)(?:_|$)"
    r"|._PWD$|^(?:AWS|AZURE|ARM)_(?!.*(?:REGION|CA_BUNDLE|DISABLED)$)|^OP_SESSION|^BW_SESSION"
    r"|^(?:KUBECONFIG|SSH_AGENT_PID|GPG_AGENT_INFO|PGPASSFILE)$"
)
_URL_WITH_SECRET = r"://[^\s/@]*(?::[^\s/@]|[^\s/@]{20})[^\s/@]*@"
_URL_USER = r"(?<=://)(?!git@)[^\s/?#]{1,2048}@"
_VALUE = r"""(?:"[^"\n]{1,2048}"|'[^'\n]{1,2048}'|["']?[^\s&"']+)"""
# `NAME=`, but not `NAME==`: `tiktoken==0.7` is a requirement, not a token.
_NAME_IS = r"""(?<![\w-])([\w-]++)["']?=(?!=)"""
_SECRET_WORD = r"(?i)(?:token|secret|passw(?:or)?d|[_-]auth|[_-]key|apikey|signature|\bsig)$"
# Either a label and its value, such as `--token VALUE`, or a token with a well-known prefix.
# Group 1 is the label, which stays. A version, as in `"js-token": "^1.0"`, is not a secret.
_SHAPES = (
    r"(?i:(--(?:[a-z-]{0,20}(?:token|password|secret)|otp|auth|api-key) +(?!-)"
    r"|authorization: *\w+ +|\bbearer +"
    r"|(?:\bx-[\w-]{0,30}(?:key|token)|\bapi-key|\bprivate-token): *"
    r"|:_(?:authtoken|auth|password) +"
    r"""|"\w{0,30}(?:token|secret|password|_key|apikey)" *: *(?="[^\d^~*]|"\d+[^\d.])"""
    rf"| (?:-u|--user) +[\w.@-]{{1,100}}:(?!//))){_VALUE}"
    r"|\b(?:npm_(?!config_|package_|lifecycle_)|gh[opsur]_|github_pat_|glpat-|pypi-Ag|xox.-)[\w-]{20,}"
    r"|\bsk-(?=[a-z-]{0,40}[A-Z\d])[\w-]{20,}|\bAKIA[A-Z0-9]{16}\b"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
)


def is_secret(name: str, value: str) -> bool:
    """Whether a variable looks like a credential, by its name or by its value."""
    start = value[:4096]
    if "://" in start and re.search(_URL_WITH_SECRET, start):
        return True
    # GIT_CONFIG_KEY_0 holds the name of a git setting, not a key.
    if not name.startswith("GIT_CONFIG_KEY_") and re.search(_SECRET_NAME, name.upper()):
        return True
    return bool(re.match(_SHAPES, start))


def without_credentials(url: str) -> str:
    """The URL without its user, password and query."""
    return re.sub(r"\?[^#\s]*", "", re.sub(_URL_USER, "", url))


def without_paths(text: str, urls: Iterable[str]) -> str:
    """Hide the path and the query of these URLs, where some servers want the token."""
    for url in urls:
        if found := re.match(r"(?:[\w+]+://)?(?:[^/]*@)?(\w[\w.:-]*)(/[^?#]*)?(\?[^#]+)?", url):
            host, query = found[1], found[3]
            path = re.sub(r"(?:/simple)?/*$", "", found[2] or "")
            text = text.replace(query, "?***") if query else text
            text = text.replace(host + path, f"{host}/***") if path else text
    return text


def redact(text: str, env: Mapping[str, str]) -> str:
    """Hide what is shaped like a secret, and the values of the secrets in `env`."""
    spellings = ((name, each) for name, value in env.items() for each in {value, value.lower()})
    values = [value for name, value in spellings if value in text and _should_hide(name, value)]
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, "***")
    text = re.sub(_URL_USER, "***@", text)
    text = re.sub(_SHAPES, r"\1***", text)
    return _hide_assigned_values(text)


def _should_hide(name: str, value: str) -> bool:
    """Whether a variable's value is to be hidden wherever it appears."""
    if len(value) < 8:  # it would match ordinary text
        return False
    if not re.search(_SECRET_NAME, name.upper()):
        return False
    is_path = value.startswith("/") and os.path.exists("/" + value.split("/")[1])
    return not is_path  # a path only says where a secret is


def _names_a_secret(name: str) -> bool:
    if re.search(_SECRET_WORD, name):
        return True
    return name.isupper() and bool(re.search(_SECRET_NAME, name))


def _hide_assigned_values(text: str) -> str:
    """Turn `API_TOKEN=value` into `API_TOKEN=***`."""
    parts = []
    copied_up_to = 0
    for assignment in re.finditer(_NAME_IS, text):
        if assignment.start() < copied_up_to or not _names_a_secret(assignment[1]):
            continue
        if value := re.compile(_VALUE).match(text, assignment.end()):
            parts += [text[copied_up_to : value.start()], "***"]
            copied_up_to = value.end()
    return "".join([*parts, text[copied_up_to:]])
