"""The driver runs real Hermes."""

import pytest

from tests.support import tools
from tests.support.hermes import terminal

TOY = """
import json

def register(ctx):
    schema = {"name": "shout", "description": "Shout", "parameters": {"type": "object"}}
    ctx.register_tool("shout", "toy", schema, lambda args, **_: json.dumps(args["text"].upper()))
"""


@pytest.mark.parametrize("mode", ["oneshot", "chat"])
def test_a_conversation_on_the_local_backend(world, bare_hermes, mode):
    bare_hermes.add_plugin("toy", TOY)
    talk = bare_hermes.run(
        ("shout", {"text": "hello"}),
        lambda results: terminal(f"echo {results[0]}; pwd; command -v sfw pip"),
        terminal("command -v npm", background=True),
        ("process", {"action": "wait", "session_id": "$PROC"}),
        mode=mode,
    )
    _, foreground, _, background = talk.results
    expected = ["HELLO", world.project, world.bin / "sfw", world.python.with_name("pip")]
    assert foreground["output"].splitlines() == list(map(str, expected))
    assert str(world.bin / "npm") in background["output"]
    assert "shout" in str(talk.tools)  # later versions only list it in a description
    assert world.raw_hosts == []


def test_a_conversation_on_the_ssh_backend(world, remote, bare_hermes):
    remote.init("npm")
    bare_hermes.use_ssh(remote)
    talk = bare_hermes.run(terminal("echo $HOME && sfw npm install standin-good"))
    assert talk.results[0]["output"].startswith(str(remote.home))
    assert remote.find("standin-good")
    assert world.sfw.calls == []


def test_pip_installs_into_this_worlds_hermes_alone(world, bare_hermes):
    pip = [bare_hermes.python, "-m", "pip"]
    world.run([*pip, "install", "--no-index", "-f", tools.WHEELHOUSE, "flit_core"], check=True)
    assert world.find("flit-core", under=bare_hermes.venv)
    assert not list((tools.HERMES / tools.SITE_PACKAGES).glob("flit_core*"))
