"""Save a cargo project's crates from Debian's librust packages, and write their index."""

import gzip
import hashlib
import io
import json
import os
import re
import tarfile
import time
import tomllib
from collections import defaultdict

from .clients import run

KINDS = {"dependencies": "normal", "build-dependencies": "build", "dev-dependencies": "dev"}


def save(project, also, shelf, scratch):
    manifest = tomllib.loads((project / "Cargo.toml").read_text())
    wanted = [f"librust-{name.replace('_', '-')}+default-dev" for name in manifest["dependencies"]]
    # With an empty status file, apt lists what this machine has installed too.
    options = ["--simulate", "--no-install-recommends", f"-oDir::State::status={os.devnull}"]
    plan = run("apt-get", "install", *options, *wanted, cwd=scratch)
    run("apt-get", "download", *re.findall(r"^Inst (librust-\S+)", plan, re.MULTILINE), cwd=scratch)
    for package in scratch.glob("*.deb"):
        run("dpkg-deb", "--extract", package, "unpacked", cwd=scratch)
    lines = defaultdict(list)
    for folder in sorted(scratch.glob("unpacked/usr/share/cargo/registry/*")):
        archive = _pack(folder)
        entry = index_entry(folder, archive)
        name, version = entry["name"], entry["vers"]
        shelf.add_archive([f"/crates/{name}/{version}/download"], "cargo", name, version, archive)
        lines[name].append(f"{json.dumps(entry)}\n")
    for name, entries in lines.items():
        shelf.add_page(_index_path(name.lower()), "text/plain", "".join(entries).encode())


def index_entry(folder, archive):
    """Debian does not record when a crate was published, so `pubtime` is its manifest's date."""
    file = folder / "Cargo.toml"
    manifest = tomllib.loads(file.read_text())
    return {
        "name": manifest["package"]["name"],
        "vers": manifest["package"]["version"],
        "deps": list(_dependencies(manifest)),
        "cksum": hashlib.sha256(archive).hexdigest(),
        "features": manifest.get("features", {}),
        "links": manifest["package"].get("links"),
        "yanked": False,
        "pubtime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(file.stat().st_mtime)),
    }


def _dependencies(manifest):
    for target, tables in {None: manifest, **manifest.get("target", {})}.items():
        for table, kind in KINDS.items():
            for name, value in tables.get(table, {}).items():
                fields = {"version": value} if isinstance(value, str) else value
                yield {
                    "name": name,
                    "package": fields.get("package"),
                    "req": fields.get("version", "*"),
                    "features": fields.get("features", []),
                    "optional": fields.get("optional", False),
                    "default_features": fields.get("default-features", True),
                    "target": target,
                    "kind": kind,
                }


def _pack(folder):
    (folder / ".cargo-checksum.json").unlink()  # Debian's addition
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.add(folder, folder.name)
    return gzip.compress(buffer.getvalue(), mtime=0)


def _index_path(name):
    folders = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    return f"/{folders}/{name}"
