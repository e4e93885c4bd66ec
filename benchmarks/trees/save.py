"""Keep each tree in a folder that git ignores: its registry, and its project with a lock file."""

import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from tests.standin.saved import Shelf
from tests.support.world import World

from . import cargo, npm, pypi
from .clients import CUTOFF

SAVED = Path(__file__).resolve().parents[1] / "saved"
FORMAT = 1  # raise it when a saver changes what it writes
SAVERS = {
    "npm": npm.save_npm,
    "npx": npm.save_npx,
    "pnpm": npm.save_pnpm,
    "pypi": pypi.save,
    "cargo": cargo.save,
}


def registry_of(tree):
    return SAVED / tree.name / "registry"


def project_of(tree):
    return SAVED / tree.name / "project"


def ensure(tree):
    """Save the tree, unless it was saved from the same inputs."""
    stamp, digest = SAVED / tree.name / "complete", _digest(tree)
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"saving the {tree.name} tree", file=sys.stderr, flush=True)
    shutil.rmtree(stamp.parent, ignore_errors=True)
    with tempfile.TemporaryDirectory() as root:
        project, scratch = shutil.copytree(tree.source, Path(root, "project")), Path(root, "work")
        scratch.mkdir()
        shelf = Shelf(registry_of(tree))
        SAVERS[tree.saver](project, tree.also, shelf, scratch)
        shelf.save()
        if tree.lock:
            with World(Path(root, "world")) as world:
                world.sfw.configure(saved=str(shelf.directory))
                world.run(f"sfw {tree.lock}", cwd=project, check=True)
        shutil.copytree(project, project_of(tree))
    stamp.write_text(digest)


def _digest(tree):
    files = sorted(path for path in tree.source.rglob("*") if path.is_file())
    contents = [(str(path.relative_to(tree.source)), path.read_bytes()) for path in files]
    python = sys.version_info[:2] if tree.saver == "pypi" else None
    return hashlib.sha256(repr((FORMAT, CUTOFF, python, tree, contents)).encode()).hexdigest()
