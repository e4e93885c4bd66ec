"""cargo's lock file."""

from hermes_sfw.managers import cargo_files
from tests.managers.reading import brief

LOCK = """
[[package]]
name = "own"
version = "1.0.0"

[[package]]
name = "a"
version = "1.0.0"
source = "git+https://h.example/a"
"""


def test_a_lock_file_names_its_sources(tmp_path):
    path = tmp_path / "lock"
    path.write_text(LOCK)

    assert brief(cargo_files.lock_facts(str(path))) == [
        "Source git+https://h.example/a",
        "Variable GIT_CONFIG_*",
    ]
