"""Recognises secrets, by a variable's name and in text."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|SSHPASS|_PW$"
    r"|(?:API|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICEN[CS]E)KEY"
    r"|CONNECTION_?STRING|(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDS|DSN|COOKIE|JWT)(?:_|$)"
    r"|._PWD$|^(?:AWS|AZURE|ARM)_(?!.*(?:REGION|CA_BUNDLE|DISABLED)$)|^OP_SESSION|^BW_SESSION"
    r"|^(?:KUBECONFIG|SSH_AGENT_PID|GPG_AGENT_INFO|PGPASSFILE)$"
)
_URL_USER = re.compile(r"(?<=://)(?!git@)[^\s/?#]{1,2048}@")
_VALUE = r"""(?:"[^"\n]{1,2048}"|'[^'\n]{1,2048}'|["']?[^\s&"']+)"""
_ANY_VALUE = re.compile(_VALUE)
# `tiktoken==0.7` is a requirement, and `"js-token": "^1.0"` a dependency.
_NAME_IS = re.compile(r"""(?<![\w-])([\w-]++)["']?=(?!=)""")
_SECRET_WORD = re.compile(
    r"(?i)(?:token|secret|passw(?:or)?d|[_-]auth|[_-]key|apikey|signature|\bsig)$"
)
_SHAPES = re.compile(
    r"(?i:(--(?:token|password|otp|api-key) +|authorization: *\w+ +|\bbearer +"
    r"|(?:\bx-[\w-]{0,30}(?:key|token)|\bapi-key|\bprivate-token): *"
    r"|:_(?:authtoken|auth|password) +"
    r"""|"\w{0,30}(?:token|secret|password|_key|apikey)" *: *(?="[^\d^~*]|"\d+[^\d.])"""
    rf"| (?:-u|--user) +[\w.@-]{{1,100}}:(?!//))){_VALUE}"
    r"|\b(?:npm_(?!config_|package_|lifecycle_)|gh[opsur]_|github_pat_|glpat-|pypi-Ag|xox.-)[\w-]{20,}"
    r"|\bsk-(?=[a-z-]{0,40}[A-Z\d])[\w-]{20,}|\bAKIA[A-Z0-9]{16}\b"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
)


def is_secret(name: str, value: str) -> bool:
    in_url = "://" in value and re.search(
        r"://[^\s/@]*(?::[^\s/@]|[^\s/@]{20})[^\s/@]*@", value[:4096]
    )
    named = not name.startswith("GIT_CONFIG_KEY_") and _SECRET_NAME.search(name.upper())
    return bool(in_url or named or _SHAPES.match(value[:4096]))


def without_credentials(url: str) -> str:
    return re.sub(r"\?[^#\s]*", "", _URL_USER.sub("", url))


def redact(text: str, env: Mapping[str, str]) -> str:
    """Hide what is shaped like a secret, and the values of the secrets in `env`."""
    values = [value for name, value in env.items() if value in text and _is_worth(name, value)]
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, "***")
    text = _SHAPES.sub(lambda match: (match[1] or "") + "***", _URL_USER.sub("***@", text))
    return _without_assigned(text)


def _is_worth(name: str, value: str) -> bool:
    """A short value would match ordinary text, and a path only says where a secret is."""
    if len(value) < 8 or not _SECRET_NAME.search(name.upper()):
        return False
    return not (value.startswith("/") and os.path.exists("/" + value.split("/")[1]))


def _without_assigned(text: str) -> str:
    parts, done = [], 0
    for match in _NAME_IS.finditer(text):
        name = match[1]
        secret = _SECRET_WORD.search(name) or (name.isupper() and _SECRET_NAME.search(name))
        if secret and match.start() >= done and (value := _ANY_VALUE.match(text, match.end())):
            parts += [text[done : match.end()], "***"]
            done = value.end()
    return "".join([*parts, text[done:]])
