import pytest

from tests.hermes.host import Host


@pytest.fixture
def host(world, monkeypatch):
    """`host(**settings)` starts the plugin in the world as it is at that moment."""
    return lambda **settings: Host(world, monkeypatch, **settings)
