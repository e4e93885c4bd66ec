"""The file that carries results from `exec` back to the plugin."""

import shutil
from pathlib import Path

import pytest

from hermes_sfw.profile import Profile
from hermes_sfw.result import Finding, SFWResult
from hermes_sfw.tasks import mailbox

pytestmark = pytest.mark.fast

CLEAN = SFWResult(True, "clean", "npm ci", 0, installed=["a"])
BLOCKED = SFWResult(False, "blocked", "npm i evil", 1, findings=[Finding("blocked", "evil")])


@pytest.fixture
def profile(tmp_path):
    return Profile.current(str(tmp_path / "hermes"))


@pytest.fixture
def box(profile, tmp_path):
    (tmp_path / "tmp").mkdir()
    return mailbox.Mailbox(profile, str(tmp_path / "tmp/t-1"))


def test_results_come_in_order_and_end_the_download(box):
    so_far = []
    for result in (BLOCKED, CLEAN):
        assert not box.is_running()
        box.add_start()
        assert (box.results("npm ci"), box.is_running()) == (so_far, True)
        box.add_result(result)
        so_far.append(result)
    assert (box.results("npm ci"), box.is_running()) == (so_far, False)


def test_it_outlives_the_temporary_folder(box, tmp_path):
    box.add_start()
    shutil.rmtree(tmp_path / "tmp")
    box.add_result(BLOCKED)
    assert box.results("npm ci") == [BLOCKED]


def test_it_works_in_a_profile_that_cannot_be_written(box, tmp_path):
    (tmp_path / "hermes").write_text("a file where the folder should be")
    box.add_result(BLOCKED)
    assert box.results("npm ci") == [BLOCKED]


def test_without_a_ticket_nothing_is_kept(profile, tmp_path):
    mailbox.Mailbox(profile, "").add_result(CLEAN)
    assert list(tmp_path.iterdir()) == []


def test_a_half_written_line_costs_no_other_result(box, profile):
    box.add_result(CLEAN)
    with Path(mailbox.folder(profile), "t-1").open("a") as file:
        file.write('[1, {"success": tr')
    box.add_result(BLOCKED)
    assert box.results("npm ci") == [CLEAN, BLOCKED]


def test_a_download_that_died_counts_as_interrupted_once(box, monkeypatch):
    box.add_start()
    monkeypatch.setattr(mailbox, "is_alive", lambda pid: False)
    assert not box.is_running()
    (result,) = box.results("npm ci")
    assert (result.verdict, result.success, result.command) == ("interrupted", False, "npm ci")
    assert box.results("npm ci") == [result]


def test_a_result_given_just_before_the_end_is_no_interruption(box, monkeypatch):
    def reports_and_ends(pid):
        box.add_result(CLEAN)
        return False

    box.add_start()
    monkeypatch.setattr(mailbox, "is_alive", reports_and_ends)
    assert box.results("npm ci") == [CLEAN]
