"""Save a Python project's packages: uv chooses the versions, and pip downloads them."""

import hashlib
import json
import re
import sys
import tomllib
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .clients import CUTOFF, run

INDEX_TYPE = "application/vnd.pypi.simple.v1+json"


def save(project, also, shelf, scratch):
    pages, wheels = scratch / "pages", scratch / "wheels"
    pages.mkdir()
    pip = [sys.executable, "-I", Path(__file__).with_name("pip_keeping_pages.py"), pages]
    options = ["--no-deps", "--no-cache-dir", "--only-binary=:all:", f"--dest={wheels}"]
    run(*pip, "download", *options, *_pins(project, also, scratch), cwd=scratch)
    waiting = {wheel.name: wheel for wheel in wheels.iterdir()}
    for page in pages.iterdir():
        index = index_at_cutoff(json.loads(page.read_bytes()))
        for file in index["files"]:
            if wheel := waiting.pop(file["filename"], None):
                _add_release(shelf, page.stem, index, wheel)
        shelf.add_page(f"/simple/{page.stem}/", INDEX_TYPE, json.dumps(index).encode())
    if waiting:
        sys.exit(f"saving: no index page with upload times lists {', '.join(waiting)}")


def index_at_cutoff(index):
    files = [each for each in index["files"] if (each.get("upload-time") or CUTOFF) < CUTOFF]
    versions = {_version(each["filename"]) for each in files}
    return index | {"files": files, "versions": [v for v in index["versions"] if v in versions]}


def _version(filename):
    found = re.search(r"-(\d[^-]*?)(?:-|\.tar\.|\.zip$)", filename)
    return found and found[1]


def _pins(project, also, scratch):
    """NAME==VERSION for all that the project needs on any system, to build, run and test."""
    manifest = tomllib.loads((project / "pyproject.toml").read_text())
    groups = [
        also,
        manifest["build-system"]["requires"],
        manifest["project"]["dependencies"],
        *manifest["project"].get("optional-dependencies", {}).values(),
        *manifest.get("dependency-groups", {}).values(),
    ]
    (scratch / "wanted.in").write_text("".join(f"{each}\n" for group in groups for each in group))
    options = ["--universal", "--no-cache", "--only-binary=:all:", f"--exclude-newer={CUTOFF}"]
    listing = run(
        "uv", "pip", "compile", *options, "--python", sys.executable, "wanted.in", cwd=scratch
    )
    return re.findall(r"^\S+==\S+", listing, re.MULTILINE)


def _add_release(shelf, name, index, wheel):
    """This system's wheel also stands for the release's other files.

    uv may read the metadata of any, and the plugin may ask sfw about any. A client that
    downloads one of the others fails on its hash.
    """
    version = _version(wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        members = archive.namelist()
        metadata = archive.read(
            next(each for each in members if re.fullmatch(r"[^/]+\.dist-info/METADATA", each))
        )
    files = [each for each in index["files"] if _version(each["filename"]) == version]
    shelf.add_archive(map(_path, files), "pypi", name, version, wheel.read_bytes())
    for file in files:
        if file["filename"].endswith(".whl"):
            shelf.add_page(f"{_path(file)}.metadata", "text/plain", metadata)
            file["core-metadata"] = {"sha256": hashlib.sha256(metadata).hexdigest()}


def _path(file):
    return unquote(urlsplit(file["url"]).path)
