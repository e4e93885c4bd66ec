"""Hostile texts of any length, for the tests of the limits and for the benchmark."""


def _repeated(unit, before="", after=""):
    return lambda size: before + unit * ((size - len(before + after)) // len(unit)) + after


def _in_halves(before, first, between, second, after=""):
    return lambda size: _repeated(first, before, between)(size // 2) + _repeated(second, "", after)(
        size // 2
    )


_PYTHON = "python3 <<'E'\nimport subprocess\n"
SHAPES = {
    "list": _repeated("echo a; ", after="npm ci"),
    "and-or list": _repeated("true && ", after="npm ci"),
    "pipeline": _repeated("cat | ", after="npm ci"),
    "pipeline of shells": _repeated("cat | sh | ", after="npm ci"),
    "pipeline of groups": _repeated("{ a; } >b | ", after="npm ci"),
    "arguments": _repeated(" a", "npm install"),
    "options": _repeated(" --a", "pip install"),
    "one word": _repeated("a''", "npm install "),
    "commas in braces": _repeated(",", "npm install {"),
    "installs": _repeated("npm i a; "),
    "installs in one string": _repeated("npm i a; ", "bash -c '", "'"),
    "installs behind one prefix": _repeated("npm i a; ", "echo '", "' | sh"),
    "package scripts": _repeated("npm run a; "),
    "heredocs": _repeated("cat <<E\na\nE\n", after="npm ci"),
    "heredocs on one line": _repeated("<<E ", "npm ci "),
    "near ends of a heredoc": _repeated("EE\\\n", "cat <<E\n", "\nE\nnpm ci"),
    "indented heredoc": _repeated("\t: $a\n", "bash <<-E\n", "npm ci\nE"),
    "unclosed quote": _repeated("npm ci ", 'echo "'),
    "unclosed quote, no install": _repeated("npm ls ", "echo '"),
    "unclosed subscripts": _repeated("a[;", after="npm ci"),
    "false arithmetic": _repeated("((a); b); ", after="npm ci"),
    "substitutions": _repeated("$(a)", "npm ci "),
    "backticks": _repeated("`a`", "npm ci "),
    "continuations": _repeated("\\\n", "npm ", "ci"),
    "blanks": _repeated(" ", "echo", "`npm ci`"),
    "comments": _repeated("#", "npm ci ", "\nls"),
    "directories": _repeated("cd a; ", after="npm ci"),
    "doubling variable": _repeated("a=$a$a; ", "a=npm; ", "$a ci"),
    "function calls": _in_halves("f() { ", "a; ", "}; ", "f npm; "),
    "appended script": _repeated("echo a >>s; sh s; ", after="npm ci"),
    "sourced again": _in_halves("echo '", "a; ", "' >s; ", ". s; ", "npm ci"),
    "find": _repeated(r" -exec sh -c a \;", "npm ci; find ."),
    "subshells": _repeated("( ", after="npm ci"),
    "nested substitutions": _repeated('"$(', after="npm ci"),
    "nested expansions": _repeated("${a:-", after="npm ci"),
    "nested arithmetic": _repeated("$((", after="npm ci"),
    "carriers": _repeated("env ", after="npm ci"),
    "loose carriers": _repeated("docker run sh ", after="npm ci"),
    "evals": _repeated("eval ", after="npm ci"),
    "yarn foreach": _repeated("workspaces foreach ", "yarn ", "add a"),
    "python calls": _repeated("subprocess.run(['npm', 'ci'])\n", _PYTHON, "E"),
    "python reuse": _in_halves(
        _PYTHON + "a = ['npm', ", "'a', ", "]\n", "subprocess.run(a)\n", "E"
    ),
    "broken python": _repeated("a(b", _PYTHON, " npm\nE"),
}
