"""Real bash runs generated scripts, as written and as routed, against stubs that record."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard.decision import Rules, Situation, decide
from hermes_sfw.shell.edit import insert
from tests.shell.scripts import Scripts
from tests.support.volume import volume

SCRIPTS = int(os.environ.get("ORACLE_SCRIPTS", volume(50)))
STUB = """#!/bin/sh
line="${ROUTED:-raw} ${0##*/}"
for word; do line="$line <$word>"; done
echo "$line A=$A" >> "$LOG"
"""
PREFIX = '#!/bin/sh\n[ "$1" = "$TOKEN" ] || exit 99\nshift\nROUTED=routed exec "$@"\n'


@pytest.fixture
def bash(tmp_path):
    stubs = tmp_path / "stubs"
    stubs.mkdir()
    for name in ("npm", "npx", "pnpm", "yarn", "pip", "uv", "cargo", "tool", "prefix"):
        (stubs / name).write_text(PREFIX if name == "prefix" else STUB)
        (stubs / name).chmod(0o755)
    program = shutil.which("bash")
    if subprocess.run([program, "-c", "((BASH_VERSINFO[0] >= 5))"]).returncode:
        pytest.skip("the scripts use the syntax of bash 5")

    work, log = tmp_path / "work", tmp_path / "log"
    work.mkdir()

    def run(text, token):
        # Unlinking is much quicker than truncating a file or removing a folder.
        for leftover in (*work.iterdir(), log):
            leftover.unlink(missing_ok=True)
        log.touch()
        path = f"{stubs}:{os.path.dirname(program)}:{os.defpath}"
        env = {"PATH": path, "LOG": str(log), "STUBS": str(stubs), "TOKEN": token}
        done = subprocess.run(
            [program, "-c", text], cwd=work, env=env, input=b"", capture_output=True
        )
        return done.returncode, [line.split(" ", 1) for line in log.read_text().splitlines()]

    return run


@pytest.mark.parametrize("token", ["plain", 'it\'s a "b" $c `d` \\e'])
@pytest.mark.parametrize("depth", [1, 2, 4])
def test_each_install_is_routed_and_nothing_else_changes(bash, tmp_path, depth, token):
    prefix, installs = shlex.join(["prefix", token]) + " ", 0
    situation = Situation(str(tmp_path), redirects=False)
    for seed in range(SCRIPTS):
        text = Scripts(random.Random(f"{seed} {depth} {token}")).script(depth)
        decision = decide(text, situation, lambda: Rules(SFWConfig()))
        is_a_false_mention = any(site.is_task for site in decision.sites) and ".sh" in text
        wanted = "route" if "pkg" in text or is_a_false_mention else "allow"
        assert decision.action == wanted, (decision.reason, text)
        assert not decision.notes, text
        routed = insert(text, [(site.spot, prefix) for site in decision.sites])

        status, before = bash(text, token)
        routed_status, after = (status, before) if routed == text else bash(routed, token)

        assert routed_status == status, routed
        assert sorted(ran for _, ran in after) == sorted(ran for _, ran in before), routed
        assert [ran for how, ran in after if "<pkg" in ran and how == "raw"] == [], routed
        installs += sum("<pkg" in ran for _, ran in before)
    assert installs > SCRIPTS / 3
