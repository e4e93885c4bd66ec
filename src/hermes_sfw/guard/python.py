"""The commands that Python code starts with literal arguments, as shell text."""

from __future__ import annotations

import ast
import re
import shlex
import textwrap
import warnings
from collections.abc import Iterator

from ..shell.syntax import HOLES, UNKNOWN

_STARTERS = re.compile(
    r"run|call|check_call|check_output|Popen|popen|system|get(?:status)?output"
    r"|create_subprocess_(?:exec|shell)|(?:posix_)?spawn[lvpe]*|exec[lv]p?e?"
)
_MAX_STEPS = 20


def commands(code: str) -> list[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(textwrap.dedent(HOLES.sub("_", code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # Python will not run it either
    return list(_Reader(list(ast.walk(tree))).commands())


class _Reader:
    def __init__(self, nodes: list[ast.AST]) -> None:
        self._calls = [node for node in nodes if isinstance(node, ast.Call)]
        self._values: dict[str, list[ast.expr]] = {}
        self._imports: dict[str, str] = {}
        self._steps = 0
        for node in nodes:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    self._values.setdefault(name, []).append(value)
                case ast.For(ast.Name(name), ast.List(items) | ast.Tuple(items)):
                    self._values.setdefault(name, []).extend(items)
                case ast.ImportFrom(module, aliases):
                    self._imports |= {a.asname or a.name: f"{module}.{a.name}" for a in aliases}

    def commands(self) -> Iterator[str]:
        for call in self._calls:
            path = self._path(call.func)
            name = path.rpartition(".")[2]
            given = [*call.args, *(k.value for k in call.keywords if k.arg in ("args", "cmd"))]
            is_pip = path.startswith("pip.") and name in ("main", "_main")
            if not given or not (is_pip or name == "run_module" or _STARTERS.fullmatch(name)):
                continue
            if re.match("exec[lv]|posix_spawn|spawn[lv]", name):
                given = given[1 + name.startswith("spawn") :]
            spread = name == "create_subprocess_exec" or re.match("execl|spawnl", name)
            for first in self._choices(ast.List(given) if spread else given[0]) if given else ():
                self._steps = 0
                value = self._value(first)
                if name == "run_module":
                    yield f"pip {UNKNOWN}" if value == "pip" else ""
                elif isinstance(value, list):
                    yield self._moved(call) + shlex.join(["pip"] * is_pip + value)
                else:
                    yield self._moved(call) + value

    def _moved(self, call: ast.Call) -> str:
        places = (self._value(keyword.value) for keyword in call.keywords if keyword.arg == "cwd")
        return "".join(f"cd {shlex.quote(p)}; " for p in places if isinstance(p, str))

    def _choices(self, node: ast.expr) -> list[ast.expr]:
        return self._values.get(getattr(node, "id", ""), [node])[:_MAX_STEPS]

    def _path(self, node: ast.expr) -> str:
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
        self._steps += isinstance(node, ast.Name | ast.BinOp | ast.Call)
        match node if self._steps < 10 * _MAX_STEPS else None:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name) if name in self._values:
                return self._value(self._values[name][0])
            case ast.JoinedStr(parts):
                return "".join(map(self._text, parts))
            case ast.FormattedValue(inner) | ast.Starred(inner):
                return self._value(inner)
            case ast.List(items) | ast.Tuple(items):
                values = map(self._value, items)
                return [word for v in values for word in ([v] if isinstance(v, str) else v)]
            case ast.BinOp(left, ast.Add(), right):
                a, b = self._value(left), self._value(right)
                if isinstance(a, str) and isinstance(b, str):
                    return (a + b)[:4096]
                return [word for v in (a, b) for word in ([v] if isinstance(v, str) else v)]
            case ast.BinOp(left, ast.Mod()):
                return re.sub(r"%(?:\(\w+\))?[sdr]", UNKNOWN, self._text(left))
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
        return "python" if self._path(node) == "sys.executable" else UNKNOWN
