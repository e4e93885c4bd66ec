"""Each registry's rules for addresses, names, versions and index pages."""

import json

import pytest

from hermes_sfw.firewall.protocols import CARGO, NPM, PYPI
from hermes_sfw.firewall.protocols.base import Archive, Harmless, Index
from hermes_sfw.managers.model import Package
from hermes_sfw.managers.names import plain_version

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
    assert NPM.archive_url(INDEX, Package(name, version), None) == (path and INDEX + path)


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
    read = {f"{INDEX}/{PYPI.registry.normalise(name)}/": page}.get
    assert PYPI.archive_url(INDEX, Package(name, version), read) == (INDEX + "/file") * is_found


@pytest.mark.parametrize("page", ["<html></html>", "{}", '{"files": [1]}'])
def test_a_page_that_makes_no_sense_does_not_say_that_a_release_is_gone(page):
    with pytest.raises((ValueError, TypeError, LookupError)):
        PYPI.archive_url(INDEX, Package("a", "1"), lambda url: page)


def test_different_versions_stay_different():
    versions = "1 10 1.0.1 1.1 1.10 0.1 1a0 1a1 1b1 1rc1 1.post0 1.dev0 1a1.dev1 1!1".split()
    assert len(set(map(plain_version, versions))) == len(versions)


@pytest.mark.parametrize(
    "protocol, path, is_mirror, expected",
    [
        (NPM, "/@s/a-1/-/a-1-2.0.0-rc.1.tgz", False, ("@s/a-1", "2.0.0-rc.1")),
        (NPM, "/api/npm/all/@s/a/-/@s/a-1.0.0.tgz", True, ("@s/a", "1.0.0")),
        (NPM, "/repository/npm/JSONStream/-/JSONStream-1.0.0.tgz", True, ("JSONStream", "1.0.0")),
        (NPM, "/good/-/evil-1.0.0.tgz", False, None),
        (NPM, "/x/good/-/good-1.0.0.tgz", False, None),
        (NPM, "/@s/a", False, Index("@s/a")),
        (NPM, "/a/latest", False, Harmless()),
        (NPM, "/-/npm/v1/security/advisories/bulk", False, Harmless()),
        (NPM, "/binaries/SHASUMS256.txt", True, None),
        (PYPI, "/p/ab/cd/Foo_Bar-1!2.0-1-cp311-abi3-any.whl", False, ("foo-bar", "1!2.0")),
        (PYPI, "/p/py-3to2-1.0-1.tar.gz", False, ("py-3to2", "1.0-1")),
        (PYPI, "/p/pytz-2013d.zip", False, ("pytz", "2013d")),
        (PYPI, "/p/a-1.0-py3-none-any.whl.metadata", False, Harmless()),
        (PYPI, "/simple/Foo.Bar/", False, Index("foo-bar")),
        (PYPI, "/p/setup.exe", False, None),
        (CARGO, "/crates/a_b/1.0.0+z.1/download", False, ("a_b", "1.0.0+z.1")),
        (CARGO, "/crates/a-1/a-1-0.1.0.crate", False, ("a-1", "0.1.0")),
        (CARGO, "/3/a/abc", False, Index("abc")),
        (CARGO, "/db-dump.tar.gz", False, None),
    ],
)
def test_what_a_request_is_for(protocol, path, is_mirror, expected):
    found = protocol.resource(path, {}, is_mirror)
    assert (found.package[:2] if isinstance(found, Archive) else found) == expected


@pytest.mark.parametrize(
    "tagged, young, moved_to",
    [
        ("2.1.0", ["2.1.0"], "2.0.0"),
        ("2.0.0", ["2.0.0"], "1.10.0"),
        ("3.0.0-rc.10", ["3.0.0-rc.10"], "3.0.0-rc.9"),
        ("1.9.0", ["1.9.0"], None),
        ("1.9.0", ["2.1.0"], "1.9.0"),
    ],
)
def test_a_tag_moves_to_an_earlier_version_of_its_line(tagged, young, moved_to):
    versions = "1.9.0 1.10.0 2.0.0-beta.1 2.0.0 2.0.1 2.1.0 3.0.0-rc.9 3.0.0-rc.10 3.0.0-dev.1"
    document = {"versions": {each: {} for each in versions.split()}, "dist-tags": {"tag": tagged}}
    document["versions"]["2.0.1"]["deprecated"] = "it is broken"
    shown = json.loads(NPM.page(json.dumps(document).encode()).without(young))
    assert shown["dist-tags"].get("tag") == moved_to
    assert shown["versions"].keys() == document["versions"].keys() - set(young)
