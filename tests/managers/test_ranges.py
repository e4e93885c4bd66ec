"""Version ranges, as the managers print them."""

import pytest

from hermes_sfw.managers.ranges import RANGE, satisfies

VERSIONS = "0.5.0 0.6.0 1.0.0 1.1.0 1.1.5 2.0.0-rc.1 2.0.0".split()


@pytest.mark.parametrize(
    "text, expected",
    [
        ("^1.0.5", "1.1.0 1.1.5"),
        ("^0.5.0", "0.5.0"),
        ("~1.1.2", "1.1.5"),
        ("~=1.0", "1.0.0 1.1.0 1.1.5"),
        ("<2,>=1.0.5", "1.1.0 1.1.5"),
        (">1.1.0 <=2.0.0", "1.1.5 2.0.0"),
        ("1.1.x || 0.5", "0.5.0 1.1.0 1.1.5"),
        ("==1.1", "1.1.0"),
        (">=1.1,!=1.1.*", "2.0.0"),
        ("2.0.0-rc.1", "2.0.0-rc.1"),
        ("*", "0.5.0 0.6.0 1.0.0 1.1.0 1.1.5 2.0.0"),
    ],
)
def test_a_range(text, expected):
    assert RANGE.match(f"{text}. That is all")[0] == text
    assert [each for each in VERSIONS if satisfies(each, text)] == expected.split()
