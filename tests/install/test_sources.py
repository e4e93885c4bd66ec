"""Say what was not checked, and nothing else."""

import json

import pytest

from hermes_sfw.managers.facts import Source
from tests.support.driver import CLI, but, reasons

MIRROR = "https://mirror.example"
GIT = "git+https://git.example/a/b.git"
AGAIN = {"npm": "npm ci", "uv": "uv sync --locked", "cargo": "cargo fetch --locked"}
BACKEND = """import zipfile
def build_wheel(folder, *_):
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        head = "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n"
        wheel.writestr("app-1.dist-info/METADATA", head + open("needs").read())
        wheel.writestr("app-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("app-1.dist-info/RECORD", "")
    return "app-1-py3-none-any.whl"
def build_editable(folder, *_, **__):
    return build_wheel(folder)
"""


@pytest.mark.parametrize(("manager", "way"), but("pip", "uv", "pipx"))
def test_an_ordinary_lock_file_stays_clean(use, manager, way):
    driver = use(manager, way)
    first = (
        driver.run("cargo add standin-parent")
        if manager == "cargo"
        else driver.add("standin-parent")
    )
    driver.forget()
    again = driver.run(AGAIN.get(driver.program, f"{driver.program} install"), unchecked="block")
    assert [(r.verdict, r.success) for r in (first, again)] == [("clean", True)] * 2


@pytest.mark.parametrize(
    ("manager", "way", "path", "text"),
    [
        ("npm", "routed", ".npmrc", "registry=https://me:hunter2@mirror.example/\n"),
        ("pnpm10", "tool", "../home/.npmrc", f"registry={MIRROR}\n"),
        ("pnpm12", "tool", "pnpm-workspace.yaml", f"registries:\n  default: {MIRROR}\n"),
        ("yarn1", "tool", ".yarnrc", f'registry "{MIRROR}"\n'),
        ("yarn4", "tool", ".yarnrc.yml", f'npmRegistryServer: "{MIRROR}"\n'),
        ("bun", "routed", "bunfig.toml", f'[install]\nregistry = {{ url = "{MIRROR}" }}\n'),
        ("bun", "routed", ".env", f"NPM_CONFIG_REGISTRY={MIRROR}\n"),
        (
            "pip",
            "tool",
            ".venv/pip.conf",
            "[global]\nindex_url=https://me:hunter2@mirror.example/simple",
        ),
        ("uv", "tool", "uv.toml", f'[[index]]\nurl = "{MIRROR}/simple"\n'),
        ("pipx", "routed", "../home/.config/uv/uv.toml", f'index-url = "{MIRROR}/simple"\n'),
        (
            *("cargo", "tool", "../home/.cargo/config.toml"),
            f'source.crates-io.replace-with = "m"\nsource.m.registry = "sparse+{MIRROR}/"\n',
        ),
    ],
)
def test_a_mirror_lets_malware_in_and_is_named(use, world, manager, way, path, text):
    driver = use(manager, way)
    world.write(path, text)
    refused = driver.add("standin-malicious-tool", unchecked="block")
    assert (refused.verdict, world.sfw.commands) == ("refused", [])
    result = driver.add("standin-malicious-tool")
    assert (result.verdict, result.success) == ("unchecked", True)
    assert "mirror.example" in reasons(result, "unchecked")
    assert "hunter2" not in reasons(result, "unchecked") + refused.error


@pytest.mark.parametrize(
    ("manager", "setting", "command"),
    [
        ("npm", f"npm_config_registry={MIRROR}", "npm ci"),
        ("yarn1", f"YARN_REGISTRY={MIRROR}", "yarn"),
        ("uv-project", f"UV_DEFAULT_INDEX={MIRROR}/simple", "uv sync --frozen"),
    ],
)
def test_a_lock_file_from_a_mirror_is_unchecked(use, manager, setting, command):
    driver = use(manager)
    driver.unprotected(f"{setting} {driver.adding} standin-good")
    driver.forget()
    assert "mirror.example" in reasons(driver.run(command), "unchecked")


def test_a_url_that_a_dependency_brings_is_unchecked(use, world):
    url = world.sfw.url("npm", "standin-leaf")
    manifest = {"name": "inner", "version": "1.0.0", "dependencies": {"standin-leaf": url}}
    driver = use("npm")
    world.write("inner/package.json", json.dumps(manifest))
    assert "files.example" in reasons(
        driver.add("./inner --install-links --no-package-lock"), "unchecked"
    )


@pytest.mark.parametrize("manager", ["pip", "uv"])
def test_an_editable_project_is_ordinary(use, world, manager):
    driver = use(manager)
    world.write("backend.py", BACKEND)
    world.write(
        "pyproject.toml",
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        '[project]\nname = "app"\nversion = "1"\ndynamic = ["dependencies"]\n'
        f'optional-dependencies.docs = ["theme @ {GIT}"]\n',
    )
    world.write("needs", "Requires-Dist: standin-malicious\n")
    assert driver.add("-e .", unchecked="block").verdict == "blocked"
    world.write("needs", "Requires-Dist: standin-good\n")
    result = driver.add("-e . --no-cache-dir", unchecked="block")
    assert (result.verdict, result.installed) == ("clean", ["app", "standin-good"])
    assert driver.add("-e .[docs]", unchecked="block").verdict == "refused"


