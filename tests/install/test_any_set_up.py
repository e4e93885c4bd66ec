"""Whenever a package arrives that the stand-in never checked, the verdict is not `clean`.

Each seed picks a manager, a place and a spelling for a mirror or a proxy, and a cache state. Some
spellings work and some are ignored: the stand-in's own record decides, not our reading of them.
`SET_UPS=300 pytest` tries more seeds.
"""

import os
import random
import shutil

import pytest

from tests.support.driver import EACH

NPM_FILES = [".npmrc", "../home/.npmrc", "../npm-global/etc/npmrc"]
PNPM_FILES = [*NPM_FILES, "../home/.config/pnpm/auth.ini", "../home/.config/pnpm/rc"]
PIP_FILES = [".venv/pip.conf", "../home/.pip/pip.conf", "../etc/pip/pip.conf"]
UV_FILES = ["uv.toml", "../home/.config/uv/uv.toml", "../etc/uv/uv.toml"]
INI = [
    "registry={mirror}",
    '"registry" = "{mirror}"',
    "registry={escaped}",
    "https-proxy={proxy}",
    "https-proxy={escaped_proxy}",
    "${{KEY}}={mirror}",
]
UV = [
    'index-url = "{mirror}simple"',
    'index = [{{ url = "{mirror}simple", default = true }}]',
    'https-proxy = "{proxy}"',
    'no-proxy = ["*"]',
]
# By manager: the places, and the spellings.
SET_UPS = {
    "npm": (NPM_FILES, INI),
    "pnpm10": (PNPM_FILES, INI),
    "pnpm12": (PNPM_FILES, INI),
    "yarn1": (NPM_FILES, INI),
    "bun": (NPM_FILES[:2], INI),
    "yarn4": (
        [".yarnrc.yml", "../home/.yarnrc.yml"],
        [
            "npmRegistryServer: {mirror}",
            "? npmRegistryServer\n: {mirror}",
            '"npm\\u0052egistryServer": "{mirror}"',
            'networkSettings:\n  "*":\n    ? httpsProxy\n    : {proxy}',
        ],
    ),
    "pip": (
        PIP_FILES,
        [
            "[global]\nindex-url = {mirror}simple",
            "[DEFAULT]\nindex-url = {mirror}simple\n[global]",
            "[install]\n--index_url:\n  {mirror}simple",
            "[DEFAULT]\nproxy = {proxy}\n[install]",
        ],
    ),
    "uv": (UV_FILES, UV),
    "uv-project": (UV_FILES, UV),
    "cargo": (
        [".cargo/config.toml", "../home/.cargo/config"],
        [
            'source.crates-io.replace-with = "m"\nregistries.m.index = "sparse+{mirror}"',
            'http.proxy = "{proxy}"',
        ],
    ),
}
ENCODINGS = ["utf-8", "utf-8", "utf-8", "utf-8-sig", "utf-16"]
CACHES = ["cold", "the user's", "the user's, not isolated", "from the set-up", "ours"]


def passed_the_stand_in(world, package):
    return any(
        request["path"].endswith(package.path)
        and request["status"] == 200
        and not request["host"].endswith(".example")
        for request in world.sfw.requests
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("SET_UPS", 30))))
def test_clean_means_checked(use, world, seed):
    pick = random.Random(seed).choice
    manager = list(SET_UPS)[seed % len(SET_UPS)]
    driver, side_door = use(manager, dict(EACH)[manager]), world.open_proxy()
    name, cache = pick(["standin-tool", "standin-malicious-tool"]), pick(CACHES)
    package = world.sfw.package(driver.ecosystem, name)
    wanted = name + " --force" * (manager == "cargo")
    places, spellings = SET_UPS[manager]
    text = pick(["", *spellings]).format(
        mirror="https://mirror.example/",
        escaped='"https:\\/\\/mirror.example\\/"',
        proxy=side_door.url,
        escaped_proxy=f'"{side_door.url}"'.replace("/", "\\/"),
    )
    world.env["KEY"] = "registry"

    if cache.startswith("the user's"):
        driver.unprotected(f"{driver.adding} {wanted}")
    elif cache == "ours":
        driver.add(wanted)
    world.write(pick(places), "").write_text(text + "\n", pick(ENCODINGS))
    if cache == "from the set-up":
        world.run(f"{driver.adding} {wanted}", env=side_door.env)
    kept = driver.caches.rename(world.root / "kept") if driver.caches.exists() else None
    driver.forget()
    shutil.rmtree(world.home / ".cargo/bin", ignore_errors=True)
    if kept:
        kept.rename(driver.caches)

    result = driver.add(wanted, isolated_cache="not isolated" not in cache)
    arrived = world.find(name, ".") or (world.home / ".cargo/bin" / name).exists()
    print(manager, cache, repr(text), result.verdict, bool(arrived))
    if arrived and not passed_the_stand_in(world, package):
        assert result.verdict != "clean"
    elif not text:  # and with nothing in the way, there is no false alarm
        assert result.verdict == ("blocked" if package.verdict == "malicious" else "clean")
