"""A stand-in for Hermes's tool loop, for what depends on the shell and the managers alone."""

import json
import subprocess
import sys
from types import SimpleNamespace

from hermes_sfw import register


class Host:
    """Moves this process into the world. `lacks` names the methods that this host does not have."""

    def __init__(self, world, monkeypatch, lacks=(), **settings):
        self.world, self.callbacks, self._lacks = world, {}, lacks
        world.apply(monkeypatch)
        for name, value in {"guard": "route", **settings}.items():
            monkeypatch.setenv(f"HERMES_SFW_{name.upper()}", str(value))
        approval = SimpleNamespace(check_all_command_guards=lambda *_, **__: {"approved": True})
        monkeypatch.setitem(sys.modules, "tools.approval", approval)
        terminal = SimpleNamespace(_get_approval_callback=lambda: None)
        monkeypatch.setitem(sys.modules, "tools.terminal_tool", terminal)
        register(self)

    def __getattr__(self, method):
        if method in self._lacks or method not in ("register_hook", "register_middleware"):
            raise AttributeError(method)
        return lambda name, callback: self.callbacks.setdefault(name, callback)

    def register_tool(self, name, handler, **_):
        self.callbacks[name] = handler

    def call(self, tool, args, run):
        """`run` stands for the tool: it takes the final arguments and returns the result."""
        call = {"tool_name": tool, "task_id": "task", "session_id": "session"}
        request = self.callbacks.get("tool_request", lambda **_: None)
        args = (request(args=args, **call) or {"args": args})["args"]
        if block := self.callbacks["pre_tool_call"](args=args, **call):
            return {"error": block["message"]}
        if execution := self.callbacks.get("tool_execution"):
            return json.loads(execution(args=args, next_call=lambda a: json.dumps(run(a)), **call))
        return run(args)

    def terminal(self, command, **options):
        """Unlike in Hermes, stderr stays apart. The options are those of World.run."""

        def run(args):
            done = self.world.run(args["command"], **options)
            return {"output": done.stdout, "stderr": done.stderr, "exit_code": done.returncode}

        return self.call("terminal", {"command": command}, run)

    def start(self, command, **options):
        """A background command, as a Popen. `poll` asks after it."""
        started = []

        def run(args):
            argv, world = ["bash", "-c", args["command"]], self.world
            started.append(subprocess.Popen(argv, env=world.env, start_new_session=True, **options))
            return {"session_id": "proc"}

        self.call("terminal", {"command": command, "background": True}, run)
        return started[0]

    def poll(self):
        return self.call("process", {"action": "poll", "session_id": "proc"}, lambda _: {})


def verdict(result):
    return result.get("sfw", {}).get("verdict")
