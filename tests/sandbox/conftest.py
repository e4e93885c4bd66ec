import json
import os
import shlex
import sys

import pytest

from hermes_sfw.policy.allowances import Allowances
from hermes_sfw.profile import Profile
from tests.support import tools

KEY = "the-real-made-up-key"
KEYS = [".ssh/id_ed25519", ".aws/credentials", ".kube/config", ".docker/config.json"]
OTHER_SECRETS = [".gnupg/a.key", ".config/gh/hosts.yml", ".config/chromium/Cookies", ".netrc"]
RUNS_SH = 'require("child_process").execSync("sh s.sh", {stdio: "inherit"})'
CLI = """import sys
sys.path.insert(0, sys.argv.pop(1))
from hermes_sfw.sandbox import box
box.NEWEST_LANDLOCK = int(sys.argv.pop(1))
from hermes_sfw.cli import main
sys.exit(main())"""
# Root becomes an ordinary user, and anyone becomes root, in a user namespace.
AS_USER = "unshare --map-user=1000 --map-group=1000".split()
AS_ROOT = "unshare --map-root-user".split()
ONE_MORE = 'echo 1 > /proc/sys/user/max_user_namespaces && exec "$@"'  # inside our own only
SYSTEMS = {
    "user": AS_USER if os.geteuid() == 0 else [],
    "root": [] if os.geteuid() == 0 else AS_ROOT,
    "no namespaces": [*AS_ROOT, "setpriv", "--bounding-set=-sys_admin"],
    "user, no namespaces": [*AS_ROOT, "sh", "-c", ONE_MORE, "-", *AS_USER],
}
ADDING = {
    "npm": "npm install",
    "npm12": "npm install --dangerously-allow-all-scripts",
    "pnpm10": "pnpm add",
    "pnpm12": "pnpm add",
    "yarn1": "yarn add",
    "yarn4": "yarn add",
    "bun": "bun add --trust",
}


class Machine:
    """A world with made-up keys in its home, and a way to install as one kind of user."""

    def __init__(self, world):
        self.world, self.system, self.landlock = world, "user", 99
        self.limits = []
        for name in (*KEYS, *OTHER_SECRETS):
            world.write(world.home / name, KEY)
        world.write(world.hermes_home / ".env", f"A_KEY={KEY}")
        for name in (".bashrc", ".ssh/authorized_keys", "notes/diary.txt"):
            world.write(world.home / name, "")
        world.init("npm")
        world.env["WITHHELD_TOKEN"] = "made-up"

    def cli(self, *words, cwd=".", **settings):
        env = {f"HERMES_SFW_{name.upper()}": value for name, value in settings.items()}
        python = [sys.executable, "-I", "-c", CLI, tools.REPO / "src", self.landlock]
        return self.world.run(
            [*self.limits, *SYSTEMS[self.system], *python, *words], cwd=cwd, env=env
        )

    def install(self, command, **options):
        done = self.cli("run", "--json", "--", command, **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def with_script(self, script, name="scripted"):
        """Publish a package whose install script is this shell text."""
        self.world.sfw.add("npm", name, script=True, files={"script.js": RUNS_SH, "s.sh": script})
        return f"npm install --foreground-scripts {name}"

    def tries(self, attempts, **options):
        """The result of an install whose script tries these commands, and those that worked."""
        result = self.install(self.with_script(self.script_for(attempts)), **options)
        assert (self.world.sfw.markers / "worked").exists(), json.dumps(result)
        return result, self.worked(attempts)

    def script_for(self, attempts):
        """Shell text that tries each command, and notes those that work."""
        notes = self.world.sfw.markers / "worked"
        lines = (
            f"if ({text}) >/dev/null 2>&1; then echo {n}; fi" for n, text in enumerate(attempts)
        )
        return "{\n" + "\n".join(lines) + f"\n}} > {notes}"

    def worked(self, attempts):
        """Those that worked when that text last ran. It must have run."""
        notes = self.world.sfw.markers / "worked"
        numbers = notes.read_text().split()
        notes.unlink()
        return [attempts[int(number)] for number in numbers]

    def allow(self, *entries):
        """As `/sfw allow` does."""
        for entry in entries:
            Allowances(Profile.current(self.world.env["HERMES_HOME"])).add(entry)

    def use(self, manager):
        """Returns the command with which it adds a package and runs that package's scripts."""
        self.world.use(manager)
        self.world.write("pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\n")
        if manager == "yarn4":
            self.world.write(".yarnrc.yml", "enableScripts: true\n")
        return ADDING[manager]

    def routed(self, command, **options):
        """As in the terminal. Gives the process, and the verdict of the last record."""
        done = self.cli("exec", "--", *shlex.split(command), **options)
        return done, self.last_record["verdict"]

    @property
    def last_record(self):
        log = self.world.hermes_home / "plugin-data/hermes-sfw/audit.jsonl"
        return json.loads(log.read_text().splitlines()[-1])


@pytest.fixture
def machine(world):
    """These tests need a kernel that has every layer, so that they can take layers away."""
    from hermes_sfw.sandbox import kernel

    if sys.platform != "linux" or kernel.landlock_version() < kernel.UNIX_SOCKETS:
        pytest.skip("needs Linux 7.1 or later with Landlock")
    if world.run([*AS_ROOT, "true"]).returncode:
        pytest.skip("needs user namespaces")
    return Machine(world)


def reasons(result, kind):
    return " ".join(each["reason"] for each in result["findings"] if each["kind"] == kind)


def ends_well(machine, command, verdict="clean", **options):
    result = machine.install(command, **options)
    assert (result["verdict"], result["success"]) == (verdict, True), json.dumps(result)
    assert "files" in machine.last_record["sandbox"]
    return result
