"""The commands that Python code starts with literal arguments, as shell text."""

from __future__ import annotations

import ast
import re
import shlex
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from ..shell.syntax import HOLES, UNKNOWN

_STARTERS = re.compile(
    r"run|call|check_call|check_output|Popen|popen|system|get(?:status)?output"
    r"|create_subprocess_(?:exec|shell)|(?:posix_)?spawn[lvpe]*|exec[lv]p?e?"
)
_CALL = re.compile(r"(?<![\w.])[\w.]++\((?>(?:[^()]|\([^()]{0,200}\)){0,1000})\)")
_RUNNERS = ("", "subprocess", "pexpect")  # other objects have a `run` too
_MAX_STEPS = 200
_MAX_MOVES = 8
_MAX_TEXT = 4096
_MAX_ENTRIES = 100  # of a table that is looked into
_ANYTHING = ast.Constant(None)  # an expression whose value is not known
_NODE_COST = 8  # in the units of `spend`


def commands(code: str, spend: Callable[[int], None]) -> list[str]:
    """The shell commands that `code` starts; `spend` is told of the work, and may raise."""
    code = HOLES.sub("_", code)
    nodes = _nodes(textwrap.dedent(code))
    if not nodes:  # a newer Python may accept it, and a prompt goes on after a bad line
        lines = code.splitlines()
        statements = [*lines, *(call[0] for call in _CALL.finditer(code))]
        nodes = [node for text in statements if "(" in text for node in _nodes(text.strip())]
    return list(dict.fromkeys(_Reader(nodes, spend).commands()))


