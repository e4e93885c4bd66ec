"""A runner works, and stays protected, when the index forbids it to keep any page."""

import pytest

from tests.hermes.host import verdict

RUNNERS = [
    ("uv", "uvx NAME"),
    ("uv", "uvx NAME@latest"),
    ("uv", "uv tool run --refresh NAME"),
    ("uv", "uv run --with NAME NAME"),
    ("uv", "uv run --with-requirements NAME.txt NAME"),
    ("npm", "npx -y NAME"),
    ("npm12", "npm exec -y -- NAME@1"),
    ("pnpm12", "pnpm dlx NAME"),
]
GOOD, BAD = "standin-tool", "standin-malicious-tool"


@pytest.fixture(autouse=True)
def requirements(world):
    for name in (GOOD, BAD):
        world.write(f"{name}.txt", name)


@pytest.mark.parametrize("tool, runner", RUNNERS)
def test_the_program_runs_once_and_malware_is_blocked(world, host, tool, runner):
    world.use(tool)
    world.sfw.configure(index_caching="no-store")
    world.env["MY_TOKEN"] = "made-up"
    plugin = host()

    result = plugin.terminal(f"{runner.replace('NAME', GOOD)} --stdin --fail", input="typed\n")
    assert (verdict(result), result["exit_code"]) == ("clean", 3), result
    assert result["output"] == f"{GOOD} ran with [--stdin] [--fail]\ntyped\n"
    assert world.sfw.environment_of(GOOD)["MY_TOKEN"] == "made-up"

    assert verdict(plugin.terminal(runner.replace("NAME", BAD))) == "blocked"
    assert (world.sfw.ran(BAD), world.raw_hosts) == (False, [])


@pytest.mark.parametrize("tool, runner", RUNNERS)
def test_with_an_ordinary_index_the_program_runs_outside(world, host, tool, runner):
    world.use(tool)
    result = host().terminal(runner.replace("NAME", GOOD))

    assert (verdict(result), result["exit_code"], len(world.sfw.commands)) == ("clean", 0, 1)
    assert world.sfw.environment_of(GOOD)["HTTPS_PROXY"] == world.env["HTTPS_PROXY"]


def test_npx_needs_no_rehearsal_when_its_cache_holds_the_page(world, host):
    assert verdict(host().terminal(f"npx -y {GOOD}")) == "clean"

    logs = [path.read_text() for path in world.hermes_home.rglob("_logs/*")]
    assert sum('argv "exec"' in log for log in logs) == 2  # the fetch and the run


def test_npx_needs_no_sfw_for_an_exact_version_that_it_has(world, host):
    plugin, command = host(), f"npx -y {GOOD}@1.0.0"
    assert verdict(plugin.terminal(command)) == "clean"
    again = plugin.terminal(command)
    assert (verdict(again), again["exit_code"], len(world.sfw.commands)) == (None, 0, 1), again
    assert verdict(plugin.terminal(f"npx -y {GOOD}@1")) == "clean"
