"""Secrets are hidden, and ordinary output is not."""

import pytest

from hermes_sfw.text.redact import redact


@pytest.mark.parametrize(
    "text",
    [
        "https://bob:s3cr3t@registry.example/a",
        "git+https://s3cr3t@git.example/a.git",
        "https://files.example/a.whl?X-Amz-Signature=s3cr3t&b=1",
        "https://files.example/a.whl?b=1&sig=s3cr3t",
        "//registry.example/:_authToken=s3cr3t",
        "npm config set //registry.example/:_authToken s3cr3t",
        "cargo install --token s3cr3t a",
        "Authorization: Bearer s3cr3t",
        "curl -u bob:s3cr3t https://a.example",
        "curl -H 'X-Api-Key: s3cr3t' https://a.example",
        '{"token": "s3cr3t"}',
        "DB_PASS=s3cr3t GH_PAT=s3cr3t npm i",
        'PASSWORD="two s3cr3t" npm i',
        "OPTIONS=--password=s3cr3t",
        *(prefix + "s3cr3t" * 6 for prefix in ("npm_", "ghp_", "sk-proj-", "pypi-Ag")),
        "-----BEGIN RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_hidden(text):
    assert "s3cr3t" not in redact(f"before {text} after", {})
    assert redact(f"before {text} after", {}).endswith(" after")


@pytest.mark.parametrize(
    "text",
    [
        "pip install tiktoken==0.7.0 api-key==1.0",
        '"jsonwebtoken": "^9.0.0", "tiktoken": "1.0.15"',
        "npm install sk-a-package-with-a-long-name",
        "https://registry.example/@scope/a/-/a-1.0.0.tgz",
        "git+ssh://git@git.example/a.git",
        "npm_config_fetch_retry_maxtimeout=1 TOKENIZERS_PARALLELISM=false",
        "pip install --user git+https://git.example/a.git",
        "pip install --user https://files.example/a.whl",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text, {}) == text


def test_the_values_of_secret_variables_are_hidden():
    env = {
        "A_TOKEN": "abcdefgh",
        "B_TOKEN": "abcdefgh-longer",
        "AWS_SECRET_ACCESS_KEY": "/K7MDENG/bPxRfiCY",
        "TOKEN_FILE": "/usr/share/token",
        "USE_AUTH": "true",
        "EDITOR": "an-editor",
    }
    assert redact(" ".join(env.values()), env) == "*** *** *** /usr/share/token true an-editor"
