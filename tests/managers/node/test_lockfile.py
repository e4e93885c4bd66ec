"""The lock files of the Node managers."""

import pytest

from hermes_sfw.managers.node import lockfile
from tests.managers.reading import brief

URL = "https://r.example/@s/a/-/a-1.tgz"
ENCODED = URL.replace(":", "%3A").replace("/", "%2F").replace("@", "%40")
NPM = '{"packages": {"": {"dependencies": {"a": "^1"}}}}'


def write(folder, name, text):
    (folder / name).write_text(text)
    return str(folder / name)


@pytest.mark.parametrize(
    "name, text",
    [
        ("package-lock.json", '{"packages": {"a": {"resolved" : "URL"}}}'),
        ("npm-shrinkwrap.json", '<<<<<<< ours\n"resolved": "URL"\n=======\n'),
        ("yarn.lock", 'a@^1:\n  resolved "URL#hash"\n'),
        ("yarn.lock", f'  resolution: "a@npm:1::__archiveUrl={ENCODED}"\n'),
        ("pnpm-lock.yaml", "a@1:\n  resolution: {tarball: URL}\n"),
        ("bun.lock", '{\n  "a": ["a@1", "URL", {}],\n}'),
    ],
)
def test_a_registry_and_what_it_serves(tmp_path, name, text):
    (fact,) = lockfile.facts(write(tmp_path, name, text.replace("URL", URL)))

    assert (brief([fact]), fact.serves) == (["Index https://r.example"], ("@s/a",))


@pytest.mark.parametrize(
    "resolved, expected",
    [
        ("git+https://h.example/a", ["Source git+https://h.example/a", "Variable GIT_CONFIG_*"]),
        ("https://a.example%2F@b.example/a/-/a-1.tgz", ["Index https://b.example"]),
        ("file:///a.tgz", []),
        ("packages/a", []),
    ],
)
def test_where_a_package_comes_from(tmp_path, resolved, expected):
    path = write(tmp_path, "package-lock.json", f'{{"resolved": "{resolved}"}}')

    assert brief(lockfile.facts(path)) == expected
