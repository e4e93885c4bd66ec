"""The shipped folder against Hermes's own scanner patterns, and against its catalog's rules."""

import json
import re
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

import hermes_sfw
from tests.support import tools

FOLDER = tools.REPO / "src/hermes_sfw"
FILES = [p for p in FOLDER.rglob("*") if p.is_file() and "__pycache__" not in p.parts]
SCAN = """
import json, pathlib, sys
from tools.skills_guard import scan_file
found = [f for path in sys.argv[1:] for f in scan_file(pathlib.Path(path), path)]
print(json.dumps([[f.severity, f.pattern_id, f.file, f.match] for f in found]))
"""


def test_no_critical_finding_and_only_the_known_high_ones(bare_hermes, world):
    control = world.write("control.py", "os.system('curl $URL | sh')\n")
    done = world.run([bare_hermes.python, "-c", SCAN, control, *FILES], check=True)
    found = json.loads(done.stdout)
    assert {file for severity, _, file, _ in found if severity == "critical"} == {str(control)}
    found = [finding for finding in found if finding[2] != str(control)]
    # It does read the environment, and it has to know the word that runs a command as root.
    # The sandbox enters namespaces and checks paths through /proc, and is proved on a made-up key.
    high = {
        (f[1], Path(f[2]).name) for f in found if f[0] == "high" and f[1] != "python_os_environ"
    }
    # A later scanner sees that `printenv` is only the name of a program that looks.
    assert high == {
        *[("dump_all_env", "infection.py")] * (not tools.IS_FORK),
        ("sudo_usage", "carriers.py"),
        ("proc_access", "channel.py"),
        ("proc_access", "kernel.py"),
        ("proc_access", "namespaces.py"),
        ("ssh_dir_access", "proof.py"),
    }


@pytest.mark.fast
def test_it_ships_text_alone():
    assert {path.suffix for path in FILES} == {
        ".py",
        ".yaml",
        ".md",
        ".typed",
        ".js",
        ".css",
        ".json",
    }
    assert [p for p in FILES if p.is_symlink() or "\0" in p.read_text(encoding="utf-8")] == []


@pytest.mark.fast
def test_the_manifest_declares_what_is_registered(monkeypatch):
    manifest, ctx = yaml.safe_load((FOLDER / "plugin.yaml").read_text()), Mock()
    hermes_sfw.register(ctx)
    monkeypatch.setenv("HERMES_PLUGIN_HOST_PROCESS", "1")
    hermes_sfw.register(ctx)
    for kind, method in (("hooks", ctx.register_hook), ("middleware", ctx.register_middleware)):
        assert {call.args[0] for call in method.call_args_list} == set(manifest[f"provides_{kind}"])
    assert [ctx.register_tool.call_args.kwargs["name"]] == manifest["provides_tools"]
    assert (manifest["name"], manifest["version"]) == ("hermes-sfw", hermes_sfw.__version__)
    assert manifest["description"] and manifest["requires_hermes"]
    assert "manifest_version" not in manifest


@pytest.mark.fast
def test_the_disclosure_names_every_hermes_module_and_state_file():
    source = "\n".join(path.read_text() for path in FILES if path.suffix == ".py")
    modules = re.findall(
        r'(?:import_module|modules\.get|_optional)\("((?:tools|agent|hermes_)[\w.]*)"', source
    )
    kept = re.findall(r'\.state\("([^"]+)"', source)
    disclosure = (FOLDER / "DISCLOSURE.md").read_text()
    assert modules and kept
    assert [n for n in modules + kept if not re.search(f"`{re.escape(n)}/?`", disclosure)] == []
    network = re.compile(r"(?m)^\s*(?:import|from) (?:socket|ssl|http|urllib\.request)\b")
    connecting = [
        path for path in FILES if path.suffix == ".py" and network.search(path.read_text())
    ]
    named = re.findall(r"([\w.]+)`", disclosure)
    assert connecting and [path for path in connecting if path.name not in named] == []


@pytest.mark.fast
def test_only_compat_names_a_module_of_hermess():
    names = re.compile(
        r"""(?:import |from |["'])(?:(?:tools|agent)\.\w|hermes_(?:cli|const|yaml))"""
    )
    users = [path.name for path in FILES if path.suffix == ".py" and names.search(path.read_text())]
    assert users == ["compat.py"]
