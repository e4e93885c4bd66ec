"""Taking an install's changes out of a manifest."""

import tomllib

import pytest

from hermes_sfw.managers.manifests import without_changes

pytestmark = pytest.mark.fast

PYPROJECT = '[project]\nname = "app"\ndependencies = ["a"]\n'
ADDED = '[project]\nname = "app"\ndependencies = [\n    "a",\n    "bad_one>=1",\n]\n'
SPREAD = ADDED.replace('    "bad_one>=1",\n', "")
CARGO = '[package]\r\nname = "app"\r\n'
TABLE = f'{CARGO}[dependencies.bad-one]\nversion = "1"  # why\n'


@pytest.mark.parametrize(
    "name, before, now, wanted",
    [
        ("pyproject.toml", PYPROJECT, ADDED, PYPROJECT),
        ("pyproject.toml", PYPROJECT, "[project]\n", "[project]\n"),
        ("pyproject.toml", PYPROJECT, f"# mine\n{ADDED}", f"# mine\n{PYPROJECT}"),
        ("pyproject.toml", PYPROJECT, f"{ADDED}mine = 1\n", f"{SPREAD}mine = 1\n"),
        ("Cargo.toml", CARGO, f'{CARGO}\n[dependencies]\nbad-one = "1"\n', CARGO),
        (
            "Cargo.toml",
            CARGO,
            f'{CARGO}[dependencies]\nbad-one = "1"\nmine = "1"\n',
            f'{CARGO}[dependencies]\nmine = "1"\n',
        ),
        ("Cargo.toml", TABLE, TABLE.replace('"1"', '"2"'), TABLE),
        ("Pipfile", None, '[packages]\nbad-one = "*"\n', None),
        ("package.json", "\ufeff{ }", '{"dependencies": {"bad-one": "1"}}', "\ufeff{ }"),
        ("package.json", None, '{"dependencies": {"bad-one": "1"}}', None),
        ("package.json", "{}", '{"a": 1, "devDependencies": {"bad-one": "1"}}', '{"a": 1}\n'),
        ("package.json", "{}", '{"half', '{"half'),
        ("uv.lock", "old", "new", "old"),
        ("yarn.lock", None, "new", None),
    ],
)
def test_only_the_installs_changes_go(name, before, now, wanted):
    given = (text and text.encode() for text in (before, now))
    assert without_changes(f"/a/{name}", *given, ["bad-one"]) == (wanted and wanted.encode())


def test_a_dependency_that_the_user_has_added_stays_in_its_list():
    now = ADDED.replace('    "a",\n', '    "a",\n    "mine",\n')
    kept = without_changes("pyproject.toml", PYPROJECT.encode(), now.encode(), ["bad-one"])
    assert tomllib.loads(kept.decode())["project"]["dependencies"] == ["a", "mine"]
