"""What a Python interpreter remembers from one piece of code to the next."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .python import changes_directory, parse, starts_a_process

_MAX_NAMES = 2000
_MAX_PER_NAME = 8
_MAX_LENGTH = 20_000  # of one statement
# What holds for all later code is kept under two names that no variable can have.
_STAR_IMPORTS, _DIRECTORY = "*", "."
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BINDINGS = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, *_SCOPES)


class Definitions:
    """The imports, assignments and functions of earlier code, by the name that each defines.

    After `import subprocess as sp`, later code that says `sp.run(…)` is read with that import
    in front of it.
    """

    def __init__(self) -> None:
        self._statements: dict[str, list[tuple[int, str]]] = {}  # each with its number
        self._count = 0
        self._functions: set[str] = set()

    def learn(self, code: str, completed: bool) -> None:
        """Take note of code that has run. Unless it `completed`, an older value may still hold."""
        module = parse(code)
        if module is None:
            return
        top_level = set(module.body)
        for statement in _statements(module):
            if isinstance(statement, _SCOPES):
                self._functions.add(statement.name)
            elif starts_a_process(statement) or _called(statement) & self._functions:
                continue  # it has run, and must not be judged again
            names = _defined(statement)
            if not names or len(text := ast.unparse(statement)) > _MAX_LENGTH:
                continue
            self._count += 1
            replaces = completed and statement in top_level and _rebinds(statement)
            for name in names:
                earlier = self._statements.pop(name, [])
                if replaces and name != _STAR_IMPORTS and name not in _used(statement):
                    earlier = []
                self._statements[name] = [*earlier, (self._count, text)][-_MAX_PER_NAME:]
        for name in list(self._statements)[:-_MAX_NAMES]:
            del self._statements[name]
            self._functions.discard(name)

    def needed_by(self, code: str) -> str:
        """The earlier statements that `code` builds on, in their order."""
        module = parse(code) if self._statements else None
        if module is None:
            return ""
        wanted, own = {_STAR_IMPORTS, _DIRECTORY}, set[str]()
        for statement in module.body:
            wanted |= _used(statement) - own
            if _rebinds(statement):
                own |= _defined(statement)
        needed: set[tuple[int, str]] = set()
        pending = list(wanted)
        while pending:
            for number, text in self._statements.get(pending.pop(), ()):
                needed.add((number, text))
                further = _used(ast.parse(text)) - wanted
                wanted |= further
                pending += further
        return "".join(f"{text}\n" for _, text in sorted(needed))


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """The statements that run at the top level, also inside `if`, `try` and the like."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.For):  # without its body, whose statements come by themselves
            yield ast.copy_location(ast.For(child.target, child.iter, [ast.Pass()], []), child)
        elif isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, (*_SCOPES, ast.expr)):
            yield from _statements(child)


def _rebinds(statement: ast.stmt) -> bool:
    return isinstance(statement, _BINDINGS)


def _defined(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Assign(targets):
            return {target.id for target in targets if isinstance(target, ast.Name)}
        case ast.AnnAssign(ast.Name(name)) | ast.AugAssign(ast.Name(name)):
            return {name}
        case ast.For(ast.Name(name)):
            return {name}
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"))):
            return {name}
        case ast.Expr(ast.Call() as call) if changes_directory(call):
            return {_DIRECTORY}
    return set()


def _called(statement: ast.stmt) -> set[str]:
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return {call.func.id for call in calls if isinstance(call.func, ast.Name)}


def _used(root: ast.AST) -> set[str]:
    """The names that code takes from the code before it."""
    used = _defined(root) if isinstance(root, ast.AugAssign) else set()
    pending = [(root, frozenset[str]())]
    while pending:
        node, own = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id not in own:
            used.add(node.id)
        inner = own | _local_names(node)
        for child in ast.iter_child_nodes(node):
            # Defaults, and what a loop runs over, are worked out before the names are given.
            is_outside = isinstance(child, ast.arguments | ast.comprehension)
            is_outside |= child is getattr(node, "iter", None)
            pending.append((child, own if is_outside else inner))
    return used


def _local_names(node: ast.AST) -> set[str]:
    """The parameters of a function, or the variables of a loop."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        return {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", [])
    return {loop.target.id for loop in loops if isinstance(loop.target, ast.Name)}