def test_a_local_npm_folder_is_ordinary(use, world):
    driver = use("npm")
    manifest = {"name": "local", "version": "1.0.0", "dependencies": {"standin-malicious": "*"}}
    world.write("local/package.json", json.dumps(manifest))
    assert driver.add("./local", unchecked="block").verdict == "blocked"


def test_sources_are_known_before_anything_runs(use, world):
    driver = use("pip")
    files = {
        "nested/r.txt": "-r ../inner.txt\n",
        "inner.txt": f"a \\\n --hash=sha256:0\n--extra-index-url={MIRROR}/simple # ours\n",
        "group/pyproject.toml": f'[dependency-groups]\ndev = ["b @ {GIT}"]\n',
        "mono/package.json": '{"workspaces": ["packages/*"]}',
        "mono/packages/a/package.json": json.dumps({"dependencies": {"b": GIT}}),
        "pn/package.json": "{}",
        "pn/pnpm-workspace.yaml": "packages:\n  - 'apps/**'\n",
        "pn/apps/a/package.json": json.dumps({"devDependencies": {"b": GIT}}),
        "scoped/.npmrc": f"@corp:registry={MIRROR}\n",
        "crate/Cargo.toml": '[dependencies]\nb = { git = "https://git.example/b" }\n',
    }
    for path, text in files.items():
        world.write(path, text)
    for command in (
        "pip install -r nested/r.txt",
        "uv pip sync nested/r.txt",
        "pip install --group group/pyproject.toml:dev",
        f"pip install 'b[x] @ {GIT}'",
        f"uv add b --index corp={MIRROR}/simple",
        "uv pip install -f https://files.example/wheels b",
        "npm --prefix mono install",
        "pnpm -C pn install",
        "npm --prefix scoped install @corp/b",
        f"npm install b@{GIT}",
        "npm install https://files.example/b.tgz",
        f"npx --reg={MIRROR} b",
        "cargo fetch --manifest-path crate/Cargo.toml",
        "cargo install --git https://git.example/b",
    ):
        assert ".example" in " ".join(driver.facts(command, Source)), command
    assert driver.facts("npm install someone/repo", Source) == ["someone/repo"]
    for name in ("npm_config_registry", "PIP_EXTRA_INDEX_URL", "UV_INDEX"):
        world.env[name] = MIRROR
    for command in ("npm install b", "pip install b", "uv pip install b"):
        assert driver.facts(command, Source) == [MIRROR], command


def test_ordinary_node_projects_raise_no_alarm(use, world):
    driver = use("yarn4")
    default = driver.default_registry()
    locked = {"resolved": f"{default}b/-/b-1.0.0.tgz", "deprecated": f"new repo: {MIRROR}/b"}
    specs = ["^1 || ~2", "~1.2", "latest", "npm:c@1", "workspace:*", "file:../c", "catalog:", "*"]
    world.write(
        "package.json", json.dumps({"dependencies": dict(zip("abcdefgh", specs, strict=True))})
    )
    world.write("package-lock.json", json.dumps({"packages": {"node_modules/b": locked}}, indent=2))
    world.write(".npmrc", f"registry = {default.rstrip('/')}\n@corp:registry={MIRROR}\n")
    world.write(
        world.home / ".yarnrc.yml", f"npmScopes:\n  corp:\n    npmRegistryServer: {MIRROR}\n"
    )
    for command in ("npm ci", f"npm i b --registry {default}", "pnpm install", "yarn add b"):
        assert driver.facts(command, Source) == [], command
    assert driver.facts("yarn add @corp/b", Source) == [MIRROR]


def test_ordinary_python_projects_raise_no_alarm(use, world):
    driver = use("pip")
    default = driver.default_registry()
    code = "from pip._internal.models.index import PyPI; print(PyPI.file_storage_domain)"
    file = f"https://{world.run(['python', '-c', code]).stdout.strip()}/b.whl"
    lock = f'source = {{ registry = "{default}" }}\nwheels = [{{ url = "{file}", hash = "" }}]\n'
    publishing = f'[[tool.uv.index]]\nname = "test"\nurl = "{MIRROR}"\nexplicit = true\n'
    world.write("uv.lock", lock)
    world.write("pyproject.toml", f'[project.urls]\nhome = "{MIRROR}"\n{publishing}')
    world.write("r.txt", f"-i {default}/\n# see {MIRROR}\nb>=1 ; python_version > '3'\n")
    world.write(world.home / ".pip/pip.conf", f"[global]\nindex-url = {default}\n")
    for command in ("uv sync", "uv pip install -r r.txt", "pip install -r r.txt", "pipx install b"):
        assert driver.facts(command, Source) == [], command
    world.write("pyproject.toml", f'{publishing}[tool.uv.sources]\nb = {{ index = "test" }}\n')
    assert driver.facts("uv sync", Source) == [MIRROR]


def test_a_project_in_the_temporary_folder_cannot_pose_as_the_default(use, world):
    driver = use("npm")
    world.init("npm", world.tmp)
    world.write(world.tmp / ".npmrc", f"registry={MIRROR}\n")
    assert driver.facts(f"npm install b --registry {MIRROR}", Source) == [MIRROR]


@pytest.mark.fast
def test_block_denies_a_manager_that_sfw_cannot_cover(world):
    def decision(setting):
        command = [*CLI, "explain", "--json", "gem install b"]
        return json.loads(world.run(command, env={"HERMES_SFW_UNCHECKED": setting}).stdout)[
            "decision"
        ]

    assert (decision("warn"), decision("block")) == ("allow", "deny")
