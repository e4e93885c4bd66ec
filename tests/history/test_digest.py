"""The digest says the same of a log however it was read: at once, in steps, or line by line."""

import json
import random

import pytest

from hermes_sfw.history import digest, log
from hermes_sfw.history.digest import Digest
from hermes_sfw.history.record import log_of
from hermes_sfw.profile import Profile

pytestmark = pytest.mark.fast

KINDS = [
    *[("run", "clean", "installed", "public")] * 6,
    *[("guard", "route", "requested", "")] * 2,
    ("run", "unchecked", "installed", "mirror.example"),
    ("run", "blocked", "blocked", "public"),
    ("run", "firewall_error", "installed", "unknown"),
    ("recheck", "clean", "requested", "public"),
    ("unlock", "unlocked", "unlocked", ""),
]


@pytest.fixture
def profile(tmp_path):
    return Profile.current(str(tmp_path))


def add_records(profile, chance, count):
    for _ in range(count):
        event, verdict, status, source = chance.choice(KINDS)
        package = {"name": chance.choice("ab"), "version": "1.0.0", "status": status}
        log_of(profile).append(
            {
                "time": f"2026-01-01T00:{chance.randrange(60):02}:{chance.randrange(60):02}Z",
                "event": event,
                "session": chance.choice(["", "one", 'with "quotes"']),
                "directory": chance.choice(["/shop", "/api"]),
                "verdict": verdict,
                "packages": [{**package, "ecosystem": "npm", "source": source}],
                "sandbox": chance.choice([["files"]] * 9 + [[]]),
            }
        )


def damage(profile, chance):
    with open(log_of(profile).path, "rb+") as file:
        lines = file.readlines()
        at = chance.randrange(len(lines))
        lines[at] = chance.choice([b"", b"\n", b"{\n", lines[at].replace(b"1.0.0", b"2.0.0")])
        file.seek(0), file.truncate(), file.writelines(lines)


@pytest.mark.parametrize("seed", range(12))
def test_skipping_repeats_changes_nothing(profile, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(digest, "_BATCH", chance.choice([3000, 10_000_000]))
    add_records(profile, chance, 150)
    for _ in range(seed % 3):
        damage(profile, chance)
    Digest.of(profile)
    add_records(profile, chance, 150)
    in_steps = Digest.of(profile)

    monkeypatch.setattr(digest, "_FORMAT", 0.5)
    monkeypatch.setattr(digest, "content_of", lambda line: b"")
    monkeypatch.setattr(digest, "follows", lambda line, previous: "")
    assert json.dumps(vars(in_steps)) == json.dumps(vars(Digest.of(profile)))


def test_a_repeat_is_not_parsed_and_a_reader_that_writes_nothing_reads_once(profile, monkeypatch):
    for session in range(50):
        log_of(profile).append({"event": "run", "session": str(session), "directory": "/shop"})
    parsed = []
    monkeypatch.setattr(digest, "parse", lambda line: parsed.append(line) or log.parse(line))
    for _ in range(2):
        assert list(Digest.of(profile, keep=False).folders) == ["/shop"]
    assert len(parsed) == 3  # the first line for the chain, and the first and last for the digest
    with pytest.raises(FileNotFoundError):
        open(profile.state("digest.json")).close()
