"""Imitations of the hosts from which popular packages download.

The addresses are those that the real packages ask for, and the redirects are of the real hosts'
kind. Node's headers are this machine's. Every other file is a small stand-in for the real one.
"""

import gzip
import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from tests.standin.server import Response

PROGRAM = b"#!/bin/sh\necho imitated\n"
PACKED = gzip.compress(PROGRAM, mtime=0)
ADDON = b"#include <node_api.h>\nNAPI_MODULE_INIT() { return exports; }\n"
ASSETS = "release-assets.githubusercontent.com"
CHROME = "storage.googleapis.com/chrome-for-testing-public"


def answer(address):
    """The response for a host and path, or None."""
    for pattern, make in ROUTES.items():
        if found := re.fullmatch(pattern, address):
            made = make(*found.groups())
            return made if isinstance(made, Response) else Response(200, made)
    return None


def node_prefix():
    """The folder that holds Node's `bin` and `include`."""
    return Path(shutil.which("node")).resolve().parents[1]


def _moved(address):
    return Response(302, headers={"Location": f"https://{address}"})


def _sum(name, content):
    return f"{hashlib.sha256(content).hexdigest()} {name}\n".encode()


def _zip(*names, version=""):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, PROGRAM)
        if version:
            archive.writestr(zipfile.ZipInfo("version"), version)
    return data.getvalue()


def _tar(path, name):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1, dereference=True) as archive:
        archive.add(path, name, filter=lambda each: None if "/archs" in each.name else each)
    return data.getvalue()


@cache
def _headers(version):
    return _tar(node_prefix() / "include/node", f"node-{version}/include/node")


@cache
def _addon(name):
    with tempfile.TemporaryDirectory() as folder:
        cc = ["cc", "-shared", "-fPIC", f"-I{node_prefix()}/include/node", "-xc", "-"]
        subprocess.run(cc, input=ADDON, cwd=folder, check=True)
        return _tar(f"{folder}/a.out", name)


def _electron(version):
    return _zip("electron", version=version)


def _electron_sums(version):
    names = (f"*electron-v{version}-linux-{kind}.zip" for kind in ("x64", "arm64"))
    return b"".join(_sum(name, _electron(version)) for name in names)


def _cypress():
    data = io.BytesIO(_zip("Cypress/Cypress"))
    with zipfile.ZipFile(data, "a") as archive:
        archive.writestr("Cypress/resources/app/package.json", '{"version": "14.5.4"}')
    return data.getvalue()


def _chromedriver(version):
    url = f"https://{CHROME}/{version}/linux64/chromedriver-linux64.zip"
    return json.dumps(
        {"downloads": {"chromedriver": [{"platform": "linux64", "url": url}]}}
    ).encode()


ROUTES = {
    r"nodejs.org/download/release/(v[\d.]+)/.*-headers.tar.gz": _headers,
    r"nodejs.org/download/release/(v[\d.]+)/SHASUMS256.txt": lambda version: _sum(
        f"node-{version}-headers.tar.gz", _headers(version)
    ),
    r"github.com/[^/]+/([^/]+)/releases/download/(.*)": lambda repository, file: _moved(
        f"{ASSETS}/{repository}/{file}?signed=1"
    ),
    rf"{ASSETS}/better-sqlite3/.*": lambda: _addon("build/Release/better_sqlite3.node"),
    rf"{ASSETS}/node.bcrypt.js/.*": lambda: _addon("napi-v3/bcrypt_lib.node"),
    rf"{ASSETS}/ffmpeg-static/.*\.gz": lambda: PACKED,
    rf"{ASSETS}/ffmpeg-static/.*": lambda: b"imitated",
    rf"{ASSETS}/electron/v(.*)/.*\.zip": _electron,
    rf"{ASSETS}/electron/v(.*)/SHASUMS256.txt": _electron_sums,
    r"binaries.prisma.sh/.*\.gz": lambda: PACKED,
    r"binaries.prisma.sh/.*\.gz.sha256": lambda: _sum("engine.gz", PACKED),
    r"binaries.prisma.sh/.*\.sha256": lambda: _sum("engine", PROGRAM),
    r"download.cypress.io/(.*)": lambda path: _moved(f"cdn.cypress.io/{path}/cypress.zip"),
    r"cdn.cypress.io/.*": _cypress,
    rf"{CHROME}/.*/(.*)-linux64.zip": lambda name: _zip(f"{name}-linux64/{name}"),
    r"googlechromelabs.github.io/chrome-for-testing/([\d.]+).json": _chromedriver,
    r"cdn.playwright.dev/(.*)": lambda path: _moved(
        f"playwright.download.prss.microsoft.com/{path}"
    ),
    r"playwright.download.prss.microsoft.com/.*": lambda: _zip(
        "chrome-linux/chrome", "chrome-linux/headless_shell", "ffmpeg-linux"
    ),
}
