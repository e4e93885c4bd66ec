"""Save a Node project's packages: npm downloads them, and they are copied out of its cache."""

import base64
import json
import re
import shutil
import time
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

import yaml

from tests.standin.saved import SHORT_INDEX

from .clients import CUTOFF, run

# What the registry keeps of each version in its short index.
SHORT_FIELDS = """
    name version deprecated dependencies acceptDependencies optionalDependencies devDependencies
    bundleDependencies peerDependencies peerDependenciesMeta bin directories dist engines
    _hasShrinkwrap hasInstallScript funding cpu os
""".split()
INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}


def save_npm(project, also, shelf, scratch):
    """Leaves package-lock.json in the project."""
    _install(project, shelf, scratch, "--omit-lockfile-registry-resolved=false")
    shutil.rmtree(project / "node_modules")


def save_npx(project, also, shelf, scratch):
    (scratch / "package.json").write_text("{}")
    _install(scratch, shelf, scratch, *also)


def save_pnpm(project, also, shelf, scratch):
    """Leaves pnpm-lock.yaml in the project. pnpm keeps no archives, so npm fetches its choice."""
    minutes = int(time.time() - datetime.fromisoformat(CUTOFF).timestamp()) // 60
    folders = [f"--config.{name}-dir={scratch / name}" for name in ("store", "cache")]
    age = f"--config.minimum-release-age={minutes}"
    run("pnpm", "install", "--lockfile-only", "--ignore-scripts", age, *folders, cwd=project)
    releases = yaml.safe_load((project / "pnpm-lock.yaml").read_text())["packages"]
    # Aliases allow two versions of one name, and npm skips what is optional and for another system.
    aliases = {f"alias-{number}": f"npm:{each}" for number, each in enumerate(releases)}
    (scratch / "package.json").write_text(json.dumps({"optionalDependencies": aliases}))
    _install(scratch, shelf, scratch, "--legacy-peer-deps")


def _install(folder, shelf, scratch, *arguments):
    cache = scratch / "npm-cache"
    options = ["--ignore-scripts", "--no-audit", f"--before={CUTOFF}", f"--cache={cache}"]
    run("npm", "install", *options, *arguments, cwd=folder)
    for path, body in _cached(cache / "_cacache"):
        if archive := re.fullmatch(r"/((?:@[^/]+/)?([^/]+))/-/\2-(.+)\.tgz", path):
            shelf.add_archive([path], "npm", archive[1], archive[3], body)
        else:
            full = full_index(json.loads(body))
            shelf.add_page(path, "application/json", json.dumps(full).encode())
            shelf.add_page(path, SHORT_INDEX, json.dumps(short_index(full)).encode())


def _cached(cache):
    """The path and body of each archive and full index in npm's cache."""
    files = {}
    for bucket in cache.glob("index-v5/*/*/*"):
        for line in bucket.read_text().strip().splitlines():
            entry = json.loads(line.partition("\t")[2])
            request = entry.get("metadata") or {}
            is_short = SHORT_INDEX in request.get("reqHeaders", {}).get("accept", "")
            if entry["integrity"] and "url" in request and not is_short:
                algorithm, _, encoded = entry["integrity"].split()[0].partition("-")
                digest = base64.b64decode(encoded).hex()
                file = cache / "content-v2" / algorithm / digest[:2] / digest[2:4] / digest[4:]
                files[unquote(urlsplit(request["url"]).path)] = file
    return ((path, file.read_bytes()) for path, file in files.items())


def full_index(index):
    """The index as it was at the cutoff. A mirror may have dropped `created` and `modified`."""
    known = {key: _as_npm_writes(text) for key, text in index["time"].items()}
    times = {each: known[each] for each in index["versions"] if known.get(each, CUTOFF) < CUTOFF}
    tags = {tag: each for tag, each in index["dist-tags"].items() if each in times}
    if "latest" not in tags:
        tags["latest"] = max(times, key=_rank)
    return index | {
        "dist-tags": tags,
        "versions": {each: index["versions"][each] for each in times},
        "time": {"created": min(times.values()), "modified": max(times.values()), **times},
    }


def short_index(full):
    """As at the registry, its only time is `modified`."""
    versions = {}
    for version, manifest in full["versions"].items():
        versions[version] = {key: manifest[key] for key in SHORT_FIELDS if key in manifest}
        if INSTALL_SCRIPTS.intersection(manifest.get("scripts") or ()):
            versions[version]["hasInstallScript"] = True
    return {
        "name": full["name"],
        "dist-tags": full["dist-tags"],
        "versions": versions,
        "modified": full["time"]["modified"],
    }


def _as_npm_writes(timestamp):
    moment = datetime.fromisoformat(timestamp).astimezone(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _rank(version):
    """Puts the highest stable version last."""
    return "-" not in version, [int(number) for number in re.findall(r"\d+", version)]
