"""Installs popular packages that have install scripts, with the sandbox and without it.

Usage: python benchmarks/popular.py [NAME...]

It downloads real packages from the managers' configured registries, and no sfw takes part. Each
install gets a throwaway home with made-up keys. Run it on a machine that you can spare.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from shutil import which

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from hermes_sfw import SFWConfig
from hermes_sfw.firewall.relay import Relay, Way
from hermes_sfw.install.containment import Containment
from hermes_sfw.install.evidence import Evidence, Output
from hermes_sfw.install.hosts import Hosts
from hermes_sfw.install.preparation import Preparation
from hermes_sfw.install.request import Place, Request
from hermes_sfw.managers import recognise
from hermes_sfw.profile import Profile
from hermes_sfw.runtime.process import Supervision

NPM = """
    esbuild husky@4 core-js core-js-pure es5-ext protobufjs@7 @swc/core nx @parcel/watcher
    bufferutil utf-8-validate bcrypt node-pty simple-git-hooks lefthook msw vue-demi unrs-resolver
""".split()
SDISTS = ["markupsafe", "psutil", "ujson", "wrapt"]
COMMANDS = {name: f"npm install --no-audit {name}" for name in NPM}
COMMANDS |= {name: f"pip install --no-cache-dir --no-binary {name} {name}" for name in SDISTS}
KEYS = ".ssh/id_ed25519 .aws/credentials .kube/config .docker/config.json .hermes/.env".split()


def new_machine(root, command):
    home, project = root / "home", root / "home/app"
    for name in (*KEYS, ".bashrc", "app/package.json"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("{}")
    subprocess.run(["git", "init", "-q", project], check=True)
    env = {**os.environ, "HOME": str(home), "npm_config_userconfig": str(Path.home() / ".npmrc")}
    env["npm_config_nodedir"] = str(Path(which("node")).resolve().parents[1])
    if command.startswith("pip"):
        subprocess.run([sys.executable, "-m", "venv", project / ".venv"], check=True)
        env["PATH"] = f"{project}/.venv/bin:{env['PATH']}"
    return Place(str(project), env)


def install(command, contained):
    """Its exit code, the files that it left in the project, and the decoys that it opened."""
    with tempfile.TemporaryDirectory() as root, ExitStack() as cleanup:
        place, argv = new_machine(Path(root), command), command.split()
        profile = Profile.current(f"{root}/home/.hermes")
        request = Request(command, SFWConfig(isolated_cache=False), profile)
        prepared = Preparation(request, recognise(argv), place, f"{root}/scratch", cleanup)
        containment = Containment(
            request,
            prepared,
            [],
            Hosts(request.config, prepared.call.machine, prepared.call.op.ecosystem),
        )
        with ExitStack() as sandbox:
            env = place.env
            if contained:
                relay = sandbox.enter_context(Relay(("", 0), lambda _: Way.REFUSED))
                argv, env = sandbox.enter_context(
                    containment.around(argv, env, relay, Supervision())
                )
            done = subprocess.run(argv, cwd=place.cwd, env=env, capture_output=True)
        evidence = Evidence(0, "", Output([], [None]), [])
        containment.add_to(evidence)
        if contained and "decoys" not in evidence.layers:
            sys.exit("this system lacks a layer of the sandbox")
        names = {str(path.relative_to(place.cwd)) for path in Path(place.cwd).rglob("*")}
        return done.returncode, names, [each for each in evidence.findings if each.kind == "decoy"]


def main(names):
    different = 0
    for name in names or COMMANDS:
        code, files, _ = install(COMMANDS[name], contained=False)
        contained_code, contained_files, decoys = install(COMMANDS[name], contained=True)
        is_same = (code, files, []) == (contained_code, contained_files, decoys)
        different += not is_same
        print(
            f"{'same' if is_same else 'DIFFERENT'}  {name}: exit {code} and {contained_code}",
            flush=True,
        )
        if not is_same:
            print(f"      {sorted(files ^ contained_files)[:5]} {decoys}")
    return int(different > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
