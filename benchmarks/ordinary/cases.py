"""What benchmarks/popular.py installs, and the shell text that then uses it."""

import json
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.standin.registry import PRIVATE_HOST, PRIVATE_TOKEN
from tests.support import tools

from .imitations import ADDON, node_prefix
from .internet import GIT_HOST


class Case(NamedTuple):
    """`prepare` gets the world. A source that is not public makes the verdict `unchecked`.

    `afterwards` is for a package that the sandbox has to hinder: what its finding says to run.
    """

    command: str
    check: str
    prepare: Callable = lambda world: None
    manager: str = "npm"
    verdict: str = "clean"
    afterwards: str = ""


def node(code):
    return f"node -e {shlex.quote(code)}"


def requires(*names):
    return node(";".join(f"require('{name}')" for name in names))


def loads(file):
    """For an imitated addon, which has none of the functions that its package wants."""
    return requires(f"./node_modules/{file}.node")


def runs(expression):
    """For an imitated program."""
    return f'"$(node -p {shlex.quote(expression)})" | grep imitated'


def imports(*modules):
    return f".venv/bin/python -c 'import {', '.join(modules)}'"


def manifest(world, folder=".", **fields):
    fields = {"name": Path(folder).name or "app", "version": "1.0.0", **fields}
    world.write(Path(folder, "package.json"), json.dumps(fields))


def variables(**values):
    return lambda world: world.env.update(values)


ESBUILD = node("require('esbuild').transformSync('let a')")
SWC = node("require('@swc/core').transformSync('let a')")
BUILT = "test -e node_modules/{}/build/Release/*.node && "
HOOKED = "grep -q {} .git/hooks/pre-commit"
CYPRESS = "~/.cache/Cypress/*/Cypress/Cypress | grep imitated"
PUPPETEER = runs("require('puppeteer').executablePath()")
from_source = variables(npm_config_build_from_source="true")


def with_git_hooks(world):
    world.write("lefthook.yml", "pre-commit:\n  commands:\n    a:\n      run: 'true'\n")


NPM = {
    "esbuild": ESBUILD,
    "@swc/core": SWC,
    "core-js": requires("core-js"),
    "core-js-pure": requires("core-js-pure"),
    "es5-ext": requires("es5-ext"),
    "protobufjs@7": requires("protobufjs"),
    "@parcel/watcher": requires("@parcel/watcher"),
    "unrs-resolver": requires("unrs-resolver"),
    "bcrypt@6": node("require('bcrypt').hashSync('a', 4)"),
    "argon2@0.44": node("require('argon2').hash('a')"),
    "sharp@0.34": requires("sharp"),
    "msw@2": requires("msw"),
    "vue-demi vue@2.7": node("require('assert')(require('vue-demi').isVue2)"),
    "@sentry/cli@2": "node_modules/.bin/sentry-cli --version",
    "node-pty@1.0": node("require('node-pty').spawn('true')"),
    "better-sqlite3@12": loads("better-sqlite3/build/Release/better_sqlite3"),
    "bcrypt@5": loads("bcrypt/lib/binding/napi-v3/bcrypt_lib"),
    "ffmpeg-static@5": runs("require('ffmpeg-static')"),
    "@prisma/engines@6": "node_modules/@prisma/engines/schema-engine-* | grep imitated",
    "cypress@14.5.4": CYPRESS,
    "puppeteer@24": PUPPETEER,
    "@playwright/browser-chromium@1.55": "~/.cache/ms-playwright/chromium-*/*/chrome",
}
CASES = {name: Case(f"npm install {name}", check) for name, check in NPM.items()} | {
    "bufferutil": Case(
        "npm install bufferutil", BUILT.format("bufferutil") + requires("bufferutil"), from_source
    ),
    "electron": Case(
        "npm install electron@33",
        runs("require('electron')"),
        variables(electron_use_remote_checksums="1"),
    ),
    "lefthook": Case(
        "npm install lefthook@1",
        HOOKED.format("lefthook"),
        with_git_hooks,
        afterwards="node_modules/.bin/lefthook install",
    ),
    "husky": Case(
        "npm install",
        "git config core.hooksPath && test -e .husky/_/pre-commit",
        lambda world: manifest(world, devDependencies={"husky": "9"}, scripts={"prepare": "husky"}),
    ),
}


# The other managers for npm's registry. The last two would fetch a node-gyp that needs Node 22.
def plug_and_play(world):
    del world.env["YARN_NODE_LINKER"]


MIXED = "protobufjs@7 utf-8-validate ffmpeg-static@5"
USES_MIXED = " && ".join([requires("protobufjs", "utf-8-validate"), NPM["ffmpeg-static@5"]])
ADDING = {"pnpm10": "pnpm add", "pnpm12": "pnpm add", "yarn1": "yarn add"}
CASES |= {
    manager: Case(
        f"{add} {MIXED}", BUILT.format("utf-8-validate") + USES_MIXED, from_source, manager
    )
    for manager, add in ADDING.items()
}
CASES["bun"] = Case(f"bun add --trust {MIXED}", USES_MIXED, manager="bun")
CASES["yarn4"] = Case(
    f"yarn add {MIXED}", USES_MIXED.replace("node -", "yarn node -"), plug_and_play, "yarn4"
)


