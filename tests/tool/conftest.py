import pytest

from hermes_sfw import SFWConfig, SFWManager


@pytest.fixture
def run(world, monkeypatch):
    """Run a command with the library, in the world as it is at that moment."""

    def run(command="npm install a", *arguments, config=None, **options):
        world.apply(monkeypatch)
        return SFWManager(SFWConfig(**config or {})).run_command(command, *arguments, **options)

    return run
