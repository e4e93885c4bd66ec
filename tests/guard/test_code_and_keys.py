"""Python code, and lines that are typed into a running process."""

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard.code import decide_code
from hermes_sfw.guard.decision import Rules, Situation
from hermes_sfw.guard.definitions import Definitions
from hermes_sfw.guard.keyboard import Keyboard
from hermes_sfw.guard.listener import listener_of


def rules():
    return Rules(SFWConfig())


@pytest.mark.parametrize(
    "code",
    [
        "import subprocess\nsubprocess.run(['npm', 'install', 'x'], check=True)",
        "import subprocess, sys\nsubprocess.Popen(args=[sys.executable, '-m', 'pip', 'install'])",
        "import subprocess\nsubprocess.getoutput('cd a && pip install %s' % name)",
        "import subprocess, shlex\nsubprocess.call(shlex.split('uv add {}'.format(name)))",
        "import subprocess\nsubprocess.run([str(venv / 'bin' / 'pip'), 'install', *names])",
        "import subprocess\ndef sh(c):\n  subprocess.run(c, shell=True)\nsh('ls')\nsh('npm ci')",
        "import subprocess\ndef sh(c, **k):\n  subprocess.run(c, **k)\nsh('npm ci', shell=True)",
        "import subprocess\ndef sh(c):\n  subprocess.run(c.split())\nsh('ls')\nsh('npm ci')",
        "import subprocess\nfor v in ('ls', 'ci'):\n  subprocess.run(['npm', v])",
        "import subprocess\nsubprocess.run(['yarn'] if a else ['ls'])",
        "import subprocess\nsubprocess.run(['bash', '-c', 'npm ci'])",
        "import subprocess\nc = {'a': ['ls'], 'b': ['npm', 'ci']}\nsubprocess.run(c[name])",
        "import subprocess\nc = {'a': ['ls'], 'b': ['npm', 'ci']}\nsubprocess.run(c.get('b'))",
        "import subprocess\nc = [['ls'], ['npm', 'ci']]\nargs = c[-1]\nsubprocess.run(args)",
        "import os\nc = {'a': 'ls', 'b': 'npm ci'}\nfor each in c.values():\n  os.system(each)",
        "import os\nc = {'a': 'ls', 'b': 'npm ci'}\nfor _, each in c.items():\n  os.system(each)",
        "import subprocess\nfor m in {'npm': 'a.json'}:\n  subprocess.run([m, 'install', 'x'])",
        "import subprocess\nc = {'a': 'go'}\nsubprocess.run([c.get(b, 'npm'), 'install', 'x'])",
        "import subprocess\nc = {'m': 'ls'}\nc['m'] = 'npm'\nsubprocess.run([c['m'], 'install'])",
        "import os\nc = ['ls']\nc = ['npm ci']\nos.system(c[0])",
        "import os\nos.execvp('npm', ['npm', 'ci'])",
        "import os\nos.spawnlp(os.P_WAIT, 'npm', 'npm', 'ci')",
        "import asyncio\nawait asyncio.create_subprocess_exec('pnpm', 'add', 'x')",
        "from pip._internal.cli.main import main\nmain(['install', 'x'])",
        "import runpy\nrunpy.run_module('pip', run_name='__main__')",
        "import pexpect\npexpect.run('npx cowsay')",
    ],
)
def test_code_that_starts_a_download_is_denied(tmp_path, code):
    decision = decide_code(code, Situation(str(tmp_path)), rules)

    assert decision.action == "deny"
    assert "call terminal()" in decision.reason


@pytest.mark.parametrize(
    "code",
    [
        "from hermes_tools import terminal\nterminal('npm install x')",
        "import subprocess\nsubprocess.run(['npm', 'test'])",
        "import subprocess\nsubprocess.run(['git', 'add', '.'])",
        "import subprocess\nsubprocess.run(['grep', 'pip install', name])",
        "import subprocess\nprint('subprocess.run(\"npm ci\", shell=True)')",
        "import subprocess\nsubprocess.run(command)  # npm install",
        "import subprocess\nmodel.run('pip install is slow')",
        "import subprocess\na = b\nb = a + a\nsubprocess.run(a)  # npm",
        "import subprocess\nc = {'a': ['ls'], 'b': ['npm', 'ci']}\nsubprocess.run(c['a'])",
        "import subprocess\nc = [c[0], c[1]]\nsubprocess.run(c[i])  # npm",
        "import os\nfor each in {'ls': 'npm ci'}:\n  os.system(each)",
        pytest.param(
            f"import os\nc = {dict.fromkeys(range(1000), 'ls')}\nos.system(c[a])  # pip", id="large"
        ),
        "import subprocess npm (((",
    ],
)
def test_other_code_is_left_alone(tmp_path, code):
    decision = decide_code(code, Situation(str(tmp_path)), rules)

    assert (decision.action, list(decision.notes)) == ("allow", [])


