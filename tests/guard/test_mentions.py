"""A Makefile or the like is routed if it, or what it leads to, mentions a manager."""

import json

import pytest

from hermes_sfw.managers import files as files_module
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
        ('ls | while read f; do python "$f"; done', "route"),
        ('ls | while read f; do "$f"; done', "route"),
        ('echo "python() { :; }" >lib; . ./lib; ls | while read f; do python "$f"; done', "allow"),
        ('"$VENV/bin/pytest"; $EDITOR a.sh', "allow"),
        ("ls | xargs -n1 python a.py", "allow"),
        ('t() { "$@"; }; t cd .; ls | while read f; do t bash "$f"; done', "allow"),
        ('ls | while read f; do bash "$f"; done', "route"),
        ("for f in $(ls); do ./$f; done", "route"),
        ("grep -l a * | parallel", "unchecked"),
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


@pytest.mark.parametrize(
    "command, path",
    [
        ('for f in steps/*.py; do python "$f"; done', "steps/2.py"),
        ('for f in steps/*; do node "$f"; done', "steps/2.js"),
        ('for f in steps/*; do "$f"; done', "steps/2"),
        ("for f in */2; do sh $f; done", "steps/2"),
        ("run-parts --exit-on-error steps", "steps/2"),
    ],
)
def test_a_pattern_leads_to_each_script_that_it_matches(tmp_path, command, path):
    assert decision(tmp_path, command, {"steps/1.py": "", path: "spawn('ls')"}) == "allow"
    assert decision(tmp_path, command, {path: "spawn('npm ci')"}) == "route"


@pytest.mark.parametrize("count, wanted", [(300, "allow"), (3000, "route")])
def test_a_pattern_with_many_matches_is_at_worst_a_task(tmp_path, count, wanted):
    files = {f"t/{number}.py": "print(1)" for number in range(count)}
    assert decision(tmp_path, 'for f in t/*.py; do python "$f"; done', files) == wanted


SETUP = {"a/setup.sh": "npm ci", "a/package.json": '{"scripts": {"s": "npm ci"}}', "b/x": ""}


@pytest.mark.parametrize("run", ["./setup.sh", "sh setup.sh", "npm run s", "make", "node s.js"])
@pytest.mark.parametrize(
    "around",
    [
        "for d in a b; do (cd $d && RUN); done",
        "for d in {a,b}; do pushd $d; RUN; popd; done",
        "for d in */; do (cd $d/. && cd . && RUN); done",
        'ls | while read d; do cd "$d"; RUN; cd ..; done',
        'cd "$(git rev-parse --show-toplevel)/a" && RUN',
        "git clone ../x c && cd c && RUN",
        "tar xf c.tar; cd c; RUN",
        "npx create-c c && cd c && RUN",
    ],
)
def test_what_cannot_be_seen_yet_is_left_to_exec(tmp_path, around, run):
    decision(tmp_path, "true", SETUP)
    sites = judge(around.replace("RUN", run), tmp_path).sites
    assert run.split() in [site.call.argv for site in sites]


@pytest.mark.parametrize(
    "command",
    [
        "d=b; cd $d && npm test",
        "for d in a b; do (cd $d && ls); done; npm test; ./x.sh",
        "git status && cd c && npm test",
        "git checkout -b new && sh b/x",
        "git stash && sh b/x; git stash pop; git restore .; git reset -q --hard; sh b/x",
        "git --version; git stash list; git --git-dir .git log; tar cf a.tar b; unzip -l a; sh b/x",
        "cp b/x Makefile.bak; cp b/x Makefile; sudo make",
        "git clone ../x c && sh b/x",
        "git pull && python -m pytest && sudo make && /bin/ls",
        "cp .env.example .env && cp b/x . && mv c d && sh b/x",
        "git clone ../x c && c/target/release/c",
        'cd "$(git rev-parse --show-toplevel)" && sh b/x',
        "for d in a b; do cd $d; ls; cd ..; done; sudo make",
        "cmake -B out -G Ninja && sudo ninja -C out",
        "alias node='node --no-warnings'; for f in $(ls); do node $f; done",
        'git pull; for c in "export A=1" ./new; do eval "$c"; done',
    ],
)
def test_what_can_be_seen_is_not(tmp_path, command):
    assert decision(tmp_path, command, {**SETUP, ".git/x": ""}) == "allow"


