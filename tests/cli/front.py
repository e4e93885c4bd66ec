"""Ways to reach the command line from a test."""

import json
import sys

from hermes_sfw.history.log import AuditLog
from tests.support import tools

ENTRY = tools.REPO / "src/hermes_sfw/__main__.py"
PROGRAM = [sys.executable, "-I", str(ENTRY)]
CHAT = """
import json, sys
from hermes_cli.plugins import get_plugin_command_handler, resolve_plugin_command_result
handler = get_plugin_command_handler("sfw")
print(json.dumps([resolve_plugin_command_result(handler(text)) for text in sys.argv[1:]]))
"""


def cli(world, *words, python=sys.executable, **options):
    return world.run([python, "-I", ENTRY, *words], **options)


def chat(hermes, *texts):
    """The answers to `/sfw TEXT`, through the registry that Hermes's own chats use."""
    return json.loads(hermes.world.run([hermes.python, "-c", CHAT, *texts], check=True).stdout)


def state(world):
    return world.hermes_home / "plugin-data/hermes-sfw"


def log_of(world):
    return AuditLog(str(state(world) / "audit.jsonl"))
