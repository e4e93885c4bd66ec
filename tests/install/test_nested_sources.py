"""Sources that a local project or a dependency names, and what they may not be mistaken for."""

import json

import pytest

from hermes_sfw.policy.locks import Locks
from hermes_sfw.policy.sources import host_of
from hermes_sfw.profile import Profile
from hermes_sfw.runtime.environment import secrets
from tests.support.driver import reasons

PROJECT = '[project]\nname = "inner"\nversion = "1"\ndependencies = %s\n'
BACKEND = """import zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/inner-1-py3-none-any.whl", "w") as wheel:
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\\nName: inner\\nVersion: 1\\nRequires-Dist: %s\\n",
            "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"inner-1.dist-info/{name}", text)
    return "inner-1-py3-none-any.whl"
"""


def git_dependency(world):
    world.write("../gitdep/package.json", '{"name": "gitdep", "version": "1.0.0"}')
    world.run("git init -q && git add . && git commit -qm start", cwd="../gitdep", check=True)
    return f"git+file://{world.root}/gitdep"


def test_a_url_in_a_local_package_does_not_poison_the_cache(use, world):
    driver, url = use("npm"), world.sfw.url("npm", "standin-malicious")
    manifest = {"name": "local", "version": "1.0.0", "dependencies": {"standin-malicious": url}}
    world.write("local/package.json", json.dumps(manifest))
    assert driver.add("./local", unchecked="block").verdict == "refused"
    rehearsed = driver.add("./local --dry-run")
    assert (rehearsed.verdict, rehearsed.installed) == ("unchecked", [])
    assert driver.add("standin-malicious").verdict == "blocked"


@pytest.mark.parametrize("target", ["-e ./inner", "./inner", "-r inner/pyproject.toml"])
@pytest.mark.fast
def test_uv_reads_the_sources_of_a_project_in_another_folder(use, world, target):
    index = (
        '[[tool.uv.index]]\nname = "m"\nurl = "https://mirror.example/simple"\nexplicit = true\n'
    )
    source = '[tool.uv.sources]\nstandin-good = {index = "m"}\n'
    world.write("inner/pyproject.toml", PROJECT % '["standin-good"]' + index + source)
    assert "mirror.example" in use("uv").add(target, unchecked="block").error


@pytest.mark.parametrize("manager", ["pip", "uv"])
@pytest.mark.fast
def test_a_folder_in_a_requirements_file_is_read(use, world, manager):
    url = world.sfw.url("pypi", "standin-good")
    build = f'[build-system]\nrequires = ["standin-good @ {url}"]\n'
    world.write("inner/pyproject.toml", PROJECT % "[]" + build)
    world.write("requirements.txt", "-e ./inner\n")
    assert host_of(url) in use(manager).add("-r requirements.txt", unchecked="block").error


@pytest.mark.parametrize("command", ["pip wheel ./inner", "uv pip compile requirements.in"])
def test_a_url_that_only_a_build_names(use, world, command):
    url = world.sfw.url("pypi", "standin-good")
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    world.write("inner/pyproject.toml", build)
    world.write("inner/backend.py", BACKEND % f"standin-good @ {url}")
    world.write("requirements.in", "./inner\n")
    result = use(command.split()[0]).run(command)
    assert result.success and "files.example" in reasons(result, "unchecked")


def test_a_lock_spares_a_checked_install_beside_another_source(use, world):
    driver = use("npm")
    assert driver.add("standin-mended@1.0.0").verdict == "blocked"
    assert Locks(Profile.current(str(world.hermes_home))).names() == ["standin-mended"]
    assert driver.add(git_dependency(world)).success
    assert driver.add("standin-mended@2.0.0").installed == ["standin-mended"]
    assert driver.add(f"standin-mended@git+file://{world.root}/gitdep").verdict == "refused"


def test_a_git_dependency_can_be_removed(use, world):
    driver = use("npm")
    assert driver.add(git_dependency(world)).verdict == "unchecked"
    assert driver.run("npm uninstall gitdep", unchecked="block").verdict == "clean"
    assert world.find("gitdep", under=".") == []


def test_uv_says_that_it_builds_an_editable_project(use, world):
    world.write("inner/pyproject.toml", PROJECT % "[]")
    result = use("uv").add("-e ./inner", install_scripts=False)
    assert "editable" in reasons(result, "install_scripts")


@pytest.mark.fast
def test_secrets_are_known_by_their_values_and_git_loses_all_or_none():
    git = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "plain"}
    assert secrets(git, (), ()) == []
    hidden = git | {"GIT_CONFIG_VALUE_0": "Authorization: Basic abcdefgh"}
    hidden |= {"MINE": "ghp_" + "a" * 36, "SSHPASS": "x", "DB_PW": "x", "SIGNINGKEY": "x"}
    assert secrets(hidden | {"EDITOR": "vi"}, (), ()) == sorted(hidden)
