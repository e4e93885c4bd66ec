"""The source's shape: imports point one way, and everything public says what it is for."""

import ast
import sys
from pathlib import Path

import pytest

from hermes_sfw.managers import BY_PROGRAM, GRAMMARS

SOURCE = Path(__file__).parents[1] / "src/hermes_sfw"
# From the lowest to the highest. Each name may import itself, and those on earlier lines.
LAYERS = [
    ["text"],
    ["result", "config", "profile"],
    ["shell"],
    ["managers"],
    ["policy"],
    ["runtime"],
    ["firewall"],
    ["sandbox"],
    ["history"],
    ["install"],
    ["manager", "guard"],
    ["tasks"],
    ["hermes"],
    ["cli", "dashboard"],
    ["__init__", "__main__"],
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
# Hermes's own modules, which only `hermes/` may import.
HOST = {"agent", "gateway", "hermes_cli", "hermes_constants", "model_tools", "tools"}
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@pytest.fixture(scope="module")
def modules():
    """The syntax tree of each module, by its path in the package."""
    paths = sorted(SOURCE.rglob("*.py"))
    return {path.relative_to(SOURCE): ast.parse(path.read_bytes()) for path in paths}


def layer_of(path):
    return path.parts[0].removesuffix(".py")


def imported_layers(path, node):
    """The top-level names that a relative import reaches."""
    folders = path.parent.parts
    if node.level > len(folders) + 1:
        return ["what is outside the package"]
    target = list(folders[: len(folders) + 1 - node.level])
    target += node.module.split(".") if node.module else []
    if target:
        return target[:1]
    # The version is a constant, and reading it loads nothing.
    names = [alias.name for alias in node.names if alias.name != "__version__"]
    return [name if name in RANK else "__init__" for name in names]


def wrong_imports(path, tree):
    """A line for each import that points up or sideways, or leaves the standard library."""
    own = layer_of(path)
    lower = {name for name in RANK if RANK[name] < RANK[own]}
    outside = sys.stdlib_module_names | (HOST if own == "hermes" else set())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            wrong = {alias.name.partition(".")[0] for alias in node.names} - outside
        elif isinstance(node, ast.ImportFrom) and not node.level:
            wrong = {node.module.partition(".")[0]} - outside
        elif isinstance(node, ast.ImportFrom):
            wrong = set(imported_layers(path, node)) - lower - {own}
        else:
            continue
        yield from (f"{path}:{node.lineno} imports {name}" for name in sorted(wrong))


def inherited_methods(node, classes):
    """The names of the methods that a class gets from its bases among `classes`."""
    for base in node.bases:
        name = ast.unparse(base).partition("[")[0].rpartition(".")[2]
        for parent in classes:
            if parent.name == name and parent is not node:
                yield from (each.name for each in parent.body if isinstance(each, FUNCTIONS))
                others = [each for each in classes if each is not node]
                yield from inherited_methods(parent, others)


def undocumented(modules):
    """A line for each module, class and public function that has no docstring."""
    nodes = (node for tree in modules.values() for node in ast.walk(tree))
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]

    def within(path, scope, exempt=()):
        for node in scope.body:
            is_class = isinstance(node, ast.ClassDef)
            is_public = isinstance(node, FUNCTIONS) and not node.name.startswith("_")
            if is_class or (is_public and node.name not in exempt):
                if not ast.get_docstring(node):
                    yield f"{path}:{node.lineno} {node.name}"
            if is_class:
                yield from within(path, node, set(inherited_methods(node, classes)))

    for path, tree in modules.items():
        if not ast.get_docstring(tree):
            yield str(path)
        yield from within(path, tree)


def test_the_top_level_holds_the_layers_and_nothing_else(modules):
    assert set(map(layer_of, modules)) == set(RANK)


def test_no_two_managers_claim_one_program():
    assert sorted(name for each in GRAMMARS for name in each.programs) == sorted(BY_PROGRAM)


def test_no_two_managers_claim_one_cache():
    variables = [each.closed_cache for each in GRAMMARS if each.closed_cache]
    assert sorted(variables) == sorted(set(variables))


def test_imports_point_one_way(modules):
    wrong = [line for path, tree in modules.items() for line in wrong_imports(path, tree)]
    assert not wrong, "\n".join(wrong)


def test_every_module_class_and_public_function_has_a_docstring(modules):
    missing = list(undocumented(modules))
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize(
    "path, code, wrong",
    [
        ("policy/rules.py", "import os.path; from . import locks; from ..text import redact", None),
        ("policy/rules.py", "from ..guard.scan import Scan", "guard"),
        ("policy/rules.py", "def late(): from .. import config, cli", "cli"),
        ("policy/__init__.py", "from ..runtime import process", "runtime"),
        ("policy/rules.py", "from .. import SFWManager", "__init__"),
        ("policy/rules.py", "from hermes_sfw.text import redact", "hermes_sfw"),
        ("policy/rules.py", "import yaml", "yaml"),
        ("managers/node/npm.py", "from ..model import Fact", None),
        ("managers/node/npm.py", "from ...policy import rules", "policy"),
        ("config.py", "from .result import Refusal", "result"),
        ("hermes/compat.py", "import hermes_cli.config", None),
        ("cli/doctor.py", "import hermes_cli.config", "hermes_cli"),
        ("__init__.py", "from . import cli", None),
    ],
)
def test_a_wrong_import_is_caught(path, code, wrong):
    found = list(wrong_imports(Path(path), ast.parse(code)))
    assert found == ([f"{path}:1 imports {wrong}"] if wrong else [])


def test_a_missing_docstring_is_caught():
    code = """
class Base:
    'Says what it is.'
    def parse(self): 'Says what it does.'
class Child(Base):
    def parse(self): pass
    def added(self): pass
    def _private(self): pass
def public(): pass
"""
    found = list(undocumented({"a.py": ast.parse(code)}))
    assert found == ["a.py", "a.py:5 Child", "a.py:7 added", "a.py:9 public"]