def test_what_find_prints_may_be_no_path(tmp_path):
    assert not judge("""eval "$(find . -printf 'source %p;')" """, tmp_path).sites


def test_scripts_that_a_pattern_matches_are_searched_once(tmp_path, monkeypatch):
    read, text = [], files_module.text
    monkeypatch.setattr(files_module, "text", lambda path: read.append(path) or text(path))
    files = {f"t/{number}.sh": ". t/lib" for number in range(50)} | {"t/lib": "#!/bin/sh"}
    assert decision(tmp_path, "for f in t/*.sh; do bash $f; done", files) == "allow"
    assert 0 < len(read) <= len(files)


def test_a_pattern_behind_a_variable_stays_in_the_project(tmp_path):
    files = {"s": 'for f in "$ROOT"/*/*; do sh $f; done', "a/b.sh": "ls"}
    assert decision(tmp_path, "sh s", files) == "allow"
    assert decision(tmp_path, "sh s", {"a/b.sh": "npm ci"}) == "route"


def test_no_value_of_a_long_loop_is_lost(tmp_path):
    assert (
        decision(tmp_path, "for d in a 1 2 3 4 5 6 7 8; do sh $d/setup.sh; done", SETUP) == "route"
    )


@pytest.mark.parametrize(
    "text, path",
    [
        ("include $(wildcard mk/*.mk)", "mk/a.mk"),
        ("V=$(./tools/deps.sh)", "tools/deps.sh"),
        ("for d in plugins/*; do make -C $d; done", "plugins/a/Makefile"),
        ('for d in */; do (cd "$d" && ./setup.sh); done', "a/setup.sh"),
        ('for f in steps/*.py; do python "$f"; done', "steps/a.py"),
        ("$(MAKE) -C services/$@", "services/a/Makefile"),
        ('exec "scripts/$1"', "scripts/setup"),
        ("if make; then :; fi", "Makefile"),
        ("${MAKE:-make}; /usr/bin/make", "Makefile"),
        ("make -C src/App.Web", "src/App.Web/Makefile"),
        ("cd 'my app' && make", "my app/Makefile"),
        (r"my\ app/deps.sh", "my app/deps.sh"),
        ("cmake -B build", "CMakeLists.txt"),
        ("gulp deps", "gulpfile.js"),
    ],
)
def test_the_ways_in_which_a_script_names_another(tmp_path, text, path):
    assert decision(tmp_path, "sh s", {"s": text, path: "#!/bin/sh\nls"}) == "allow"
    assert decision(tmp_path, "sh s", {path: "#!/bin/sh\nnpm ci"}) == "route"


INSTALLS = f"{STARTS}, child_process\n'npm ci'"


@pytest.mark.parametrize(
    "command, files",
    [
        ("make", {"Makefile": "a:\n\tpython t/a.py", "t/a.py": "import b", "t/b.py": INSTALLS}),
        ("python a.py", {"a.py": "from t import (\n a,\n b,\n)", "t/b.py": INSTALLS}),
        ("python -m t.x.a", {"t/x/a.py": "from ..b import c", "t/b.py": INSTALLS}),
        ("python a.py", {"a.py": f"{STARTS}\n['make']", "Makefile": "a:\n\tnpm ci"}),
        ("python a.py", {"a.py": f"{STARTS}\n[python, '-m', 'build']"}),
        ("tsx a.ts", {"a.ts": "import './b.js'", "b.ts": INSTALLS}),
        ("cmake src", {"src/CMakeLists.txt": "include(a.cmake)", "src/a.cmake": "npm ci"}),
        ("ninja -C b", {"CMakeLists.txt": "a(w)", "w/CMakeLists.txt": "npm ci", "b/x": ""}),
        ("dotenv -c production -- sh a.sh", {"a.sh": "npm ci"}),
        ("cd d && git commit", {"d/x": "", ".git/hooks/pre-commit": "./a.sh", "a.sh": "npm ci"}),
        (
            "cd d && sh s",
            {"d/s": "cd $(git rev-parse --show-toplevel); ./a.sh", ".git/x": "", "a.sh": "npm ci"},
        ),
    ],
)
def test_an_install_further_away(tmp_path, command, files):
    assert decision(tmp_path, command, files) == "route"


