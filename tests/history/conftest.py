import json

import pytest

from hermes_sfw.firewall.ask import CONTROL
from tests.cli.front import cli


@pytest.fixture
def control(world):
    """The stand-in blocks the placeholder that an inquiry has it block."""
    world.sfw.add("npm", *CONTROL.package[:2], verdict="malicious")


@pytest.fixture
def ask(world, control):
    """Gives the exit code and the JSON of one command."""

    def answer(*words, **options):
        done = cli(world, *words, "--json", **options)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    return answer


@pytest.fixture
def by_hand(world):
    """Runs a command as the user did before the plugin."""
    return lambda text, **more: world.run(text, env=world.open_proxy().env, check=True, **more)


@pytest.fixture
def problems(ask):
    """The report's rows, in short."""

    def rows(**options):
        attention = ask("report", **options)[1]["attention"]
        return [(each["kind"], each["state"], *each["subjects"]) for each in attention]

    return rows
