import pytest

from hermes_sfw.cli import main


@pytest.fixture
def call(world, monkeypatch, capsys):
    """Runs the command line in this process, and gives its exit code and output."""

    def run(*words):
        world.apply(monkeypatch)
        code = main(words)
        return code, "".join(capsys.readouterr())

    return run
