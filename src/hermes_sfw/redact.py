"""Recognises secrets, by a variable's name and in text."""

from __future__ import annotations

import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ)|SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|(?:API|ACCESS|PRIVATE)KEY|WEBHOOK"
    r"|CONNECTION_?STRING|(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|CREDS|DSN|COOKIE|JWT)(?:_|$)"
    r"|._PWD$|^(?:AWS|AZURE|ARM)_(?!.*(?:REGION|CA_BUNDLE|DISABLED)$)|^OP_SESSION|^BW_SESSION"
    r"|^(?:KUBECONFIG|SSH_AGENT_PID|GPG_AGENT_INFO|PGPASSFILE)$"
)
_URL_USER = re.compile(r"(?<=://)(?!git@)[^\s/?#]{1,2048}@")
_SHAPES = re.compile(
    r"(?i:((?:token|secret|passw(?:or)?d|[_-]auth|[_-]key|apikey|signature|sig)[\"']?=[\"']?"
    r"|--(?:token|password|otp|api-key) +|authorization: *\w+ +|\bbearer +))[^\s&\"']+"
    r"|\b(?:npm_(?!config_|package_|lifecycle_)|gh[opsur]_|github_pat_|glpat-|pypi-Ag|sk-|xox.-)[\w-]{20,}"
    r"|\bAKIA[A-Z0-9]{16}\b"
)


def is_secret(name: str, value: str) -> bool:
    if name.startswith("GIT_CONFIG_KEY_"):  # git stops when one of these is missing
        return False
    in_url = "://" in value and re.search(
        r"://[^\s/@]*(?::[^\s/@]|[^\s/@]{20})[^\s/@]*@", value[:4096]
    )
    return bool(in_url or _SECRET_NAME.search(name.upper()))


def without_credentials(url: str) -> str:
    return re.sub(r"\?[^#\s]*", "", _URL_USER.sub("", url))


def redact(text: str, env: Mapping[str, str]) -> str:
    """Hide what is shaped like a secret, and the values of the secrets in `env`."""
    for name, value in env.items():
        if len(value) >= 8 and value in text and not value.startswith("/"):
            if _SECRET_NAME.search(name.upper()):
                text = text.replace(value, "***")
    return _SHAPES.sub(lambda match: (match[1] or "") + "***", _URL_USER.sub("***@", text))
