"""Drive the real Hermes CLI inside a world, offline, with a scripted model."""

import compileall
import functools
import json
import shutil
import time
from contextlib import closing
from dataclasses import dataclass

import yaml

from . import ssh, tools, venvs
from .model import ScriptedModel

PLUGIN = "hermes-sfw"
MODES = {"oneshot": ["-z", "go"], "chat": ["chat", "-Q", "-q", "go"]}
OFFLINE_CONFIG = {
    "model": {
        "provider": "custom",
        "default": "scripted",
        "api_key": "unused",
        "context_length": 200_000,
    },
    "agent": {"environment_probe": False},  # it starts pip twice, for one line of the prompt
    "approvals": {"mode": "manual"},
    "compression": {"enabled": False},
    "model_catalog": {"enabled": False},
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    "terminal": {"backend": "local"},
    "updates": {"check": False},
}
OFFLINE_ENV = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "HERMES_DISABLE_LAZY_INSTALLS": "1",
    "NO_PROXY": "127.0.0.1",  # or Hermes would ask the world's dead proxy for the model
}
STOP_BUTTON = """
import os, threading, time
from tools.interrupt import set_interrupt

def press(thread):
    while not os.path.exists({path!r}):
        time.sleep(0.02)
    set_interrupt(True, thread)

def stoppable(handler):
    def run(*arguments, **ids):
        threading.Thread(target=press, args=[threading.get_ident()], daemon=True).start()
        try:
            return handler(*arguments, **ids)
        finally:
            set_interrupt(False)
    return run

def wrap(**_):
    # The flag belongs to the tool's own thread, which only its handler knows.
    from tools.registry import registry
    tool = registry.get_entry("sfw")
    tool.handler = stoppable(tool.handler)

def register(ctx):
    ctx.register_hook("on_session_start", wrap)
"""
# Later versions batch terminal calls only when the desktop app is there to show their questions.
AS_DESKTOP = """
import sys
from hermes_cli.main import main
import gateway.session_context as context, tools.approval as approval

get = context.get_session_env
context.get_session_env = lambda name, *rest: (
    "desktop" if name == "HERMES_SESSION_SOURCE" else get(name, *rest)
)
approval._gateway_notify_cb = lambda session: print
sys.exit(main())
"""


def terminal(command, **arguments):
    return "terminal", {"command": command, **arguments}


def sfw(command, **arguments):
    return "sfw", {"action": "run", "command": command, **arguments}


@dataclass(frozen=True)
class Conversation:
    texts: list[str]  # each tool result as the model saw it
    tools: dict[str, dict]  # the schemas on offer, by name
    messages: list[dict]
    output: str

    @property
    def results(self):
        """The JSON that each tool result starts with."""
        return [json.JSONDecoder().raw_decode(text)[0] for text in self.texts]


class Hermes:
    """`venv` is this world's own and borrows Hermes from .tools, so pip may install into it."""

    def __init__(self, world, with_plugin=True):
        shared = tools.HERMES / tools.SITE_PACKAGES
        if not shared.is_dir():
            raise tools.MissingTool("Hermes is not installed: see scripts/setup")
        self.world, self.home = world, world.hermes_home
        self.venv = world.venv(world.root / "agent-venv", borrow=[shared])
        self.python = self.venv / "bin/python"
        if (tools.HERMES / "locales").exists():
            (self.venv / "locales").symlink_to(tools.HERMES / "locales")
        world.link(venvs.add_script(self.venv, "hermes", "hermes_cli.main"))
        world.env |= OFFLINE_ENV
        self.configure(OFFLINE_CONFIG)
        self._fill_caches(next(shared.glob("hermes_agent*.dist-info")).stem.partition("-")[2])
        if with_plugin:
            shutil.copytree(_compiled_source(), self.home / "plugins" / PLUGIN)
            self.enable(PLUGIN)

    @property
    def config(self):
        path = self.home / "config.yaml"
        return yaml.safe_load(path.read_text()) if path.exists() else {}

    def configure(self, changes):
        """Merge into config.yaml."""
        self.world.write(self.home / "config.yaml", yaml.safe_dump(_merge(self.config, changes)))

    def settings(self, **settings):
        self.configure({"plugins": {"entries": {PLUGIN: {"settings": settings}}}})

    def enable(self, name):
        enabled = self.config.get("plugins", {}).get("enabled", [])
        self.configure({"plugins": {"enabled": [*enabled, name]}})

    def add_plugin(self, name, source):
        """Enable a directory plugin whose __init__.py is `source`."""
        self.world.write(self.home / "plugins" / name / "plugin.yaml", f"name: {name}\n")
        self.world.write(self.home / "plugins" / name / "__init__.py", source)
        self.enable(name)

    def stop_when(self, path):
        """Set Hermes's own flag for the user's stop once a file exists."""
        self.add_plugin("stop-button", STOP_BUTTON.format(path=str(path)))

    def act_as_desktop(self):
        """Have the CLI treat the terminal calls of one turn as the desktop app's are treated."""
        self.world.write(self.venv / "bin/hermes", f"#!{self.python}{AS_DESKTOP}", executable=True)

    def use_ssh(self, remote):
        """Switch to the ssh backend, with another world as the remote machine."""
        ssh.connect(self.world, remote)
        login = {"ssh_host": "remote.example", "ssh_user": "agent", "cwd": str(remote.project)}
        self.configure({"terminal": {"backend": "ssh", **login}})

    def cli(self, *arguments, **options):
        """Run `hermes ARGUMENTS`; the options are those of World.run."""
        self.world.keep_path_on_login((options.get("env") or {}).get("PATH"))
        done = self.world.run([self.venv / "bin/hermes", *arguments], **options)
        if self.world.escapes:
            raise RuntimeError(f"traffic beyond loopback: {self.world.escapes}")
        return done

    def run(self, *steps, mode="oneshot", **options):
        """One conversation; see ScriptedModel for steps. Approvals apply in mode "chat" only."""
        with closing(ScriptedModel(steps)) as model:
            self.configure({"model": {"base_url": model.url}})
            done = self.cli(*MODES[mode], **options)
        if model.failure:
            raise model.failure
        output = done.stdout + done.stderr
        if done.returncode or model.steps or not model.messages:
            raise RuntimeError(f"Hermes stopped early, exit code {done.returncode}:\n{output}")
        return Conversation(model.results, model.tools, model.messages, output)

    def _fill_caches(self, version):
        """Hermes refreshes these from the internet unless they are recent."""
        caches = {
            ".update_check": {"ts": time.time(), "ver": version, "rev": None, "behind": 0},
            "models_dev_cache.json": {"scripted": {"models": {}}},
            "cache/openrouter_model_metadata.json": {"scripted": {"context_length": 200_000}},
        }
        for name, content in caches.items():
            self.world.write(self.home / name, json.dumps(content))


@functools.cache
def _compiled_source():
    """With its bytecode, so that no copy has to be compiled again."""
    source = tools.REPO / "src/hermes_sfw"
    compileall.compile_dir(source, quiet=1)
    return source


def _merge(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merge(base.get(key), value) for key, value in changes.items()}
