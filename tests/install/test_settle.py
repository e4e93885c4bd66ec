"""The verdict on a run's packages, as a table from what was seen."""

import pytest

from hermes_sfw.history.ledger import Entry, Status
from hermes_sfw.install.settlement import Check, Seen, Use, settle
from hermes_sfw.managers.model import Package, Release
from hermes_sfw.result import Verdict

RELEASE = Release("npm", "a", "1.0.0")
UNVERIFIED, PRIVATE, PASSED, FLAGGED, BLOCKED = Status
GAP = "it says that it checked 0 of 1"


@pytest.mark.parametrize(
    "check, earlier, now, gap, verdict, remembered",
    [
        (Check.SEEN, None, None, "", "clean", PASSED),
        (Check.SEEN, UNVERIFIED, None, "", "clean", PASSED),
        (Check.SEEN, PRIVATE, None, "", "clean", PASSED),
        (Check.SEEN, None, None, GAP, "unchecked", UNVERIFIED),
        (Check.SEEN, PASSED, None, GAP, "unchecked", UNVERIFIED),
        (Check.SEEN, FLAGGED, None, "", "flagged", None),
        (Check.SEEN, BLOCKED, FLAGGED, "", "blocked", FLAGGED),
        (Check.UNSEEN, None, None, "", "unchecked", UNVERIFIED),
        (Check.UNSEEN, PRIVATE, None, "", "unchecked", UNVERIFIED),
        (Check.UNSEEN, PASSED, None, "", "clean", None),
        (Check.UNSEEN, PASSED, None, GAP, "unchecked", None),
        (Check.UNSEEN, BLOCKED, None, "", "blocked", None),
        (Check.BYPASSED, PASSED, None, "", "unchecked", UNVERIFIED),
        (Check.PRIVATE, PASSED, None, "", "unchecked", PRIVATE),
        (Check.EXEMPT, BLOCKED, None, "", "blocked", None),
    ],
)
def test_one_release(check, earlier, now, gap, verdict, remembered):
    def known(status):
        return {} if status is None else {RELEASE: Entry(status)}

    use = Use(Package("a", "1.0.0"), check, "other.example", "sfw did not see it")
    settled = settle(Seen({RELEASE: use}, known(now), known(earlier), gap))
    assert Verdict.worst(each.verdict for each in settled.findings) == verdict
    assert settled.entries.get(RELEASE, [None])[0] == remembered
    assert bool(settled.malware_on_disk) == (verdict == "blocked")


def test_what_cannot_be_named_is_unchecked_although_no_package_is_in_doubt():
    assert [each.kind for each in settle(Seen({}, unnamed=["a.example"])).findings] == ["unchecked"]


def test_after_a_failure_a_doubt_is_remembered_and_not_said():
    use = Use(Package("a", "1.0.0"), Check.UNSEEN, doubt="sfw did not see it")
    settled = settle(Seen({RELEASE: use}, has_failed=True))
    assert (settled.findings, settled.entries) == ([], {RELEASE: Entry(UNVERIFIED)})
