"""The tab, in headless Chromium, in Hermes's real dashboard. SCREENSHOTS names a folder to fill."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from hermes_sfw.history.log import TIME_FORMAT
from tests.cli.front import log_of, state
from tests.support import tools
from tests.support.browser import Browser

pytestmark = pytest.mark.skipif(tools.IS_FORK, reason="the fork ships no built dashboard")

MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture
def open_tab(world):
    """Start the dashboard of this Hermes, and go to our tab by its link."""
    with ExitStack() as cleanup:

        def open_tab(hermes):
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            argv = [hermes.venv / "bin/hermes", "dashboard", "--no-open", "--port", str(port)]
            server = subprocess.Popen(
                argv, cwd=world.project, env=world.env, start_new_session=True
            )
            cleanup.callback(server.wait)
            cleanup.callback(os.killpg, server.pid, signal.SIGKILL)
            world.run(f"until curl -so /dev/null http://127.0.0.1:{port}; do sleep .2; done")
            browser = cleanup.enter_context(closing(Browser(world.root / "browser")))
            browser.send("Page.navigate", url=f"http://127.0.0.1:{port}/")
            browser.wait_for("Firewall")
            browser.click("Firewall")
            return browser

        yield open_tab


def keep(browser, name):
    if folder := os.environ.get("SCREENSHOTS"):
        time.sleep(1)
        browser.screenshot(Path(folder, f"{name}.png"))


def record(hours_ago, project, verdict, *packages, **more):
    when = time.strftime(TIME_FORMAT, time.gmtime(time.time() - hours_ago * 3600))
    listed = [{"name": name, "version": "1.0.0", "status": status} for name, status in packages]
    entry = {"time": when, "event": "run", "directory": f"/home/user/{project}", "verdict": verdict}
    return {
        **entry,
        "command": "npm ci",
        "exit_code": 0,
        "packages": listed,
        "sandbox": ["files"],
        **more,
    }


@pytest.mark.parametrize("way", ["folder", "link", "pip"])
def test_it_is_there_for_each_way_of_installing_and_says_that_all_is_well(
    world, bare_hermes, open_tab, way
):
    hermes, source = bare_hermes, tools.REPO / "src/hermes_sfw"
    (hermes.home / "plugins").mkdir(exist_ok=True)
    if way == "folder":
        shutil.copytree(source, hermes.home / "plugins/hermes-sfw")
    elif way == "link":
        (hermes.home / "plugins/hermes-sfw").symlink_to(source)
    else:
        offline = ["--no-index", "--find-links", tools.WHEELHOUSE]
        world.run([hermes.python, "-m", "pip", "install", *offline, tools.REPO], check=True)
    hermes.enable("hermes-sfw")
    hermes.cli("sfw", "status")

    browser = open_tab(hermes)
    assert "Nothing was installed." in browser.wait_for("All is well")
    keep(browser, "empty")
    assert not state(world).exists()


def test_with_100_000_records(world, hermes, open_tab):
    chance = random.Random(1)
    ages = sorted((chance.triangular(0, 700, 200) for _ in range(99_996)), reverse=True)
    lines = (
        json.dumps(
            record(
                age,
                chance.choice(["shop", "api", "docs", "ml"]),
                "clean",
                (f"package-{number % 900}", "installed"),
            )
        )
        for number, age in enumerate(ages)
    )
    world.write(state(world) / "audit.jsonl", "\n".join(lines) + "\n")
    mirror = [{"kind": "unchecked", "reason": "sfw does not check mirror.example (contacted)"}]
    steps = ["web_search", "web_extract blog.example", "read_file shop/README.md"]
    for entry in (
        record(30, MARKUP, "blocked", (MARKUP, "blocked"), steps=[MARKUP]),
        record(5, "ml", "unchecked", findings=mirror),
        record(3, "api", "flagged", ("standin-suspect", "flagged")),
        record(2, "shop", "blocked", ("standin-malicious", "blocked"), steps=steps, exit_code=1),
    ):
        log_of(world).append(entry)

    browser = open_tab(hermes)
    page = browser.wait_for("standin-malicious@1.0.0")
    assert "web_extract blog.example" in page and MARKUP not in page
    browser.type("Package", "standin-*")
    browser.click("Search")
    browser.wait_for("standin-suspect1.0.0flagged/home/user/api")
    keep(browser, "dashboard")

    browser.click("30 days")
    browser.wait_for(f"After: {MARKUP}")
    cells = (
        "[...document.querySelector('.sfw-tab tbody').rows].map(row => row.cells[2].textContent)"
    )
    assert sum(int(runs.replace(",", "")) for runs in browser.evaluate(cells)) == 100_000
    assert browser.evaluate("document.querySelectorAll('.sfw-tab img').length") == 0
    keep(browser, "month")
    browser.type("Package", "x@<2")
    browser.click("Search")
    browser.wait_for("Ranges and tags are not understood")
