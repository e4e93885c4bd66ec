"""Which program a command really starts."""

import pytest

from hermes_sfw.managers.launch import launched


@pytest.mark.parametrize(
    "command, program, head",
    [
        ("/bin/pip3.12 install", "pip", 1),
        ("yarnpkg add", "yarn", 1),
        ("python3 -W ignore -m pip install", "pip", 5),
        ("pypy3 -Impip install", "pip", 2),
        ("python pip.pyz install", "pip", 2),
        ("python -c pip", "python", 1),
        ("corepack pnpm@10 add", "pnpm", 2),
        ("node -r hook bin/npm-cli.js i", "npm", 4),
        ("node app.js", "node", 1),
        ("", "", 1),
    ],
)
def test_launched(command, program, head):
    assert launched(command.split()) == (program, head)
