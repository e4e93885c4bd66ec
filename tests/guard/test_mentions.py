"""A Makefile or the like is routed if it, or what it leads to, mentions a manager."""

import json

import pytest

from tests.guard.labelled import judge, label

STARTS = "import subprocess"
C = "all:\n\tcc -o app main.c\ninstall:\n\tcp app /usr/bin\n"


def decision(folder, command, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return label(judge(command, folder))


@pytest.mark.parametrize(
    "command, files",
    [
        ("make test", {"Makefile": "deps:\n\tnpm ci\n"}),
        ("make", {"GNUmakefile": "a:\n\t$(PYTHON) -m pip install .\n"}),
        ("make", {"makefile": "a:\n\t$(CARGO) build\n"}),
        ("make", {"Makefile": "a:\r\n\t@tox\r\n".encode("utf-16")}),
        ("make", {"Makefile": "a:\n\t$(PYTHON) -m build\n"}),
        ("make", {"Makefile": "a:\n\tpython setup.py develop\n"}),
        ("make", {"Makefile": "a:\n\t$(GO) mod download\n"}),
        ("make -C a -C b", {"a/b/Makefile": "a:\n\tuv sync\n"}),
        ("make -f ci.mk", {"ci.mk": "a:\n\tuv sync\n", "Makefile": C}),
        ("make", {"Makefile": "-include $(ROOT)/mk/*.mk\n", "mk/a.mk": "a:\n\tnox\n"}),
        ("make", {"Makefile": "a:\n\t$(MAKE) -C web\n", "web/Makefile": "a:\n\tyarn\n"}),
        (
            "make",
            {
                "Makefile": "a:\n\t@bin/setup\n",
                "bin/setup": "#!/bin/sh\n. ./b.sh",
                "b.sh": "uv sync",
            },
        ),
        ("make", {"Makefile": "a:\n\tnode a.js\n", "a.js": "exec('npm ci')"}),
        (
            "cd sub && just",
            {"justfile": "import 'a.just'\n", "a.just": "a:\n  uv sync", "sub/a": ""},
        ),
        ("just", {"justfile": "mod web\n", "web.just": "a:\n  uv sync"}),
        ("task", {"Taskfile.yml": "includes:\n  a: ./a.yml\n", "a.yml": "cmds: [npm ci]"}),
        ("mise setup", {"mise-tasks/setup": "#!/bin/sh\nnpm ci"}),
        ("inv setup", {"tasks.py": "c.run('pip install .')"}),
        ("pdm run setup", {"pyproject.toml": '[tool.pdm.scripts]\nsetup = "npm ci"\n'}),
        ("npm test", {"package.json": '{"scripts": {"test": "make"}}', "Makefile": "a:\n\ttox"}),
        ("just a", {"justfile": "a:\n  make deps\n", "Makefile": "deps:\n\tnpm ci"}),
        ("make", {"Makefile": "a:\n\tjust setup\n", "justfile": "setup:\n  npm ci"}),
        ("make", {"Makefile": "a:\n\tcd scripts && ./a.sh\n", "scripts/a.sh": "npm ci"}),
        ("make", {"Makefile": "D = mk\ninclude a.mk \\\n $(D)/b.cfg\n", "mk/b.cfg": "a:\n\ttox"}),
        ("make", {"Makefile": "a:\n\t$(MAKE) -f Makefile.dev\n", "Makefile.dev": "a:\n\ttox"}),
        ("make", {"Makefile": "a:\n\tpython -m scripts.a\n", "scripts/a.py": "run('pip')"}),
        ("just", {"justfile": "mod py\n", "py/mod.just": "a:\n  uv sync"}),
        ("just sub/a", {"sub/justfile": "a:\n  uv sync"}),
        ("node --run setup", {"package.json": '{"scripts": {"setup": "npm ci"}}'}),
        ("pnpm run '/^set/'", {"package.json": '{"scripts": {"setup": "npm ci"}}'}),
        ("make PM=npm", {"Makefile": "a:\n\t$(PM) ci\n"}),
        ("make", {"Makefile": "ALL = $(wildcard apps/*)\n", "apps/a/Makefile": "a:\n\tnpm ci"}),
        ("make", {"Makefile": "a:\n\tnode tools/a\n", "tools/a.js": "exec('npm ci')"}),
        ("make", {"Makefile": "a:\n\tgit checkout b\n", ".git/hooks/post-checkout": "npm ci"}),
        ("python a.py", {"a.py": "from util import run\nrun('npm ci')", "util.py": STARTS}),
        ("python t/a.py", {"t/a.py": "import os, web as w", "t/web.py": f"{STARTS}\n'npm ci'"}),
        ("python a.py", {"a.py": "from t import web", "t/web.py": f"{STARTS}\n'npm ci'"}),
        ("python -m t.a", {"t/a.py": f"{STARTS}\n'npm ci'"}),
        ("python -m t", {"t/__main__.py": f"{STARTS}\n'npm ci'"}),
        ("node a.js", {"a.js": "require('./run')('npm ci')", "run.js": "require('child_process')"}),
        ("node a.mjs", {"a.mjs": "import b from './b'", "b/index.js": "execSync('npm ci')"}),
        ("node t/a", {"t/a.js": "execSync('npm ci')"}),
        ("node .", {"package.json": '{"main": "a.js"}', "a.js": "execSync('npm ci')"}),
        ("npm run a", {"package.json": '{"scripts": {"a": "$npm_execpath ci"}}'}),
        ("git rebase -x 'npm ci' main", {}),
        ("git bisect run sh -c 'npm ci && npm test'", {}),
        ("python -m t", {"t/__main__.py": "from t import a", "t/a.py": f"{STARTS}\n'npm ci'"}),
        ("git bisect run ./a.sh", {"a.sh": "npm ci"}),
        ('for f in d/*.sh; do bash "$f"; done', {"d/a.sh": "true", "d/b.sh": "npm ci"}),
        ("./make", {"make": "#!/bin/sh\nnpm ci\n"}),
        (
            "make",
            {
                "Makefile": " ".join(f"{n}.sh" for n in range(600)),
                **{f"{n}.sh": "" for n in range(600)},
            },
        ),
    ],
)
def test_it_is_routed(tmp_path, command, files):
    assert decision(tmp_path, command, files) == "route"


@pytest.mark.parametrize(
    "command, files",
    [
        ("make install", {"Makefile": C, "README.md": "npm ci", "main.c": "/* pip */"}),
        ("make", {"Makefile": "ALL = $(wildcard src/*)\n", "src/a": "npm ci"}),
        ("python a.py", {"a.py": "import util  # pip", "util.py": "print('npm ci')"}),
        ("python -m pytest", {"tests/a.py": f"{STARTS}\n'npm ci'"}),
        ("git rebase yarn", {}),
        ("node --test t/*.js", {f"t/{n}.js": "" for n in range(300)}),
        ("git rebase -x 'cc a.c' main", {}),
        ("sudo make install", {"Makefile": C}),
        ("make", {"Makefile": "a:\n\tgo vet; cat README LICENSE.md\n", "README": "npm ci"}),
        ("make", {"Makefile": "include Makefile\na:\n\t$(MAKE) -C .\n"}),
        ("make --version", {"Makefile": "a:\n\tnpm ci\n"}),
        ("make -C c", {"Makefile": "a:\n\tnpm ci\n", "c/Makefile": C}),
        ("ssh host make", {"Makefile": "a:\n\tnpm ci\n"}),
        ("pdm test", {"pyproject.toml": '[tool.pdm.scripts]\ntest = "pytest"\n'}),
        ("pnpm frobnicate", {"package.json": '{"scripts": {"frobnicate": "true"}}'}),
        ("yarn frobnicate", {"package.json": "{}", "node_modules/.bin/frobnicate": ""}),
    ],
)
def test_it_is_left_alone(tmp_path, command, files):
    assert decision(tmp_path, command, files) == "allow"


@pytest.mark.parametrize(
    "command, wanted",
    [
        ("npm run setup -w @x/a", "route"),
        ("npm run setup -w packages/a", "route"),
        ("npm run setup -w @x/b", "allow"),
        ("npm run setup --workspaces", "route"),
        ("npm run setup", "route"),  # a variable can choose the members
        ("yarn workspace @x/a setup", "route"),
        ("yarn workspace @x/b setup", "allow"),
        ("yarn workspaces foreach -A run setup", "route"),
        ("pnpm --filter '@x/*' run setup", "route"),
        ("cd packages/b && pnpm -F @x/a run setup", "route"),
        ("bun --filter @x/a setup", "route"),
        ("lerna run setup", "route"),
        ("nx run @x/a:setup", "route"),
        ("turbo run lint", "allow"),
    ],
)
def test_the_members_of_a_workspace(tmp_path, command, wanted):
    files = {
        "package.json": {"workspaces": ["packages/*"]},
        "packages/a/package.json": {"name": "@x/a", "scripts": {"setup": "pip install x"}},
        "packages/b/package.json": {"name": "@x/b", "scripts": {"setup": "true"}},
    }
    assert decision(tmp_path, command, {n: json.dumps(v) for n, v in files.items()}) == wanted


@pytest.mark.parametrize(
    "text, path",
    [
        ("sh ROOT/ci/i.sh", "ci/i.sh"),
        ("cd ROOT/ci && sh i.sh", "ci/i.sh"),
        ("make -C ROOT/ci", "ci/Makefile"),
        ("sh ~/i.sh", "home/i.sh"),
        ('"$HOME/i.sh"', "home/i.sh"),
        ('sh "../my ci/i.sh"', "my ci/i.sh"),
        ("cd .; . ./deps.env", "app/deps.env"),
        ("sh $D/$N.sh", "app/ci/deps.sh"),
        ("for each in steps/*.sh; do sh $each; done", "app/steps/1.sh"),
    ],
)
def test_however_a_script_names_the_next(tmp_path, monkeypatch, text, path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    files = {"app/start": text.replace("ROOT", str(tmp_path))}
    assert decision(tmp_path, "cd app; sh start", {**files, path: "ls"}) == "allow"
    assert decision(tmp_path, "cd app; sh start", {path: "npm ci"}) == "route"


def test_pips_own_launcher_is_no_task(tmp_path):
    files = {"v/bin/pip": "#!/v/bin/python\nfrom pip._internal.cli.main import main\n"}
    assert decision(tmp_path, "v/bin/pip list", files) == "allow"


@pytest.mark.parametrize("way", ["cd ../.. && sh scripts/a.sh", "cd ../../scripts; sh a.sh"])
def test_a_script_in_a_folder_above(tmp_path, way):
    files = {"packages/a/Makefile": f"all:\n\t{way}\n", "scripts/a.sh": "npm ci"}
    assert decision(tmp_path, "make -C packages/a", files) == "route"


def test_a_mere_way_up_leads_to_no_recipes(tmp_path):
    files = {"Makefile": "a:\n\tnpm ci\n", "s/a.sh": "cd ..; ls", "s/b.sh": "make -C .."}
    assert decision(tmp_path, "cd s && sh a.sh", files) == "allow"
    assert decision(tmp_path, "cd s && sh b.sh", files) == "route"


@pytest.mark.parametrize(
    "command, wanted",
    [
        ('f=$(mktemp); echo "print(1)" > $f; python $f', "allow"),
        ('f=$(mktemp); echo "print(1)" > $f; python $f; sh a.sh', "route"),
        ('ls | while read f; do python "$f"; done', "allow"),
        ("ls | xargs -n1 python a.py", "allow"),
        ('t() { "$@"; }; t cd .; ls | while read f; do t bash "$f"; done', "allow"),
        ('ls | while read f; do bash "$f"; done', "route"),
        ("for f in $(ls); do ./$f; done", "route"),
        ("ls | parallel", "unchecked"),
        ("find . -exec timeout 9 {} \\;", "route"),
        ("find . -exec sh -c '{}' \\;", "route"),
        ("f=$(mktemp); curl -o $f https://a.example; sudo bash $f", "unchecked"),
    ],
)
def test_a_script_that_is_named_at_run_time(tmp_path, command, wanted):
    assert decision(tmp_path, command, {"a.sh": "npm ci", "a.py": "print(1)"}) == wanted


@pytest.mark.parametrize("name", ["$f", '"$@"', "$(mktemp)", '"$d/b.sh"', "~/$f", "./$f", "{}"])
def test_a_file_that_is_written_under_an_unknown_name_hides_no_later_install(tmp_path, name):
    starts = "bash|python|node|python -m|source|make -f|make -C|yarn node|uv run|xargs sh|exec"
    for start in starts.split("|"):
        command = f"echo 'import subprocess # ls' > {name}; {start} {name}; sh a.sh"
        assert decision(tmp_path, command, {"a.sh": "npm ci"}) == "route", command


def test_a_module_with_a_blank_in_its_name(tmp_path):
    files = {"a.js": "require('./set up')", "set up.js": "child_process.execSync('npm ci')"}
    assert decision(tmp_path, "node a.js", files) == "route"


@pytest.mark.parametrize("count, wanted", [(300, "allow"), (1000, "route")])
@pytest.mark.parametrize("command", ["yarn workspaces foreach -A exec ls", "npm run a -ws"])
def test_a_large_workspace_is_at_worst_a_task(tmp_path, command, count, wanted):
    files = {f"p/{n}/package.json": '{"scripts": {"a": "ls"}}' for n in range(count)}
    files["package.json"] = '{"workspaces": ["p/*"]}'
    assert decision(tmp_path, command, files) == wanted


@pytest.mark.parametrize("start", ["dotenv -q", "dotenv -q never run", "dotenv --file a run --"])
def test_either_dotenv_carries_a_script(tmp_path, start):
    assert decision(tmp_path, f"{start} sh a.sh", {"a.sh": "npm ci"}) == "route"