# PyPI
def venv(world):
    world.activate(world.venv())


SETUPTOOLS = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "{}"
version = "1.0.0"
dependencies = {}
"""


def editable(world):
    venv(world)
    world.write("pyproject.toml", SETUPTOOLS.format("app", ["docopt"]))
    world.write("src/app/__init__.py", "import docopt\n")


def versioned_by_git(world):
    editable(world)
    text = (world.project / "pyproject.toml").read_text()
    text = text.replace('"setuptools"]', '"setuptools", "setuptools-scm"]')
    text = text.replace('version = "1.0.0"', 'dynamic = ["version"]')
    world.write("pyproject.toml", f"{text}[tool.setuptools_scm]\n")
    world.write(".github/CODEOWNERS", "* @someone\n")
    world.run("git add .github src *.toml && git commit -qm first && git tag v1.2.3", check=True)


def uv_project(world):
    world.init("pypi")


SDISTS = {
    "markupsafe": "markupsafe._speedups",
    "psutil": "psutil",
    "wrapt": "wrapt._wrappers",
    "simplejson": "simplejson._speedups",
    "setproctitle": "setproctitle._setproctitle",
}
CASES |= {
    name: Case(f"pip install --no-binary {name} {name}", imports(module), venv)
    for name, module in SDISTS.items()
}
CASES |= {
    "bitarray": Case("uv pip install --no-binary bitarray bitarray", imports("bitarray"), venv),
    "tornado": Case(
        "uv add --no-binary-package tornado tornado", imports("tornado.speedups"), uv_project
    ),
    "editable": Case("pip install -e .", imports("app"), editable),
    "uv-editable": Case(
        "uv sync", imports("app") + " && ls .venv/lib/*/*/app-1.2.3.dist-info", versioned_by_git
    ),
}


# Crates
def crates(dependencies, code):
    def prepare(world):
        world.init("cargo")
        with open(world.project / "Cargo.toml", "a") as file:
            file.write(dependencies)
        world.write("src/main.rs", f'fn main() {{ {code}; std::fs::write("ran", "").unwrap() }}')

    return prepare


with_libc = crates('libc = "0.2"\nanyhow = "1"\n', "anyhow::Ok(unsafe { libc::getpid() }).unwrap()")
with_serde = crates(
    'serde = { version = "1", features = ["derive"] }\nthiserror = "1"\n',
    '#[derive(serde::Serialize, thiserror::Error, Debug)] #[error("a")] struct A; drop(A)',
)
with_assembly = crates('psm = "0.1"\n', "psm::stack_pointer()")
CASES |= {
    "libc+anyhow": Case("cargo run", "test -e ran", with_libc),
    "serde+thiserror": Case("cargo run", "test -e ran", with_serde),
    "psm": Case("cargo run", "test -e ran", with_assembly),
    "pulldown-cmark": Case(
        "cargo install --debug pulldown-cmark", "echo a | ~/.cargo/bin/pulldown-cmark"
    ),
}


# Toolchains under the home
def on_path(world, folder, *replaced):
    world.remove(*replaced)
    world.env["PATH"] = f"{folder}:{world.env['PATH']}"


def copy_node(world, prefix):
    shutil.copytree(tools.TOOLS / "managers/npm", prefix, symlinks=True)
    shutil.copy(node_prefix() / "bin/node", prefix / "bin")
    del world.env["PREFIX"]
    from_source(world)


def nvm(world):
    world.env["NVM_DIR"] = str(world.home / ".nvm")
    copy_node(world, prefix := world.home / ".nvm/versions/node/v20")
    on_path(world, prefix / "bin", "node", "npm", "npx")


def mise(world):
    world.use("mise")
    copy_node(world, world.home / ".local/share/mise/installs/node/20.0.0")
    world.env["MISE_OFFLINE"] = "1"
    world.write("mise.toml", '[tools]\nnode = "20.0.0"\n')
    world.run("mise trust && mise reshim", check=True)
    on_path(world, world.home / ".local/share/mise/shims", "node", "npm", "npx")


def pyenv(world):
    """A copy of this machine's pyenv, with one of its Pythons."""
    root = world.home / ".pyenv"
    found = subprocess.check_output([_program("pyenv"), "root"], text=True).strip()
    for part in ("bin", "libexec", "pyenv.d"):
        shutil.copytree(f"{found}/{part}", root / part, symlinks=True)
    skipped = shutil.ignore_patterns("site-packages", "test", "__pycache__", "*.a")
    python = max(Path(found).glob("versions/3.1*"))
    shutil.copytree(python, root / "versions/3", symlinks=True, ignore=skipped)
    world.write(".python-version", "3\n")
    on_path(world, f"{root}/shims:{root}/bin")
    world.run(f"{root}/versions/3/bin/python3 -m ensurepip && pyenv rehash", check=True)