def test_patterns_for_linters_lead_nowhere(tmp_path):
    files = {"s": "eslint src/*.js; black t/*", "src/a.js": "// npm", "t/a.py": "# pip"}
    assert decision(tmp_path, "sh s", files) == "allow"


@pytest.mark.parametrize(
    "command, files",
    [
        ('for f in d/*.sh; do . "$f"; done', {}),
        (". d/env", {"d/env": 'D=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd); . "$D/a.sh"'}),
    ],
)
def test_what_is_sourced_by_a_pattern_or_a_neighbour_is_read(tmp_path, command, files):
    assert decision(tmp_path, command, {**files, "d/a.sh": "ls"}) == "allow"
    assert decision(tmp_path, command, {"d/a.sh": "npm ci"}) == "deny"


@pytest.mark.parametrize(
    "command, files",
    [
        ("git clone ../x p/b; for f in p/*/s.sh; do sh $f; done", {"p/a/s.sh": "ls"}),
        ("./gen > p/b.sh; for f in p/*.sh; do sh $f; done", {"p/a.sh": "ls"}),
        ("for f in p/*.py; do ./$f; done", {"p/a.py": "#!/usr/bin/env -S uv run --script"}),
        ("for f in p/*.py; do python $f; done", {"p/a.py": "import b", "b.py": INSTALLS}),
        (
            "for f in p/*/s.sh; do sh $f; done",
            {"p/a/s.sh": "ls", "p/b/s.sh": "./own.sh", "p/b/own.sh": "npm ci"},
        ),
        ('dirs=(a b); for d in "${dirs[@]}"; do "$d"/s.sh; done', {"a/s.sh": "npm ci"}),
        ("for f in */s.sh; do sh $f; done", {"a/s.sh": 'cd "${0%/*}"; make', "a/Makefile": "tox"}),
        ("sh '[id]/s.sh'", {"[id]/s.sh": "npm ci", "i/s.sh": "ls"}),
        ('dirs="a b"; for d in $dirs; do sh $d/s.sh; done', {"a/s.sh": "npm ci"}),
        ('while read s; do "$s"; done < <(find . -name s.sh)', {}),
        ('s=$(find . -name s.sh | head -1); "$s"', {}),
        ("git clone ../x c && cd c && bin/setup", {}),
        ("git clone ../x devenv && devenv/bin/setup", {}),
        ("git clone ../x c && cd c && python3 -m tools.setup", {}),
        ("git clone ../x c && cmake --build c/build", {}),
        ("cmake --build b", {"b/CMakeCache.txt": "HOME=../w", "w/CMakeLists.txt": "npm ci"}),
    ],
)
def test_more_scripts_that_a_command_chooses_or_brings(tmp_path, command, files):
    assert decision(tmp_path, command, files) == "route"


HARMLESS = {"s": "ls", "package.json": '{"scripts": {"s": "ls"}}', "Makefile": C, ".git/x": ""}


@pytest.mark.parametrize("run", ["./s", "sh s", "npm run s", "make"])
@pytest.mark.parametrize(
    "change",
    [
        "git pull",
        "git switch other",
        "git -C new reset --hard other",
        "git co other",
        "git restore --source other .",
        "tar xf new.tar",
        "curl -fsSo s https://a.example; wget a.example/package.json a.example/Makefile",
        "git checkout -b a origin/a",
        "cp -r new/. .",
        "cp new/* .",
        "cp -r new copy && cd copy",
        "gen > s; gen > package.json; gen > Makefile",
    ],
)
def test_what_an_earlier_command_replaces_is_left_to_exec(tmp_path, change, run):
    assert decision(tmp_path, run, {**HARMLESS, "new/s": ""}) == "allow"
    assert [site.call.argv for site in judge(f"{change} && {run}", tmp_path).sites] == [run.split()]


