"""A script is a task if it mentions a manager."""

import json
import os

import pytest

from hermes_sfw import SFWConfig
from hermes_sfw.guard.decision import Rules, Situation, decide
from tests.guard.labelled import judge, label

PYTHON = "#!/usr/bin/env python3\nimport subprocess\nsubprocess.run(['pip', 'install', 'x'])\n"
FILES = {
    "setup.sh": "#!/bin/bash\nset -e\nnpm ci\n",
    "plain": "pip install x\n",
    "crlf.sh": "\ufeff#!/bin/sh\r\nnpm install x\r\n",
    "quiet.sh": "#!/bin/sh\necho pipeline\n",
    "release.sh": "npm ci\nnpm publish\n",
    "root.sh": "sudo npm i -g x\n",
    "conda.sh": "conda install x\n",
    "loop.sh": "./loop.sh\n",
    "wrap.sh": 'shift\nexec "$@"\n',
    "broken.sh": "npm ci\nif\n",
    "tool.py": PYTHON,
    "tool.js": "#!/usr/bin/env node\nrequire('child_process').execSync('npm ci')\n",
    "server.js": "// Run `npm ci` first.\nrequire('http').createServer().listen(0)\n",
    "app.py": "'Needs `pip install flask`.'\nimport flask\n",
    "runner": "#!/usr/bin/env -S uv run --script\nprint()\n",
    "tool.rb": "#!/usr/bin/ruby\nnpm ci\n",
    "bin/outer.sh": 'cd "$(dirname "$0")"\n. ./lib.sh\nprepare\n',
    "bin/here.sh": 'D="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\n"$D/outer.sh"\n',
    "bin/there.sh": 'cd "${0%/*}"\n./outer.sh\n',
    "bin/lib.sh": "prepare() { npm ci; }\n",
    "manager.sh": 'nvm() { case $1 in up) npm i -g npm;; esac; }\nnpm() { command npm "$@"; }\n',
    "web/package.json": json.dumps({"scripts": {"setup": "yarn"}}),
    "node_modules/.bin/tsc": "",
    "package.json": json.dumps(
        {
            "scripts": {
                **{"setup": "npm ci", "build": "npx tsc", "chain": "npm run setup"},
                **{"pretest": "./setup.sh", "test": "jest", "lint": "x", "postlint": "npx other"},
                **{"self": "npm run self", "pm": "npm", "ship": "npm ci && npm publish"},
            }
        }
    ),
}
CASES = {
    "route": [
        *("./setup.sh", "bash setup.sh", "sh -ex setup.sh a", "bash < setup.sh", "./plain"),
        *("cat setup.sh | bash", "./crlf.sh", "./broken.sh", "$PWD/setup.sh", "env ./setup.sh"),
        *("cd bin && ./outer.sh", "bin/outer.sh", "(cd web); ./setup.sh", "./wrap.sh a npm ci"),
        *("bin/here.sh", "bin/there.sh", '"$(git rev-parse --show-toplevel)/setup.sh"'),
        *("./tool.py", "python3 tool.py", "python3 < tool.py", 'bash -c "$(cat setup.sh)"'),
        *("npm run setup", "yarn setup", "pnpm setup", "bun run setup", "npm run chain"),
        *("npm test", "npm run lint", "npm run pm -- ci", "cd bin; npm run setup"),
        *("npm --prefix web run setup", "echo 'npm ci' >> quiet.sh; ./quiet.sh"),
        *(". ./manager.sh; npm ci", ". ./manager.sh; nvm exec 20 npm ci"),
        *("./release.sh", "npm run ship", "./conda.sh", "./root.sh", "npm run build"),
        *("node tool.js", "node -r dotenv/config tool.js a", "./tool.js", "./runner"),
        *("""node -e 'require("child_process").execSync("npm ci")'""", "node < tool.js"),
    ],
    "allow": [
        *("./quiet.sh", "./loop.sh", "./tool.rb", "cat setup.sh", "bash -n setup.sh"),
        *("./wrap.sh a ls", "node server.js", "python app.py", "npm run absent"),
        *("npm test --ignore-scripts", "cd web && npm test", ". bin/lib.sh", "./absent.sh"),
        *("echo ls > setup.sh; ./setup.sh", ". ./manager.sh; nvm use 20; npm ls"),
    ],
    "unchecked": [". bin/lib.sh; prepare"],
    "deny": ["sudo ./setup.sh", "source setup.sh", 'eval "$(cat setup.sh)"'],
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    return tmp_path


@pytest.mark.parametrize("wanted", CASES)
def test_scripts(project, wanted):
    found = {text: label(judge(text, project)) for text in CASES[wanted]}

    assert {text: got for text, got in found.items() if got != wanted} == {}


def test_a_script_is_routed_as_a_whole(project):
    (site,) = judge("ls; bin/outer.sh", project).sites

    assert (site.spot.offset, site.is_task) == (4, True)


def test_no_file_is_read_for_another_backend(project):
    assert label(judge(f"{project}/setup.sh", None)) == "allow"


def test_a_chain_of_scripts_is_followed(tmp_path):
    for number in range(1, 30):
        (tmp_path / f"{number}.sh").write_text(f"./{number + 1}.sh" if number < 29 else "npm ci")

    assert judge("./1.sh", tmp_path).action == "route"


def test_a_script_that_is_too_large_to_read_is_a_task(tmp_path):
    (tmp_path / "large.sh").write_text("ls\n".rjust(512 * 1024 + 1))

    assert judge("./large.sh", tmp_path).action == "route"


@pytest.mark.parametrize(
    "hook, config, command, wanted",
    [
        (".git/hooks/pre-commit", "", "git commit -m a", "route"),
        (".git/hooks/pre-commit", "", "git status; git push", "allow"),
        (".git/hooks/pre-commit.sample", "", "git commit", "allow"),
        (".git/hooks/post-merge", "", "cd /; git -C {root} pull", "route"),
        (".husky/pre-push", "[core]\n\thooksPath = .husky/_\n", "git push", "route"),
    ],
)
def test_gits_hooks(tmp_path, hook, config, command, wanted):
    for name, text in {hook: "npx lint-staged\n", ".git/config": config}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    assert label(judge(command.format(root=tmp_path), tmp_path)) == wanted


def test_a_harmless_script_can_run_many_times(tmp_path):
    (tmp_path / "check.sh").write_text("echo one line of a long script\n" * 1000)

    assert label(judge("./check.sh a; " * 8 + "npm ls", tmp_path)) == "allow"


@pytest.mark.parametrize("start, last", [("sh", "route"), (".", "deny")])
def test_every_script_that_a_command_names_is_read(tmp_path, start, last):
    for number in range(20):
        (tmp_path / f"{number}.sh").write_text("ls")
    text = "; ".join(f"{start} ./{number}.sh" for number in range(20))
    assert label(judge(text, tmp_path)) == "allow"

    (tmp_path / "19.sh").write_text("npm ci")
    assert label(judge(text, tmp_path)) == last


def test_only_regular_text_files_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "program").write_bytes(b"\x7fELF\0\nnpm ci\n" * 100_000)

    assert label(judge("sh pipe; sh /dev/zero; sh .; ./program", tmp_path)) == "allow"


