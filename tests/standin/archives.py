"""Turn a Package into the file that a registry serves; the same bytes every time."""

import gzip
import io
import json
import tarfile
import zipfile

from .catalogue import LONG_AGO, marker_name

JS_MARK = """const fs = require("fs");
fs.writeFileSync(%(marker)s, Object.entries(process.env).map(([k, v]) => `${k}=${v}\\0`).join(""));
"""
JS_SCRIPT = JS_MARK + "console.log(%(prints)s);\nprocess.exitCode = %(fails)d;\n"
JS_PROGRAM = f"""#!/usr/bin/env node
{JS_MARK}const args = process.argv.slice(2);
console.log(%(greeting)s + args.map((arg) => ` [${{arg}}]`).join(""));
if (args.includes("--stdin")) process.stdin.pipe(process.stdout);
if (args.includes("--fail")) process.exitCode = 3;
"""

PY_MARK = """import os, shutil, sys
with open(%(marker)s, "wb") as marker:
    marker.write(b"".join(key + b"=" + value + b"\\0" for key, value in os.environb.items()))
"""
PY_BACKEND = f"""{PY_MARK}
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    print(%(prints)s)
    if %(fails)d:
        sys.exit(1)
    return os.path.basename(shutil.copy(%(wheel)s, wheel_directory))
"""
PY_PROGRAM = f"""{PY_MARK}
def main():
    print(%(greeting)s + "".join(f" [{{arg}}]" for arg in sys.argv[1:]))
    if "--stdin" in sys.argv:
        shutil.copyfileobj(sys.stdin, sys.stdout)
    return 3 if "--fail" in sys.argv else 0
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'

RUST_MARK = """fn main() {
    let pairs: String = std::env::vars().map(|(k, v)| format!("{k}={v}\\0")).collect();
    std::fs::write(%(marker)s, pairs).unwrap();
"""
RUST_SCRIPT = f"""{RUST_MARK}    eprintln!("{{}}", include_str!("prints.txt"));
    std::process::exit(%(fails)d);
}}
"""
RUST_PROGRAM = f"""{RUST_MARK}    let args: Vec<String> = std::env::args().skip(1).collect();
    let shown: String = args.iter().map(|arg| format!(" [{{arg}}]")).collect();
    println!("{{}}{{shown}}", %(greeting)s);
    if args.iter().any(|arg| arg == "--stdin") {{
        std::io::copy(&mut std::io::stdin(), &mut std::io::stdout()).unwrap();
    }}
    std::process::exit(if args.iter().any(|arg| arg == "--fail") {{ 3 }} else {{ 0 }});
}}
"""


def build(package, markers):
    literals = {
        "marker": f"{markers}/{marker_name(package.name)}",
        "greeting": f"{package.name} ran with",
        "prints": package.prints,
        "wheel": package.wheel_name,
    }
    values = {key: json.dumps(text, ensure_ascii=False) for key, text in literals.items()}
    builder = {"npm": _npm, "pypi": _pypi, "cargo": _cargo}[package.ecosystem]
    return builder(package, {**values, "fails": package.fails})


def _with_range(need):
    name, _, version = need.partition("==")
    return name, version or "*"


def npm_manifest(package):
    manifest = {
        "name": package.name,
        "version": package.version,
        "dependencies": dict.fromkeys(package.needs, "*"),
        "optionalDependencies": dict(map(_with_range, package.optional)),
    }
    if package.script:
        manifest["scripts"] = {"postinstall": "node script.js"}
    if package.program:
        manifest["bin"] = {package.basename: "program.js"}
    if own := package.files.get("package.json"):
        manifest.pop("scripts", None)
        manifest |= json.loads(own)
    return manifest


def python_metadata(package):
    lines = ["Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {package.version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {name}" for name in package.needs), ""])


def _npm(package, values):
    files = {
        "package.json": json.dumps(npm_manifest(package)),
        "index.js": f"module.exports = {json.dumps(package.version)};\n",
    }
    if package.script:
        files["script.js"] = JS_SCRIPT % values
    if package.program:
        files["program.js"] = JS_PROGRAM % values
    return _tar("package", files | package.files)


def _pypi(package, values):
    stem = f"{package.module}-{package.version}"
    info = f"{stem}.dist-info"
    files = {
        f"{package.module}/__init__.py": f"__version__ = {package.version!r}\n",
        f"{info}/METADATA": python_metadata(package),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    if package.program:
        files[f"{package.module}/program.py"] = PY_PROGRAM % values
        entry = f"{package.name} = {package.module}.program:main"
        files[f"{info}/entry_points.txt"] = f"[console_scripts]\n{entry}\n"
    if package.padding:
        files[f"{package.module}/padding"] = bytes(package.padding)
    files |= package.files
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    wheel = _zip(files)
    if not package.script:
        return wheel
    source = {"PKG-INFO": python_metadata(package), "pyproject.toml": PYPROJECT}
    backend = package.files.get("before.py", "") + PY_BACKEND % values
    return _tar(stem, {**source, "backend.py": backend, package.wheel_name: wheel})


def _cargo(package, values):
    head = f'[package]\nname = "{package.name}"\nversion = "{package.version}"\nedition = "2021"\n'
    needs = "".join(f'{name} = "*"\n' for name in package.needs)
    files = {
        "Cargo.toml": f"{head}[dependencies]\n{needs}",
        "src/lib.rs": f'pub const VERSION: &str = "{package.version}";\n',
    }
    if package.script:
        files |= {"build.rs": RUST_SCRIPT % values, "prints.txt": package.prints}
    if package.program:
        files["src/main.rs"] = RUST_PROGRAM % values
    return _tar(f"{package.name}-{package.version}", files | package.files)


def _tar(top, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size, member.mode, member.mtime = len(data), 0o755, LONG_AGO
            archive.addfile(member, io.BytesIO(data))
    return gzip.compress(buffer.getvalue(), mtime=0)


def _zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