@pytest.mark.parametrize(
    "command, path",
    [
        ("prepare", "home/bin/prepare"),
        ("bash prepare", "home/bin/prepare"),
        ("timeout 9 prepare", "home/.local/bin/prepare"),
        ("prepare.sh", "opt/prepare.sh"),
        ("PATH=tools:$PATH prepare", "tools/prepare"),
        ('export PATH="$PWD/tools:$PATH"; cd /; prepare', "tools/prepare"),
        ("make", "home/bin/prepare"),
        ('env PATH="tools:$PATH" prepare', "tools/prepare"),
        ("git prepare", "home/bin/git-prepare"),
    ],
)
def test_a_script_on_path(tmp_path, monkeypatch, command, path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "opt"), prepend=":")
    decision(tmp_path, "true", {path: "", "Makefile": "a:\n\tprepare"})
    (tmp_path / path).chmod(0o755)
    of_a_tool = "#!/home/user/.local/share/uv/tools/a/bin/python\nfrom a import main"
    assert decision(tmp_path, command, {path: of_a_tool}) == "allow"
    assert decision(tmp_path, command, {path: of_a_tool + "." * 600_000}) == "allow"
    assert decision(tmp_path, command, {path: "#!/bin/sh\nnpm ci"}) == "route"


@pytest.mark.parametrize(
    "command, alias, wanted",
    [
        ("git deps", "deps = !npm ci", "route"),
        ("git deps", 'deps = "!f() { \\\n ./a.sh; }; f"', "route"),
        ("git ci -m a", "ci = commit -v", "route"),
        ("git -c alias.deps='!npm ci' deps", "", "route"),
        ("git a", "a = b\n\tb = !npm ci", "route"),
        ("git exec npm ci", 'exec = "!exec "', "route"),
        ("git deps", "[include]\n\tpath = ../more", "route"),
        ("git config alias.deps '!npm ci' && git deps", "", "route"),
        ("git g npm", "g = grep", "allow"),
        ("git st", "st = status\n\tdeps = !npm ci", "allow"),
    ],
)
def test_an_alias_of_gits(tmp_path, command, alias, wanted):
    files = {".git/config": f"[alias]\n\t{alias}\n", ".git/hooks/pre-commit": "tox", "a.sh": "tox"}
    assert decision(tmp_path, command, {**files, "more": "[alias]\ndeps = !tox"}) == wanted


@pytest.mark.parametrize(
    "command, text, path",
    [
        ("$PY s.py", "subprocess.run(['sh', join('a', 'b', 'c', 'd.sh')])", "a/b/c/d.sh"),
        ('"$NODE" s.js', "execSync('./set-up.command')", "set-up.command"),
        ("sh s.sh", "just web/deps", "web/justfile"),
        ("sh s.sh", 'for f in "$0".d/*; do $f; done', "s.sh.d/1"),
        ("sh s.sh", "find . -name up.sh -exec sh {} ';'", "a/b/up.sh"),
        ("sh s.sh", "ALL = $(dir $(wildcard */*/Makefile))", "a/b/Makefile"),
    ],
)
def test_a_name_in_parts_or_of_an_unusual_kind(tmp_path, command, text, path):
    files = {command.split()[1]: text, path: "#!/bin/sh\nls"}
    assert decision(tmp_path, command, files) == "allow"
    assert decision(tmp_path, command, {path: "#!/bin/sh\nnpm ci"}) == "route"


def test_an_unseen_script_that_can_take_no_prefix_is_named_beside_an_install(tmp_path):
    command = 'run() { "$@"; }; npm ci; git clone ../x c; cd c; run ./setup.sh'
    assert "may install" in judge(command, tmp_path).notes[0]


@pytest.mark.parametrize(
    "command",
    [
        "mkdir o; cp new/a o; o/a",
        "install new/a ~/bin/new-script; new-script",
        "cp new/a other.cfg; make -f other.cfg",
        "ln -s a new/b; new/b",
        "cp new/a s && sh s",
        "mv new/a t; cp t u; ./u",
        "cp new/a . && sh a",
        "ln -s new/a t; sh t",
    ],
)
def test_a_copy_is_left_to_exec(tmp_path, command):
    assert decision(tmp_path, command, {"s": "ls", "new/a": "ls"}) == "route"


