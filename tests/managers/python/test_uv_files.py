"""uv's lock file."""

from hermes_sfw.managers.python import uv_files
from tests.managers.reading import brief

LOCK = """
[[package]]
name = "a"
source = { git = "https://h.example/a" }

[[package]]
name = "b"
source = { registry = "https://r.example/simple" }
sdist = { url = "https://f.example/b.tar.gz", hash = "sha256:0" }
"""


def test_a_lock_file_names_its_sources(tmp_path):
    path = tmp_path / "lock"
    path.write_text(LOCK)

    assert brief(uv_files.lock_facts(str(path))) == [
        "Source https://h.example/a",
        "Variable GIT_CONFIG_*",
        "Index https://r.example/simple",
        "Index https://f.example",
    ]
