import pytest

from tests.protections.driver import Driver


@pytest.fixture(params=["tool", "routed"])
def way(request):
    return request.param


@pytest.fixture
def use(world, monkeypatch):
    """`use("pnpm12")` starts a project for that manager and returns its driver."""
    return lambda manager, way="tool": Driver(world, monkeypatch, manager, way)
