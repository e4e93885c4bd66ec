"""The file that carries settings to `exec`, and results back."""

import os
import stat
from pathlib import Path

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.ecosystems import recognise
from hermes_sfw.ecosystems.model import Task
from hermes_sfw.profile import Profile
from hermes_sfw.result import Finding, Refusal, SFWResult
from hermes_sfw.routing import ticket

PROFILE = Profile("/home/user/.hermes", "/home/user", "/bin", "/bin/python", "night")
CLEAN = SFWResult(True, "clean", "npm ci", 0, installed=["a"])
BLOCKED = SFWResult(False, "blocked", "npm i evil", 1, findings=[Finding("blocked", "evil")])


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
    op = recognise(("pip", "install", "a b"))
    ticket.write(path, ticket.Ticket(config, PROFILE, [Task(op, "/app", {"A": "1"})]))
    ticket.add_result(path, CLEAN)
    read = ticket.read(path)
    assert (read.config, read.profile) == (config, PROFILE)
    (task,) = read.tasks
    assert (task.op.argv, task.cwd, task.env) == (op.argv, "/app", {"A": "1"})


def test_it_is_private_and_never_overwritten(path):
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    with pytest.raises(FileExistsError):
        ticket.write(path, ticket.Ticket(SFWConfig(), PROFILE))


@pytest.mark.parametrize("text", ["", "{", "null", "[]", "[{}, [], []]"])
def test_a_damaged_ticket_is_refused(path, text):
    Path(path).write_text(text)
    with pytest.raises(Refusal, match="without the prefix"):
        ticket.read(path)


def test_a_ticket_that_is_gone_is_refused_and_not_made_again(path):
    os.remove(path)
    ticket.add_start(path)
    ticket.add_result(path, CLEAN)
    assert (ticket.results(path, "npm ci"), ticket.is_running(path)) == ([], False)
    with pytest.raises(Refusal):
        ticket.read(path)
    assert not os.path.exists(path)


def test_results_come_in_order_and_end_the_download(path):
    so_far = []
    for result in (BLOCKED, CLEAN):
        assert not ticket.is_running(path)
        ticket.add_start(path)
        assert (ticket.results(path, "npm ci"), ticket.is_running(path)) == (so_far, True)
        ticket.add_result(path, result)
        so_far.append(result)
    assert (ticket.results(path, "npm ci"), ticket.is_running(path)) == (so_far, False)


def test_a_half_written_line_is_passed_over(path):
    ticket.add_result(path, CLEAN)
    with open(path, "a") as file:
        file.write('[1, {"success": tr')
    assert ticket.results(path, "npm ci") == [CLEAN]


def test_a_download_that_died_counts_as_interrupted_once(path, monkeypatch):
    ticket.add_start(path)
    monkeypatch.setattr(ticket, "is_alive", lambda pid: False)
    assert not ticket.is_running(path)
    (result,) = ticket.results(path, "npm ci")
    assert (result.verdict, result.success, result.command) == ("interrupted", False, "npm ci")
    assert ticket.results(path, "npm ci") == [result]


def test_a_result_given_just_before_the_end_is_no_interruption(path, monkeypatch):
    def reports_and_ends(pid):
        ticket.add_result(path, CLEAN)
        return False

    ticket.add_start(path)
    monkeypatch.setattr(ticket, "is_alive", reports_and_ends)
    assert ticket.results(path, "npm ci") == [CLEAN]
