"""The address of an archive, by each registry's rules for names and versions."""

import json

import pytest

from hermes_sfw.ecosystems.model import Package
from hermes_sfw.ecosystems.names import plain_version
from hermes_sfw.ecosystems.node.registry import REGISTRY as NPM
from hermes_sfw.ecosystems.python.registry import REGISTRY as PYPI

INDEX = "https://index.example"


@pytest.mark.parametrize(
    "name, version, path",
    [
        ("JSONStream", "1.3.5", "/JSONStream/-/JSONStream-1.3.5.tgz"),
        ("@Scope/a_b", "v1.0.0-RC.1+build.5", "/@Scope/a_b/-/a_b-1.0.0-RC.1.tgz"),
        ("old(name)", "=1.0.0", "/old(name)/-/old(name)-1.0.0.tgz"),
        ("../up", "1.0.0", ""),
        ("a b", "1.0.0", ""),
        ("a", "1.0.0/../x", ""),
    ],
)
def test_npm(name, version, path):
    assert NPM.archive(Package(name, version), INDEX, None) == (path and INDEX + path)


@pytest.mark.parametrize(
    "name, version, filename, is_found",
    [
        ("Zope.Interface", "2024.01", "zope_interface-2024.1-py3-none-any.whl", True),
        ("a", "1.0rc1", "a-1.0.0-RC.1.tar.gz", True),
        ("a", "1.0.post1", "a-1.0-1.zip", True),
        ("a", "1!2.0", "a-1!2.0-3build-cp311-abi3-linux_x86_64.whl", True),
        ("py-3to2", "1.0", "Py-3to2-1.0.tgz", True),
        ("a", "1.0", "a-1.0.post1.tar.gz", False),
        ("a", "1.1", "a-1.10.tar.gz", False),
        ("a", "2.0", "a-1!2.0.tar.gz", False),
        ("a", "1.0+cpu", "a-1.0.tar.gz", False),
    ],
)
def test_pypi(name, version, filename, is_found):
    page = json.dumps({"files": [{"filename": filename, "url": "/file"}]})
    read = {f"{INDEX}/{PYPI.normalise(name)}/": page}.get
    assert PYPI.archive(Package(name, version), INDEX, read) == (INDEX + "/file") * is_found


@pytest.mark.parametrize("page", ["<html></html>", "{}", '{"files": [1]}'])
def test_a_page_that_makes_no_sense_does_not_say_that_a_release_is_gone(page):
    with pytest.raises((ValueError, TypeError, LookupError)):
        PYPI.archive(Package("a", "1"), INDEX, lambda url: page)


def test_different_versions_stay_different():
    versions = "1 10 1.0.1 1.1 1.10 0.1 1a0 1a1 1b1 1rc1 1.post0 1.dev0 1a1.dev1 1!1".split()
    assert len(set(map(plain_version, versions))) == len(versions)