@pytest.mark.parametrize("command", ["cp a t; echo 'npm ci' > t; sh t", "[ -f s ] || cp a s; sh s"])
def test_a_copy_hides_no_other_version(tmp_path, command):
    assert decision(tmp_path, command, {"a": "ls", "s": "npm ci"}) == "route"


@pytest.fixture
def own_programs(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    names = ("test", "help", "motd", "source/a")
    decision(tmp_path, "true", {f"bin/{name}": "npm ci" for name in names} | {".git/x": ""})
    for name in names:
        (tmp_path / "bin" / name).chmod(0o755)


@pytest.mark.usefixtures("own_programs")
@pytest.mark.parametrize("start", ["", "git pull; ", "export PATH=$PWD/bin:$PATH; "])
@pytest.mark.parametrize(
    "command, wanted",
    [
        ("test -d a; help; . ./env; source env", "allow"),
        (". ./setup", "deny"),
        ("source rc", "allow"),
        (". ./library; motd", "allow"),
        ('if [ "$DRY" ]; then motd() { :; }; fi; motd', "allow"),
        ("sudo motd; ssh host 'npm --version; motd'", "allow"),
    ],
)
def test_a_script_on_path_stands_for_no_builtin_or_function(tmp_path, start, command, wanted):
    files = {"env": "A=1", "setup": "npm ci", "rc": "motd", "library": "motd() { :; }"}
    assert decision(tmp_path, start + command, files) == wanted


def test_hooks_that_the_same_command_switches_on(tmp_path):
    files = {".git/x": "", "hooks/pre-commit": "npm ci"}
    assert decision(tmp_path, "git commit", files) == "allow"
    assert decision(tmp_path, "git config core.hooksPath hooks; git commit", files) == "route"


def test_the_arguments_of_scripts_that_a_pattern_matches(tmp_path):
    command = 'for f in */run.sh; do "$f" PROGRAM ci; done'
    assert decision(tmp_path, command, {"a/run.sh": 'exec "$@"'}) == "allow"
    assert decision(tmp_path, command.replace("PROGRAM", "npm"), {}) == "route"


def test_a_linked_script_has_its_helpers_beside_the_original(tmp_path):
    decision(tmp_path, "true", {"a/b/dev": '"$HERE"/../lib/deps.sh', "a/lib/deps.sh": "npm ci"})
    (tmp_path / "dev").symlink_to("a/b/dev")
    assert decision(tmp_path, "./dev", {}) == "route"


def test_a_loop_over_all_entries_does_not_walk_the_tree(tmp_path):
    files = {"s": "for f in *; do echo $f; done", "a/b/c/d/e.sh": "npm ci"}
    assert decision(tmp_path, "sh s", files) == "allow"


@pytest.mark.parametrize("run", ["run ./s", 'sudo ./s "$V"', "sudo make -j$(nproc)"])
def test_a_script_that_is_there_gets_no_note_for_a_checkout(tmp_path, run):
    decision(tmp_path, "true", HARMLESS)
    assert not judge(f'run() {{ "$@"; }}; git pull; npm ci; {run}', tmp_path).notes


@pytest.mark.parametrize(
    "start, settings",
    [
        ("git -C other config core.hooksPath elsewhere", ""),
        ("true", '[includeIf "gitdir:~/work/"]\n\tpath = work'),
    ],
)
def test_a_folder_for_hooks_that_git_does_not_use_hides_none(tmp_path, start, settings):
    files = {".git/config": settings, ".git/work": "[core]\nhooksPath = elsewhere"}
    files[".git/hooks/pre-commit"] = "npm ci"
    assert decision(tmp_path, f"{start}; git commit", files) == "route"


@pytest.mark.parametrize("command", ["$NPM --prefix three.js install a", "$NPX reveal.js"])
def test_a_manager_in_a_variable_is_not_taken_for_an_interpreter(tmp_path, command):
    assert decision(tmp_path, command, {}) == "route"
