"""While a blocked package is installed in a project, its code does not run there."""

import json
import shutil

import pytest

from hermes_sfw import SFWConfig
from hermes_sfw.guard.service import Guard, Text
from hermes_sfw.history.ledger import Entry, Ledger, Status
from hermes_sfw.history.notes import Infections
from hermes_sfw.managers.model import Release
from hermes_sfw.profile import Profile

DENIED = """
    pytest -q
    pnpm exec vitest
    npm test
    npm run build 2>&1 | tail -5
    yarn build
    npx tsc
    node -e 'require("./a")'
    python3 -m pytest
    uv run python app.py
    cargo test
    make
    ./run.sh
    bash not-there-yet.sh
    node_modules/.bin/cat
    CI=1 timeout 60 jest
    git status && sh -c 'cd src; flask run'
    echo $(node app.js)
    find . -name '*.js' -exec node {} ';'
    ls | xargs node
    sfw npm test
    hermes-sfw exec -- pytest
    $RUNNER tests
    yarn node app.js
    poetry shell
    pixi run test
    rye test
    jest --help
    git rebase -x 'npm test' HEAD~2
    git bisect run ./t.sh
    . ./activate_and_run.sh
    source .venv/bin/activate && gunicorn app
"""
ALLOWED = """
    ls -la && cat package.json | jq .dependencies
    rg -n evil src; sed -i s/a/b/ app.js
    git commit -am 'run pytest' && git push
    find . -name '*.js' -exec grep -l evil {} +
    npm ls evil; npm explain evil; pip show evil; cargo tree -i evil
    npm uninstall evil
    rm -rf node_modules && npm install
    source .venv/bin/activate && python -m pip uninstall -y evil
    node -v; python3 --version
    git commit -m 'undo rebase -x'
    hermes sfw scan
    sfw npm uninstall evil
    cd ../other && pytest
    cat > notes.md <<< 'npm test'
    for f in a b; do echo $f; done
"""
FROM_OUTSIDE = [
    "cd ../project && pytest",
    "npm --prefix ../project test",
    "make -C../project",
    "PYTHONPATH=../project python -m app",
    "source ../project/.venv/bin/activate && pytest",
    "../project/.venv/bin/pytest",
    "(cd ../project/src; node a.js)",
]


@pytest.fixture
def decide(world, monkeypatch):
    world.write(
        "package.json", json.dumps({"dependencies": {"evil": "1"}, "scripts": {"build": "x"}})
    )
    world.write("node_modules/evil/package.json", json.dumps({"name": "evil", "version": "1.0.0"}))
    world.write("../other/a", "")
    world.write("activate_and_run.sh", "node app.js")
    world.apply(monkeypatch)
    profile = Profile.current()
    Ledger(profile).add({Release("npm", "evil", "1.0.0"): Entry(Status.BLOCKED)})
    Infections(profile).set(str(world.project), [], True)

    def decided(text, cwd=".", config=None, **more):
        guard = Guard(lambda: profile, lambda _: config or SFWConfig(), True)
        return guard.decide(Text(text, str(world.project / cwd), **more), redirects=False)

    return decided


def test_what_could_run_it_is_denied_with_the_way_out(decide):
    for text in DENIED.strip().splitlines():
        decision = decide(text)
        assert decision.action == "deny" and "npm uninstall evil`" in decision.reason, text


def test_looking_editing_git_and_the_repair_are_not(decide):
    assert [text for text in ALLOWED.strip().splitlines() if decide(text).action == "deny"] == []


def test_from_another_project(decide):
    assert [text for text in FROM_OUTSIDE if decide(text, "../other").action != "deny"] == []
    assert decide("pytest", "../other").action == "allow"
    assert decide("pytest", "../other", workdir="../project").action == "deny"


def test_a_repository_is_the_bound(world, decide):
    world.write("inner/.git/HEAD", "")
    assert decide("pytest", "inner").action == decide("make test", "..").action == "allow"
    world.write("../.git/HEAD", "")
    assert [decide(text, "..").action for text in ("make test", "ls")] == ["deny", "allow"]


def test_a_worktree_inside_and_a_link_from_outside_count(world, decide):
    world.write(".worktrees/fix/.git", "gitdir: ../../.git/worktrees/fix")
    assert decide("node app.js", ".worktrees/fix").action == "deny"
    world.write("server.js", "")
    (world.root / "other/current").symlink_to(world.project)
    for text in ("node current/server.js", "npm --prefix current start"):
        assert decide(text, "../other").action == "deny"


def test_python_code(decide):
    for code in (
        "import subprocess; subprocess.run(['pytest'])",
        "if 1: import app",
        "exec(open('a').read())",
    ):
        assert decide(code, is_python=True).action == "deny"
    assert decide("import json, os\nprint(os.listdir())", is_python=True).action == "allow"


def test_it_ends_with_the_package_or_the_guard(world, decide):
    assert decide("pytest", config=SFWConfig(guard="off")).action == "allow"
    shutil.rmtree(world.project / "node_modules")
    assert decide("pytest").action == "allow" and not Infections.exist(str(world.hermes_home))