@pytest.mark.parametrize(
    ("process", "writes", "wanted"),
    [
        ("bash", ["ls\n", "npm ci\n"], "route"),
        ("cd a && env A=1 bash -o vi", ["npm ci\r"], "route"),
        ("bash", ["if true; then\n", "npm ci\n"], "route"),
        ("bash", ["npm ci"], "allow"),
        ("bash", ["np", "m ci\n"], "deny"),
        ("bash", ["npm \\\n", "ci\n"], "deny"),
        ("bash", ["npm ci", "\x04"], "deny"),
        ("bash", ["npx\x7fm ci\n"], "deny"),
        ("bash", ["echo \x15npm ci\n"], "deny"),
        ("bash", ["npm ci\x15ls\n"], "allow"),
        ("bash", ["cat > a <<E\n", "npm ci\n", "E\n"], "allow"),
        ("bash", ["echo 'a\n", "npm ci\n", "'\n"], "allow"),
        ("cat > notes", ["npm ci\n"], "allow"),
        ("npm create vite", ["yarn\n"], "allow"),
        ("./menu", ["npm install x\n"], "deny"),
        ("ssh host", ["yarn\n"], "deny"),
        ("python3", ["import subprocess as s\n", "s.run(['npm', 'ci'])\n"], "deny"),
        ("python3 -i", ["subprocess.run([\n", "  'npm', 'ci',\n", "])\n"], "deny"),
        ("python3", ["if a:\n", "  os.system('npm ci')\n"], "deny"),
        ("python3", ["print('npm ci')\n"], "allow"),
        ("ipython", ["%pip install x\n"], "deny"),
        ("ipython", ["!npm ci\n"], "deny"),
    ],
)
def test_typed_lines(tmp_path, process, writes, wanted):
    keyboard, decisions = Keyboard(listener_of(process)), []
    for keys in writes:
        decision = keyboard.decide(keys, Situation(str(tmp_path)), rules)
        decisions.append(decision.action)
        keyboard.receive(keys)

    assert decisions == ["allow"] * (len(writes) - 1) + [wanted]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["import subprocess as sp", "sp.run('npm ci', shell=True)"], "deny"),
        (["from subprocess import run as go", "go(['npm', 'ci'])"], "deny"),
        (["import subprocess\ngo = subprocess.run", "x = 1", "go(['npm', 'ci'])"], "deny"),
        (["c = ['npm']", "c += ['ci']", "subprocess.run(c)"], "deny"),
        (["c = ['npm']", "c.append('ci')", "subprocess.run(c)"], "deny"),
        (["if a:\n  c = 'npm ci'", "d = c", "os.system(d)"], "deny"),
        (["c = 'npm ci'", "os.system(c)\nc = 'ls'"], "deny"),
        (["def sh(c): os.system(c)", "def two(c): sh(c)", "two('npm ci')"], "deny"),
        (["for c in ['npm ci']: print(c)", "os.system(c)"], "deny"),
        (["c = 'npm ci'", "def sh(): os.system(c)", "sh()"], "deny"),
        (["import os\nos.chdir('web')\nos.system('sh setup.sh')"], "deny"),
        (["os.chdir('web')", "x = 1", "subprocess.run(['sh', 'setup.sh'])"], "deny"),
        (["os.chdir('web')", "os.chdir('..')", "os.system('sh web/setup.sh')"], "deny"),
        (["os.chdir('web')", "os.system('ls')"], "allow"),
        (["c = 'npm ci'", "def sh(c): os.system(c)", "sh('ls')"], "allow"),
        (["c = 'npm ci'", "for c in ['ls']: os.system(c)"], "allow"),
        (["c = 'npm ci'", "[os.system(c) for c in ['ls']]"], "allow"),
        (["def sh(c): return os.system(c)", "r = sh('go get x')", "print(r)"], "allow"),
        (["c = 'npm ci'", "c = 'ls'", "os.system(c)"], "allow"),
        (["c = 'npm ci'", "c = 'ls'\nos.system(c)"], "allow"),
        (["c = 'npm ci'", "print(c)"], "allow"),
        (["r = subprocess.run(['go', 'get', 'x'])", "print(r)"], "allow"),
        (["not python (", "print(1)"], "allow"),
    ],
)
def test_code_is_read_with_what_earlier_code_defined(tmp_path, cells, expected):
    (tmp_path / "web").mkdir()
    (tmp_path / "web/setup.sh").write_text("npm ci\n")
    definitions = Definitions()
    for cell in cells[:-1]:
        definitions.learn(cell, completed=True)
    code = definitions.needed_by(cells[-1]) + cells[-1]

    decision = decide_code(code, Situation(str(tmp_path)), rules)

    assert (decision.action, list(decision.notes)) == (expected, [])


def test_code_that_failed_may_not_have_replaced_a_value():
    definitions = Definitions()
    definitions.learn("c = 'npm ci'", completed=True)
    definitions.learn("1 / 0\nc = 'ls'", completed=False)

    assert definitions.needed_by("os.system(c)") == "c = 'npm ci'\nc = 'ls'\n"