def parse(code: str) -> ast.Module | None:
    """The code's syntax tree, or None if this Python cannot read it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def starts_a_process(statement: ast.stmt) -> bool:
    """Whether it calls something that is named like `subprocess.run` or `os.system`."""
    called = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(_STARTERS.fullmatch(_last_name(function)) for function in called)


def changes_directory(call: ast.Call) -> bool:
    """Whether it calls something that is named like `os.chdir`."""
    return _last_name(call.func) == "chdir"


def _last_name(function: ast.expr) -> str:
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _nodes(code: str) -> list[ast.AST]:
    module = parse(code)
    return list(ast.walk(module)) if module else []


class _Reader:
    """Works out the arguments of a script's calls from its literals and assignments."""

    def __init__(self, nodes: list[ast.AST], spend: Callable[[int], None]) -> None:
        self._calls = [node for node in nodes if isinstance(node, ast.Call)]
        self._values: dict[str, list[ast.expr]] = {}
        self._imports: dict[str, str] = {}
        self._steps = 0  # taken for the current reading; a name can be defined by itself
        self._choice = 0  # which of its values each name has in the current reading
        self._choices = 0  # the most values that any name has had so far
        self._spend = spend
        functions = {node.name: node.args for node in nodes if isinstance(node, ast.FunctionDef)}
        for node in nodes:
            self._learn(node)
        for call in self._calls:
            if parameters := functions.get(getattr(call.func, "id", "")):
                self._bind(parameters, call)

    def _bind(self, parameters: ast.arguments, call: ast.Call) -> None:
        """Give the parameters of the script's own function the arguments of one call."""
        for parameter, argument in zip(parameters.args, call.args, strict=False):
            self._add(parameter.arg, argument)
        if parameters.vararg:
            self._add(parameters.vararg.arg, ast.List(call.args[len(parameters.args) :]))

    def _add(self, name: str, *values: ast.expr) -> None:
        self._spend(len(values))
        self._values.setdefault(name, []).extend(values)

    def _learn(self, node: ast.AST) -> None:
        """Remember what an assignment, a loop or an import gives to a name."""
        match node:
            case ast.Assign([ast.Name(name)], value):
                self._add(name, value)
                if isinstance(value, ast.Attribute | ast.Name):  # as in `sh = subprocess.run`
                    self._imports.setdefault(name, self._path(value))
            case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self._add(name, value)
            case ast.For(ast.Name(name), items) | ast.comprehension(ast.Name(name), items):
                self._add(name, *self._iterated(items))
            case ast.For(ast.Tuple([_, ast.Name(name)]), ast.Call(ast.Attribute(table, "items"))):
                self._add(name, *self._entries(table))
            case ast.AugAssign(ast.Name(name), ast.Add(), value):
                self._extend(name, value)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "extend" | "append"), [value])):
                self._extend(name, value)
            case ast.Import(aliases):
                self._imports |= {alias.asname: alias.name for alias in aliases if alias.asname}
            case ast.ImportFrom(module, aliases):
                self._imports |= {a.asname or a.name: f"{module}.{a.name}" for a in aliases}

    def _literals(self, node: ast.expr) -> list[ast.expr]:
        """What a name has been given, or else the expression itself."""
        literals = self._values.get(getattr(node, "id", "")) or [node]
        self._spend(len(literals))
        return literals

    def _iterated(self, node: ast.expr) -> list[ast.expr]:
        """What a loop gets from a literal list, or from a dictionary's `values()`."""
        match node:
            case ast.Call(ast.Attribute(table, "values"), []):
                return self._entries(table)
        return list(getattr(self._literals(node)[0], "elts", ()))

    def _entries(self, table: ast.expr, key: ast.expr | None = None) -> list[ast.expr]:
        """What a list or a dictionary may hold under `key`: anything too, since it can change."""
        entries = []
        for literal in self._literals(table):
            values = (
                literal.values if isinstance(literal, ast.Dict) else getattr(literal, "elts", [])
            )
            if len(values) <= _MAX_ENTRIES:
                self._spend(len(values))
                entries += _under(key, literal, values)
        return [*entries, _ANYTHING]

    def _extend(self, name: str, value: ast.expr) -> None:
        if values := self._values.get(name):
            values[-1] = ast.BinOp(values[-1], ast.Add(), value)

    def commands(self) -> Iterator[str]:
        """The shell text of each call that starts a process."""
        moves = self._moves()
        for call in self._calls:
            path = self._path(call.func)
            argument = _command_argument(call, path)
            if argument is None:
                continue
            for command in self._commands_of(call, path, argument):
                yield from (move + command for move in moves)

    def _moves(self) -> list[str]:
        """The `cd`s that may come before any call: none, the first `chdir`, the first two, …"""
        calls = [call for call in self._calls if call.args and changes_directory(call)]
        calls.sort(key=lambda call: (call.lineno, call.col_offset))
        self._steps = 0
        steps = [f"cd {shlex.quote(self._text(call.args[0]))}; " for call in calls[-_MAX_MOVES:]]
        return ["", *accumulate(steps)]

    def _commands_of(self, call: ast.Call, path: str, argument: ast.expr) -> Iterator[str]:
        owner, _, name = path.rpartition(".")
        may_use_shell = any(keyword.arg in ("shell", None) for keyword in call.keywords)
        takes_text = may_use_shell or name not in ("run", "call") or owner in _RUNNERS
        for value in self._readings(argument):
            if name == "run_module":
                yield f"pip {UNKNOWN}" if value == "pip" else ""
            elif isinstance(value, list) and not (may_use_shell and len(value) == 1):
                argv = ["pip", *value] if _is_pip_main(path) else value
                yield self._moved(call) + shlex.join(argv)
            elif takes_text:
                yield self._moved(call) + "".join(value)

    def _readings(self, node: ast.expr) -> Iterator[str | list[str]]:
        """One for each value that a name in `node` is given, since branches are not followed."""
        self._choice, self._choices = 0, 1
        while self._choice < self._choices:
            self._steps = 0
            yield self._value(node)
            self._choice += 1

    def _chosen(self, nodes: list[ast.expr]) -> str | list[str]:
        self._choices = max(self._choices, len(nodes))
        return self._value(nodes[min(self._choice, len(nodes) - 1)])

    def _moved(self, call: ast.Call) -> str:
        """The `cd` that stands for a `cwd=` argument."""
        places = (self._value(keyword.value) for keyword in call.keywords if keyword.arg == "cwd")
        return "".join(f"cd {shlex.quote(p)}; " for p in places if isinstance(p, str))

    def _path(self, node: ast.expr) -> str:
        """The dotted name of `node`, with import aliases resolved."""
        names = []
        while hasattr(node, "attr") and hasattr(node, "value"):
            names.append(node.attr)
            node = node.value
        name = getattr(node, "id", "")
        return ".".join([self._imports.get(name, name), *reversed(names)])

    def _text(self, node: ast.expr) -> str:
        value = self._value(node)
        return value if isinstance(value, str) else UNKNOWN

    def _value(self, node: ast.expr) -> str | list[str]:
        """The string or the list of strings that `node` gives, with UNKNOWN for the rest."""
        if isinstance(node, ast.Name | ast.BinOp | ast.Call | ast.Subscript):
            self._steps += 1
        self._spend(_NODE_COST)
        if self._steps < _MAX_STEPS and (value := self._evaluated(node)) is not None:
            return value
        return "python" if self._path(node) == "sys.executable" else UNKNOWN

    def _evaluated(self, node: ast.expr) -> str | list[str] | None:
        match node:
            case ast.Constant(str(text)):
                self._spend(len(text) // 8)
                return text
            case ast.Name(name) if self._values.get(name):
                return self._chosen(self._values[name])
            case ast.IfExp(_, first, second):
                return self._chosen([first, second])
            case ast.JoinedStr(parts):
                return "".join(map(self._text, parts))
            case ast.FormattedValue(inner) | ast.Starred(inner):
                return self._value(inner)
            case ast.List(items) | ast.Tuple(items):
                return _flattened(map(self._value, items))
            case ast.BinOp(left, ast.Add(), right):
                return _added(self._value(left), self._value(right))
            case ast.BinOp(left, ast.Mod()):
                return re.sub(r"%(?:\(\w+\))?[sdr]", UNKNOWN, self._text(left))
            case ast.Subscript(table, key) if not isinstance(key, ast.Slice):
                return self._chosen(self._entries(table, key))
            case ast.Call(ast.Attribute(table, "get"), [key, *default]):
                return self._chosen([*default, *self._entries(table, key)])
            case ast.Call():
                return self._returned(node)
        return None

    def _returned(self, call: ast.Call) -> str | list[str] | None:
        """The result of one of the few calls that build a command line."""
        match call:
            case ast.Call(ast.Attribute(owner, "format")):
                return re.sub(r"\{[^{}]*\}", UNKNOWN, self._text(owner))
            case ast.Call(ast.Attribute(_, "join"), [words]):
                joined = self._value(words)
                return " ".join(joined) if isinstance(joined, list) else UNKNOWN
            case ast.Call(ast.Attribute(owner, "split"), []):
                return self._text(owner).split()
            case ast.Call(function, [argument]) if self._path(function) == "shlex.split":
                return self._text(argument)
            case ast.Call(function, [argument]) if self._path(function) in ("str", "shutil.which"):
                return self._value(argument)
        return None


def _under(key: ast.expr | None, table: ast.expr, values: list[ast.expr]) -> list[ast.expr]:
    """The value that a literal key picks from a literal table, or else all its `values`."""
    keys: list[object] = list(range(len(values)))
    if isinstance(table, ast.Dict):
        keys = [getattr(each, "value", None) for each in table.keys]
    if isinstance(key, ast.Constant) and key.value in keys:
        return [values[keys.index(key.value)]]
    return values


def _is_pip_main(path: str) -> bool:
    return path.startswith("pip.") and path.endswith((".main", "._main"))


def _command_argument(call: ast.Call, path: str) -> ast.expr | None:
    """The expression that holds the command, if the function called `path` starts one."""
    name = path.rpartition(".")[2]
    if not (_is_pip_main(path) or name == "run_module" or _STARTERS.fullmatch(name)):
        return None
    given = [*call.args, *(each.value for each in call.keywords if each.arg in ("args", "cmd"))]
    if name.startswith(("spawnl", "spawnv")):
        given = given[2:]  # after the mode and the program's path
    elif name.startswith(("execl", "execv", "posix_spawn")):
        given = given[1:]  # after the program's path
    if not given:
        return None
    if name.startswith(("create_subprocess_exec", "execl", "spawnl")):  # a word per argument
        return ast.List(given)
    return given[0]


def _added(left: str | list[str], right: str | list[str]) -> str | list[str]:
    if isinstance(left, str) and isinstance(right, str):
        return (left + right)[:_MAX_TEXT]
    return _flattened([left, right])


def _flattened(values: Iterable[str | list[str]]) -> list[str]:
    words: list[str] = []
    for value in values:
        words += [value] if isinstance(value, str) else value
    return words
