"""The real Vinctor: its authorization service on loopback, and its Hermes plugin."""

import re
import shutil
import subprocess

from . import tools

# Its own entry point names a function, which Hermes 0.19 does not load.
PLUGIN = "from .vinctor_hermes_plugin.plugin import register\n"


class Vinctor:
    """Makes `hermes` ask a service whose one grant holds `scopes`."""

    def __init__(self, hermes, scopes):
        world = hermes.world
        hermes.add_plugin("vinctor", PLUGIN)
        package = tools.DEV / tools.SITE_PACKAGES / "vinctor_hermes_plugin"
        shutil.copytree(package, hermes.home / "plugins/vinctor" / package.name)
        argv = [tools.DEV / "bin/vinctor", "local", "start", "--db", world.root / "vinctor.db"]
        argv += ["--port", "0", *(f"--scope={scope}" for scope in scopes)]
        env = world.env | {"PYTHONUNBUFFERED": "1"}
        self._service = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True)
        for line in self._service.stdout:
            if "listening" in line:
                break
            world.env.update(re.findall(r'^export (VINCTOR_(?!WORKSPACE)\w+)="(.*)"', line))
        world.env["VINCTOR_HERMES_TIMEOUT_MS"] = "20000"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._service.kill()
        self._service.wait()
        self._service.stdout.close()