@pytest.mark.parametrize("text", ["./later.sh", "sh < later", ". ./later", "python later.py"])
def test_a_script_that_does_not_exist_yet_is_marked_for_a_second_look(tmp_path, text):
    assert judge(f"./generate && {text}", tmp_path).unseen_script


INSTALLS = {"scripts": {"setup": "npx -y a", "a:setup": "npx -y a"}}
QUIET = {"scripts": {"setup": "true"}}
ROOT = {"workspaces": ["p/*"], **QUIET}


@pytest.mark.parametrize(
    "command, files",
    [
        ("npm run setup -ws", {"package.json": ROOT, "p/w/package.json": INSTALLS}),
        ("yarn a:setup", {"package.json": ROOT, "p/w/package.json": INSTALLS}),
        (
            "npm run setup",
            {"package.json": ROOT, "p/w/package.json": INSTALLS, ".npmrc": "workspaces=true"},
        ),
        (
            "npm_config_workspace=w npm run setup",
            {"package.json": {"workspaces": ["w"]}, "w/package.json": INSTALLS},
        ),
        ("cd p/w; pnpm -w run setup", {"package.json": ROOT | INSTALLS, "p/w/package.json": QUIET}),
        (
            "npm run setup --ws",
            {"package.json": {"workspaces": [".t/**"]}, ".t/w/package.json": INSTALLS},
        ),
        ("bun run --parallel a setup", {"package.json": INSTALLS}),
        ("bun run --sequential 'set*'", {"package.json": INSTALLS}),
        ("npm run env", {"package.json": {"scripts": {"preenv": "npx -y a"}}}),
        ("pnpm run setup", {"package.json": {"scripts": {"setup": ["npx -y a"]}}}),
    ],
)
def test_a_script_is_found_wherever_its_manager_finds_it(tmp_path, command, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    assert decide(command, Situation(str(tmp_path)), lambda: Rules(SFWConfig())).action == "route"


@pytest.mark.parametrize("text", ["$D/bin/x.sh", "sh -c '$D/x.sh' bin/name"])
def test_a_script_is_looked_for_from_the_terminals_directory_alone(tmp_path, monkeypatch, text):
    with_script, empty = tmp_path / "project", tmp_path / "empty"
    (with_script / "bin").mkdir(parents=True)
    (with_script / "bin/x.sh").write_text("npm ci\n")
    empty.mkdir()

    monkeypatch.chdir(with_script)
    assert not judge(text, empty).sites[0].is_task
    monkeypatch.chdir(empty)
    assert judge(text, with_script).sites[0].is_task
