"""The pre-filter and the parser's skimming exist for speed, and must change no decision."""

import os
import random
import re

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard.decision import Rules, Situation, decide
from hermes_sfw.guard.prefilter import is_idle
from hermes_sfw.shell import parser
from hermes_sfw.shell.syntax import Source
from tests.guard.labelled import KINDS, commands, is_well_formed
from tests.shell.scripts import Scripts

ROUNDS = int(os.environ.get("SHORTCUT_ROUNDS", 15_000))
WORDS = (
    *("echo", "ls", "cat", "tee", "cd", "sub", "x", "a=b", "a=npm", "$a", "${a}", '"$a"', "-c"),
    *("npm ci", "npm run setup", "n\\pm i", '"n"pm i', "yarn", "pip3.9 install x", "'npm ci'"),
    *("./s.sh", "s.sh", "sh", "bash", ".", "source", "env", "eval", "time", "xargs", "alias"),
    *("python3", "python3 -c", "python3 -", "s.py", "node", "node -e", "node --version", "go get"),
    *("'import os; os.system(\"npm ci\")'", "git", "git -c a=b", "git status", "clone", "evil"),
    *("curl", "http://127.0.0.1/evil.tgz", "find .", "-exec", "go build", "poetry add x"),
    *("<<<", "python3 <<<", "< s.py", "xargs -0", "timeout 5", "nohup", "command -v", "\\;", "+"),
    *("find . -exec grep", "node npm", "node s.js", "a=$(cat s.py);", ">/dev/null", "git clone"),
    *("if", "then", "fi", "for x in", "do", "done", "while", "!", "{", "}", "[", "[[", "]]", ":"),
    *("2>&1", "2>/dev/null", "> t.sh", "t.sh", "< s.sh", "<<EOF\n", "<<'EOF'\n", "\nEOF\n"),
)
MARKS = (*"   ;;\n\n|&()'\"`\\#$<>=\t{}\r", "&&", "||", "$(", '"$(', ')"', "\\\n", "<(", "$'", "${")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "sub").mkdir()
    for folder in (tmp_path, tmp_path / "sub"):
        (folder / "s.sh").write_text("npm ci\n")
        (folder / "s.py").write_text("import os\nos.system('npm ci')\n")
        (folder / "package.json").write_text('{"scripts": {"setup": "npm ci"}}')
    return str(tmp_path)


def texts(count):
    """The labelled commands, then word salad, then those commands with small changes."""
    rng, known = random.Random(1), [text for kind in KINDS for text in commands(kind)]
    yield from known
    for _ in range(count // 50):
        yield Scripts(rng).script(2)
    for _ in range(count):
        parts = [rng.choice(["echo ", "cat ", "a=", ""])]
        for _ in range(rng.randint(1, 6)):
            parts += [rng.choice(WORDS), *rng.choices(MARKS, k=rng.choice([0, 0, 1, 2]))]
            parts.append(rng.choice(["", " ", " ", " "]))
        yield "".join(parts)
        text = rng.choice(known)
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(text))
            text = text[:at] + rng.choice(MARKS + WORDS[:3]) + text[at + rng.randint(0, 1) :]
        yield text


def outcome(text, cwd):
    decision = decide(text, Situation(cwd), lambda: Rules(SFWConfig(), locked=["evil"]))
    sites = [(site.spot, [task.op.argv for task in site.tasks]) for site in decision.sites]
    return decision._replace(sites=sites)


def test_what_the_prefilter_passes_is_plainly_allowed(project):
    idle = [text for text in texts(ROUNDS) if is_idle(text) and is_well_formed(text)]
    outcomes = ((text, outcome(text, project)) for text in idle)

    assert [text for text, o in outcomes if o.action != "allow" or o.notes] == []
    assert len(idle) > ROUNDS / 20


def test_skimming_changes_no_decision(project, monkeypatch):
    samples = list(texts(ROUNDS // 4))
    skimmed = [outcome(text, project) for text in samples]
    assert parser.Parser(Source("ls -l"), skim=True).parse()[0].skimmed

    monkeypatch.setattr(parser, "_SKIM", re.compile("(?!)"))

    assert [t for t, o in zip(samples, skimmed, strict=True) if outcome(t, project) != o] == []
