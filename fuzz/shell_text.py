"""Fuzzes the guard with atheris: python fuzz/shell_text.py -max_total_time=120 [FOLDER]

An empty FOLDER is first filled with the labelled commands. No command is run.
"""

import sys
import tempfile
from pathlib import Path

import atheris

REPO = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(REPO / "src"), str(REPO)]

with atheris.instrument_imports(include=["hermes_sfw"]):
    from hermes_sfw.guard import python  # noqa: F401 (the guard imports it late)
    from tests.guard.labelled import KINDS, check_invariants, commands

if __name__ == "__main__":
    for folder in (Path(word) for word in sys.argv[1:] if not word.startswith("-")):
        if folder.is_dir() and not any(folder.iterdir()):
            for index, text in enumerate(text for kind in KINDS for text in commands(kind)):
                (folder / str(index)).write_text(text)
    with tempfile.TemporaryDirectory() as empty:
        atheris.Setup(sys.argv, lambda data: check_invariants(data.decode(errors="replace"), empty))
        atheris.Fuzz()
