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
WITHOUT_PATHS = r"""{
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (text = texts.nextNode()) text.data = text.data.replace(/\/\S+\/home\//, "/home/user/");
}"""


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
        browser.evaluate(WITHOUT_PATHS)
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


@pytest.fixture
def night(world):
    """A log with a long past, malware on disk in one project, and stopped downloads in others."""
    chance, shop = random.Random(1), world.home / "shop"
    ages = sorted((chance.triangular(0, 700, 200) for _ in range(20_000)), reverse=True)
    projects = ["api", "docs", "ml"]
    lines = (
        json.dumps(record(age, chance.choice(projects), "clean", (f"p-{n % 900}", "installed")))
        for n, age in enumerate(ages)
    )
    world.write(state(world) / "audit.jsonl", "\n".join(lines) + "\n")
    world.write(shop / "package.json", json.dumps({"dependencies": {"standin-parent": "1"}}))
    for name, needs in (("standin-parent", {"standin-leaf": "1"}), ("standin-leaf", {})):
        manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
        world.write(shop / f"node_modules/{name}/package.json", json.dumps(manifest))
    steps = ["web_search", "web_extract blog.example", "read_file api/README.md"]
    leaf = [("standin-leaf", "installed"), ("standin-leaf", "blocked")]
    for entry in (
        record(900, "shop", "blocked", *leaf, directory=str(shop)),
        record(30, MARKUP, "blocked", (MARKUP, "blocked"), steps=[MARKUP]),
        record(2, "api", "blocked", ("standin-malicious", "blocked"), steps=steps, exit_code=1),
    ):
        log_of(world).append(entry)
    return shop


def test_it_says_what_is_true_now_and_keeps_the_search(world, hermes, night, open_tab):
    browser = open_tab(hermes)
    page = browser.wait_for("Malware is on disk in 1 project")
    assert page.index("Malware on diskstandin-leaf") < page.index(
        "Download stoppedstandin-malicious"
    )
    assert "npm uninstall standin-parent" in page and MARKUP not in page

    browser.type("Package", "standin-*")
    browser.press("Tab", 9)
    assert browser.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    browser.press("Enter", 13)
    browser.wait_for("Installedstandin-parent@1.0.0")
    keep(browser, "dashboard")
    browser.send("Page.reload")
    browser.wait_for("Installedstandin-parent@1.0.0")
    browser.type("Package", "p-*")
    browser.click("Search")
    browser.wait_for("Gonep-")
    browser.wait_for("Show all 2,")
    browser.evaluate("history.back()")
    browser.wait_for("Installedstandin-parent@1.0.0")

    browser.click("30 days")
    browser.wait_for(f"After: {MARKUP}")
    assert browser.evaluate("document.querySelectorAll('.sfw-tab img').length") == 0
    shutil.rmtree(night / "node_modules")
    browser.wait_for("Protection is on, with 2 things to look at")
    with open(log_of(world).path, "a") as log:
        log.write("junk\n")
    browser.type("Package", "absent")
    browser.click("Search")
    browser.wait_for("Lines of the log cannot be read")
    browser.type("Package", "x@<2")
    browser.click("Search")
    browser.wait_for("Ranges and tags are not understood")


def test_it_follows_the_selected_profile(world, hermes, open_tab):
    world.write(hermes.home / "profiles/work/config.yaml", "plugins:\n  enabled: []\n")
    browser = open_tab(hermes)
    browser.wait_for("All is well")
    browser.click("this dashboard (default)")
    browser.wait_for("work")
    browser.evaluate("[...document.querySelectorAll('[role=option]')].pop().click()")
    assert "not enabled in this profile" in browser.wait_for("You are not protected (profile work)")


# The least contrast of any text in the tab, with what lies behind it.
CONTRAST = """(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const linear = (v) => (v < 11 ? v / 3295 : ((v / 255 + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (node) => node
    ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor]
    : [getComputedStyle(document.documentElement).getPropertyValue("--background-base")];
  const texts = document.querySelectorAll(".sfw-tab :is(h2, p, span, strong, code, button)");
  return Math.min(...[...texts].map((node) => {
    const pair = [light(behind(node)), light([...behind(node), getComputedStyle(node).color])];
    return Math.max(...pair) / Math.min(...pair);
  }));
})()"""


@pytest.mark.parametrize("theme", ["default", "nous-blue"])
def test_at_phone_width_in_a_dark_and_a_light_theme(world, hermes, night, open_tab, theme):
    hermes.cli("config", "set", "dashboard.theme", theme)
    browser = open_tab(hermes)
    browser.wait_for("Malware is on disk")
    keep(browser, f"wide-{theme}")
    browser.resize(375, 1300)
    keep(browser, f"phone-{theme}")
    edges = "[...document.querySelectorAll('.sfw-tab *')].map(e => e.getBoundingClientRect().right)"
    assert max(browser.evaluate(edges)) <= 375 and browser.evaluate(CONTRAST) >= 4.5
