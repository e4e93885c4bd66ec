"""The stand-in serves a folder of saved packages as a registry would."""

import gzip
from dataclasses import replace

import pytest

from tests.standin.saved import SHORT_INDEX, SavedRegistry, Shelf
from tests.standin.server import Request
from tests.standin.settings import Settings

ARCHIVE = "/leaf/-/leaf-1.0.0.tgz"


@pytest.fixture
def settings(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.add_page("/leaf", "application/json", b"full")
    shelf.add_page("/leaf", SHORT_INDEX, b"short")
    shelf.add_archive([ARCHIVE], "npm", "leaf", "1.0.0", b"archive")
    shelf.save()
    return Settings("", [], saved=str(tmp_path))


def get(path, headers=()):
    return Request("GET", "https://public.invalid", path, dict(headers), b"")


@pytest.mark.parametrize(
    ("path", "headers", "status", "body"),
    [
        ("/leaf", {}, 200, b"full"),
        ("/leaf", {"accept": "application/json"}, 200, b"full"),
        ("/leaf", {"accept": f"{SHORT_INDEX}; q=1.0, application/json; q=0.8, */*"}, 200, b"short"),
        (ARCHIVE, {}, 200, b"archive"),
        (ARCHIVE, {"range": "bytes=0-0"}, 206, b"a"),
        ("/leaf/-/leaf-2.0.0.tgz", {}, 404, b'{"error": "Not found"}'),
    ],
)
def test_answers(settings, path, headers, status, body):
    response = SavedRegistry(settings).answer(get(path, headers))
    assert (response.status, response.body) == (status, body)


def test_a_page_is_compressed_for_a_client_that_accepts_it(settings):
    response = SavedRegistry(settings).answer(get("/leaf", {"accept-encoding": "gzip,deflate"}))
    assert (response.headers["Content-Encoding"], gzip.decompress(response.body)) == (
        "gzip",
        b"full",
    )


@pytest.mark.parametrize(("malware", "verdict"), [(("leaf",), "malicious"), (("lea",), "fine")])
def test_only_the_named_package_is_malicious(settings, malware, verdict):
    registry = SavedRegistry(replace(settings, saved_malware=malware))
    assert registry.download(get(ARCHIVE)).verdict == verdict
    assert registry.download(get("/leaf")) is None
