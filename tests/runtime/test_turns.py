"""Runs that take turns on a folder."""

from contextlib import ExitStack

import pytest

from hermes_sfw.result import Refusal
from hermes_sfw.runtime import turns
from hermes_sfw.runtime.process import Supervision

IMPATIENT = Supervision(stop=lambda: True)


def test_only_a_run_on_the_same_folder_waits_and_only_for_as_long(tmp_path):
    notebook, project, link = (str(tmp_path / name) for name in ("notebook", "project", "link"))
    (tmp_path / "link").symlink_to(project)
    with turns.taken([project, link], notebook, IMPATIENT):
        with turns.taken([f"{project}-2"], notebook, IMPATIENT):
            pass
        with pytest.raises(Refusal, match="stopped it while it waited for another install"):
            turns.taken([link], notebook, IMPATIENT).__enter__()
    with turns.taken([link], notebook, IMPATIENT):
        pass


def test_the_wait_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE", 0.1)
    notebook, tries = str(tmp_path), []
    patient = Supervision(stop=lambda: tries.append("taken"))
    with turns.taken(["/a"], notebook, IMPATIENT), turns.taken(["/a"], notebook, patient):
        assert tries


def test_a_run_knows_whether_another_has_been_at_work_meanwhile(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE", 0.01)

    def run():
        return turns.taken(["/a"], str(tmp_path), Supervision())

    with run() as first_is_alone:
        assert first_is_alone()
        with run() as guest_is_alone:
            assert not guest_is_alone() and not first_is_alone()
        assert not first_is_alone()

    with ExitStack() as guest:
        with run():
            guest.enter_context(run())
        with run() as next_is_alone:  # it has its turn, but the guest has stayed
            assert not next_is_alone()
    with run() as last_is_alone:
        assert last_is_alone()
