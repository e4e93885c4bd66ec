"""Which commands a program in front of a manager stands for."""

import json

import pytest

from tests.managers.reading import operation


@pytest.mark.parametrize(
    "command, lock_file, expected",
    [
        ("ni", "package-lock.json", ["npm install"]),
        ("ni a", "pnpm-lock.yaml", ["pnpm add a"]),
        ("nlx a", "bun.lock", ["npx a"]),
        ("nlx a", "yarn.lock", ["yarn dlx a"]),
        ("run-s build:*", "yarn.lock", ["npm run build:css", "npm run build:js"]),
        ("concurrently npm:test ls", "yarn.lock", ["npm run test"]),
        ("socket npm install a", "yarn.lock", ["npm install a"]),
        ("scfw run pip install a", "yarn.lock", ["pip install a"]),
        ("scfw run", "yarn.lock", []),
        ("aikido-pnpm add a", "yarn.lock", ["pnpm add a"]),
    ],
)
def test_stands_for(tmp_path, command, lock_file, expected):
    scripts = dict.fromkeys(("build:css", "build:js", "test"), "true")
    (tmp_path / "package.json").write_text(json.dumps({"scripts": scripts}))
    (tmp_path / lock_file).touch()
    op = operation(command)
    assert [" ".join(argv) for argv in op.grammar.stands_for(op, str(tmp_path))] == expected
