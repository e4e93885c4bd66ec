"""Which sources `trusted_sources` accepts."""

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.policy.sources import is_trusted


@pytest.mark.parametrize(
    "setting, source, trusted",
    [
        ("mirror.example", "https://me:secret@Mirror.Example:8443/simple", True),
        ("https://Mirror.example/", "mirror.example", True),
        ("localhost:4873", "http://localhost:4873", True),
        (["http://[::1]:4873"], "http://[::1]:4873/", True),
        ("a.example, *.corp.example", "git+ssh://git@git.corp.example/a.git", True),
        ("*.corp.example", "sparse+https://crates.corp.example/", True),
        ("git.example", "git@git.example:a/b.git", True),
        ("github.com", "github:a/b", True),
        ("github.com", "a/b#main", True),
        ("mirror.example", "https://mirror.example.evil.example/", False),
        ("mirror.example", "https://mirror.example@evil.example/", False),
        ("mirror.example", "https://evil.example\\@mirror.example/", False),
        ("*.corp.example", "https://evil.example/a.corp.example", False),
        ("*.corp.example", "https://corp.example/", False),
        ("*", "the cache in /tmp", False),
        ("*", "`go install`", False),
    ],
)
def test_a_source_is_matched_by_its_host(setting, source, trusted):
    config = SFWConfig(trusted_sources=setting)
    assert (config.problems, is_trusted(config, source)) == ((), trusted)


def test_a_path_is_a_mistake_since_it_would_trust_the_whole_host():
    assert "without a path" in SFWConfig(trusted_sources=["git.example/our-company"]).complaint
