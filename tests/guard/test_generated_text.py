"""The guard's invariants hold for generated text, most of which is not valid shell."""

import os
import random

import pytest

from tests.guard.labelled import KINDS, check_invariants, commands
from tests.shell.scripts import Scripts
from tests.support.volume import volume

ROUNDS = int(os.environ.get("GENERATED_ROUNDS", volume(500)))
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
    """Generated scripts, word salad, and the labelled commands with small changes."""
    rng, known = random.Random(1), [text for kind in KINDS for text in commands(kind)]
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


def test_invariants_hold_for_generated_text(project):
    for text in texts(ROUNDS):
        check_invariants(text, project)
