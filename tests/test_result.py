"""Verdicts and results, as docs/reference.md describes them."""

import json
from dataclasses import replace
from itertools import combinations

import pytest

from hermes_sfw.result import Finding, SFWResult, Verdict, merged, restored, stored, unchecked

WORST_FIRST = "refused blocked interrupted firewall_error flagged unchecked clean".split()
BLOCK = Finding("blocked", "evil", "1.0.0", "malware", "https://reports.example/evil")
BLOCKED = SFWResult(
    success=False,
    verdict="blocked",
    command="npm install evil",
    exit_code=1,
    stdout="out",
    stderr="err",
    blocked=["evil"],
    installed=["b", "c"],
    findings=[BLOCK],
    advice="Tell the user.",
)
CLEAN = SFWResult(True, "clean", "npm ci", 0, installed=["a", "b"])
REFUSED = SFWResult(False, "refused", "npm test", error="It is no dependency operation.")


def test_the_worse_of_two_verdicts_wins_in_either_order():
    assert list(Verdict) == WORST_FIRST
    for worse, better in combinations(WORST_FIRST, 2):
        assert Verdict.worst([worse, better]) == Verdict.worst([better, worse]) == worse


@pytest.mark.parametrize(
    "kinds, verdict",
    [([], "clean"), (["reused", "denied"], "clean"), (["remote", "flagged"], "flagged")],
)
def test_other_kinds_of_finding_do_not_change_the_verdict(kinds, verdict):
    assert Verdict.worst(iter(kinds)) == verdict


def test_three_verdicts_allow_success():
    assert [each for each in Verdict if each.allows_success] == ["flagged", "unchecked", "clean"]


@pytest.mark.parametrize(
    "success, exit_code, status",
    [
        (True, 0, 0),
        (True, None, 0),
        (False, 0, 1),  # a block that the manager did not notice
        (False, None, 1),  # nothing ran
        (False, 3, 3),
        (False, 127, 127),
        (False, -2, 130),
        (False, -9, 137),
    ],
)
def test_the_exit_status_is_a_shells_and_never_zero_for_a_failure(success, exit_code, status):
    assert replace(CLEAN, success=success, exit_code=exit_code).exit_status == status


def test_the_worst_result_leads_and_the_others_add_to_it_once():
    note = unchecked(["poetry is not covered"])
    result = merged([CLEAN, BLOCKED, note, BLOCKED])
    assert (result.success, result.verdict) == (False, "blocked")
    assert (result.command, result.exit_code) == ("npm install evil", 1)
    assert (result.blocked, result.installed) == (["evil"], ["a", "b", "c"])
    assert result.findings == [BLOCK, Finding("unchecked", reason="poetry is not covered")]
    assert result.advice == f"Tell the user. {note.advice}"
    assert type(result.verdict) is type(note.verdict) is str


def test_one_failure_fails_the_merged_result_whatever_its_verdict():
    failed = replace(CLEAN, success=False, exit_code=1)
    result = merged([unchecked(["a mirror"]), failed])
    assert (result.success, result.verdict) == (False, "unchecked")


@pytest.mark.parametrize("result", [CLEAN, BLOCKED, REFUSED])
def test_one_result_merges_to_itself(result):
    assert merged([result]) == result


@pytest.mark.parametrize(
    "result", [CLEAN, BLOCKED, REFUSED, replace(CLEAN, installed=list(map(str, range(500))))]
)
def test_a_stored_result_comes_back_whole_but_for_its_output(result):
    again = restored(json.loads(json.dumps(stored(result))))
    assert again == replace(result, stdout="", stderr="")
    assert all(isinstance(finding, Finding) for finding in again.findings)


@pytest.mark.parametrize("count, total", [(100, None), (101, 101)])
def test_the_json_cuts_a_list_after_100(count, total):
    data = replace(CLEAN, installed=list(map(str, range(count)))).to_dict()
    assert (len(data["installed"]), data.get("installed_total")) == (100, total)


def test_the_json_has_advice_and_an_error_only_where_there_is_one():
    for result, keys in [(CLEAN, set()), (BLOCKED, {"advice"}), (REFUSED, {"error"})]:
        assert result.to_dict().keys() & {"advice", "error"} == keys
