"""The file that carries settings to `exec`."""

import os
import stat
from pathlib import Path

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.profile import Profile
from hermes_sfw.result import Refusal
from hermes_sfw.tasks import ticket

pytestmark = pytest.mark.fast

PROFILE = Profile("/home/user/.hermes", "/home/user", "/bin", "/bin/python", "night")


@pytest.fixture
def path(tmp_path):
    path = str(tmp_path / "ticket")
    ticket.write(path, ticket.Ticket(SFWConfig(), PROFILE))
    return path


@pytest.mark.parametrize(
    "config",
    [
        SFWConfig(),
        SFWConfig(timeout=1.5, min_release_age="90 min", deny_packages=["@a/*", "b[12]"]),
        SFWConfig(unchecked="block", install_scripts=False, alert_target="telegram"),
        SFWConfig(timeout="soon"),  # the mistake must still refuse downloads
    ],
)
def test_exec_reads_what_the_plugin_wrote(tmp_path, config):
    path = str(tmp_path / "ticket")
    written = ticket.Ticket(config, PROFILE, path, ("make", "$A"), is_task=True)
    ticket.write(path, written)
    assert ticket.read(path) == written


def test_it_is_private_and_never_overwritten(path):
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    with pytest.raises(FileExistsError):
        ticket.write(path, ticket.Ticket(SFWConfig(), PROFILE))


@pytest.mark.parametrize("text", ["", "{", "null", "[]", "[{}, [], []]"])
def test_a_damaged_ticket_is_refused(path, text):
    Path(path).write_text(text)
    with pytest.raises(Refusal, match="without the prefix"):
        ticket.read(path)


def test_a_ticket_that_is_gone_is_refused(path):
    os.remove(path)
    with pytest.raises(Refusal):
        ticket.read(path)