def rustup(world):
    """Its proxies are in the home, and choose among this machine's toolchains."""
    program, folder = _program("rustup"), world.home / ".cargo/bin"
    folder.mkdir(parents=True)
    shutil.copy(program, folder)
    for name in ("cargo", "rustc"):
        (folder / name).symlink_to("rustup")
    found = subprocess.check_output([program, "show", "home"], text=True).strip()
    (world.home / ".rustup").mkdir()
    shutil.copy(f"{found}/settings.toml", world.home / ".rustup")
    (world.home / ".rustup/toolchains").symlink_to(f"{found}/toolchains")
    on_path(world, folder, "cargo", "rustc")
    with_libc(world)


def _program(name):
    if not (found := shutil.which(name)):
        raise tools.MissingTool(f"{name} is not installed")
    return found


CASES |= {
    "nvm": CASES["bufferutil"]._replace(prepare=nvm),
    "nvm-global": Case("npm install -g esbuild", "esbuild --version", nvm),
    "mise": CASES["bufferutil"]._replace(prepare=mise),
    "pyenv": Case(
        "python -m pip install --no-binary markupsafe markupsafe",
        "python -c 'import markupsafe._speedups'",
        pyenv,
    ),
    "rustup": Case("cargo run", "test -e ran", rustup),
}


# Workspaces, a private registry and git dependencies
def workspace(world):
    build = {"postinstall": "node -p \"require('core-js/package.json').version\" > built"}
    manifest(world, workspaces=["packages/*"], private=True)
    manifest(world, "packages/a", dependencies={"core-js": "3"}, scripts=build)
    manifest(world, "packages/b", dependencies={"core-js": "2"}, scripts=build)
    world.write("pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\npackages: [packages/*]\n")


def private_registry(world):
    login = f"registry=https://{PRIVATE_HOST}/\n//{PRIVATE_HOST}/:_authToken={PRIVATE_TOKEN}\n"
    world.write(world.home / ".npmrc", login)


def repository(world, files):
    for name, text in files.items():
        world.write(world.root / "repositories/lib" / name, text)
    folder = world.root / "repositories/lib"
    world.run("git init -q && git add . && git commit -qm first", cwd=folder, check=True)


def npm_from_git(world):
    """It is built by its `prepare`, with a real package, and then compiles an addon."""
    scripts = {"prepare": "esbuild index.ts --outfile=index.js"}
    fields = {"name": "lib", "version": "1.0.0", "devDependencies": {"esbuild": "0.25"}}
    files = {
        "package.json": json.dumps({**fields, "scripts": scripts}),
        "pnpm-workspace.yaml": "dangerouslyAllowAllBuilds: true\n",
        "index.ts": "const a: object = require('./build/Release/a.node')",
        "binding.gyp": json.dumps({"targets": [{"target_name": "a", "sources": ["a.c"]}]}),
        "a.c": ADDON.decode(),
    }
    repository(world, files)


def python_from_git(world):
    venv(world)
    repository(world, {"pyproject.toml": SETUPTOOLS.format("lib", ["docopt"]), "lib.py": ""})


def crate_from_git(world):
    described = '[package]\nname = "lib"\nversion = "1.0.0"\n[dependencies]\nlibc = "0.2"\n'
    repository(world, {"Cargo.toml": described, "build.rs": "fn main() {}", "src/lib.rs": ""})
    crates(f'lib = {{ git = "{LIB}" }}\n', "")(world)


LIB = f"https://{GIT_HOST}/lib.git"
BOTH_BUILT = "grep ^3 packages/a/built && grep ^2 packages/b/built"
for each in ("npm", "pnpm10", "yarn1"):
    program = each.rstrip("01")
    CASES[f"{program}-workspace"] = Case(f"{program} install", BOTH_BUILT, workspace, each)
for each in ("npm", "pnpm10"):
    CASES[f"{each.rstrip('01')}-git"] = Case(
        f"{ADDING.get(each, 'npm install')} git+{LIB}",
        requires("lib"),
        npm_from_git,
        each,
        "unchecked",
    )
CASES |= {
    "private": Case("npm install esbuild", ESBUILD, private_registry, verdict="unchecked"),
    "pip-git": Case(f"pip install git+{LIB}", imports("lib"), python_from_git, verdict="unchecked"),
    "uv-git": Case(
        f"uv pip install git+{LIB}", imports("lib"), python_from_git, verdict="unchecked"
    ),
    "cargo-git": Case("cargo run", "test -e ran", crate_from_git, verdict="unchecked"),
}
