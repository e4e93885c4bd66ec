"""Do popular packages with install code end the same with the plugin as without it?

Usage: python benchmarks/popular.py [--no-namespaces] [--user] [--show] [CASE...]

Each case runs twice, in a throwaway home with made-up keys: by itself, and through `exec` with
default settings. Real packages come from the public registries, and real crates from Debian. Their
code runs, so use a machine that you can spare. sfw is the stand-in, and every other host is
imitated on loopback.
"""

import argparse
import re
import shlex
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from benchmarks.ordinary.cases import CASES
from benchmarks.ordinary.internet import Internet
from tests.sandbox.conftest import KEY, SYSTEMS, Machine
from tests.standin.firewall import proxy_variables
from tests.standin.server import Server
from tests.support import network, tools
from tests.support.world import World

# Hashes and the like differ between two runs without the plugin too.
RANDOM = re.compile(
    r"[0-9a-f]{8,}|(?:/incremental|\.git/objects|/__pycache__)/.*|[^/]+(?=\.rcgu\.o)"
)


class Outcome(NamedTuple):
    exit_code: int
    works: bool
    files: set[str]  # the names in the project
    imitated: set[str]
    seconds: float
    said: str
    record: dict


def without_plugin(machine, command, internet):
    """Nothing can leave but through the proxy, so those that ignore one are told to use it."""
    world = machine.world
    with closing(Server(internet.answer, world.sfw.authority.context)) as proxy:
        env = proxy_variables(proxy.url, world.sfw.authority.certificate)
        env |= {"ELECTRON_GET_USE_PROXY": "1", "GLOBAL_AGENT_HTTPS_PROXY": proxy.url}
        return world.run([*SYSTEMS[machine.system], *shlex.split(command)], env=env), {}


def with_plugin(machine, command, internet):
    with closing(Server(internet.answer)) as server:
        machine.world.sfw.configure(passes_to=server.url.removeprefix("http://"))
        done, _ = machine.routed(command)
        return done, machine.last_record


def run(case, way, system, internet):
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        world.project = world.home / "code/app"
        del world.env["PUPPETEER_CACHE_DIR"]
        machine = Machine(world)
        machine.system = system
        machine.use(case.manager)
        world.write(".env", f"A_KEY={KEY}\n")
        world.run("git init -q", check=True)
        case.prepare(world)
        internet.repositories = world.root / "repositories"
        internet.imitated, internet.unknown = set(), set()

        start = time.monotonic()
        done, record = way(machine, case.command, internet)
        seconds = time.monotonic() - start
        if any(each["kind"] == "sandbox" for each in record.get("findings", ())):
            world.run(case.afterwards)
        names = (str(path.relative_to(world.project)) for path in world.project.rglob("*"))
        files = {RANDOM.sub("*", name) for name in names if "/node_modules/.tmp/" not in name}
        used = world.run(case.check)
        unknown = "".join(f"not imitated: {each}\n" for each in internet.unknown)
        said = done.stdout + done.stderr + used.stderr + unknown
        works = used.returncode == 0
        return Outcome(done.returncode, works, files, internet.imitated, seconds, said, record)


def differences(case, plain, guarded, system):
    if plain.exit_code or not plain.works:
        yield "it fails without the plugin"
    if guarded.exit_code != plain.exit_code:
        yield f"exit code {guarded.exit_code} in place of {plain.exit_code}"
    if not guarded.works:
        yield f"`{case.check}` fails"
    for word, names in ("lacks", plain.files - guarded.files), (
        "adds",
        guarded.files - plain.files,
    ):
        if names:
            yield f"it {word} {len(names)} file(s): {', '.join(sorted(names)[:4])}"
    if guarded.record["verdict"] != case.verdict:
        yield f"the verdict is {guarded.record['verdict']}"
    if any(each["kind"] == "decoy" for each in guarded.record.get("findings", ())):
        yield "it opened a decoy"
    layers = guarded.record.get("sandbox") or ()
    if "files" not in layers or ("namespaces" in layers) == ("no namespaces" in system):
        yield f"the sandbox had these layers: {layers}"


def compare(name, system, internet, show):
    """Print how a case has ended. True if it ended the same."""
    case = CASES[name]
    plain, guarded = (run(case, way, system, internet) for way in (without_plugin, with_plugin))
    found = list(differences(case, plain, guarded, system))
    imitated = f"; imitated: {', '.join(sorted(guarded.imitated))}" if guarded.imitated else ""
    times = f"{plain.seconds:.1f} s, and {guarded.seconds:.1f} s with the plugin"
    print(f"{'DIFFERENT' if found else 'same'}  {name}: {times}{imitated}")
    findings = [f for f in guarded.record.get("findings", ()) if f["kind"] in ("sandbox", "decoy")]
    for line in (*found, *(f"({each['kind']}: {each.get('reason')})" for each in findings)):
        print(f"      {line}")
    if case.afterwards:
        print(f"      only after `{case.afterwards}`")
    if show:
        print(f"without the plugin:\n{plain.said}\nwith it:\n{guarded.said}")
    sys.stdout.flush()
    return not found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--no-namespaces", action="store_true", help="with Landlock alone")
    parser.add_argument("--user", action="store_true", help="as an ordinary user, and not as root")
    parser.add_argument("--show", action="store_true", help="print the commands' output")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case {unknown[0]}")
    words = ["user"] * arguments.user + ["no namespaces"] * arguments.no_namespaces
    system, internet, results = ", ".join(words) or "root", Internet(), []
    if not network.isolate():
        print(
            "the network is not isolated, so a script that ignores its proxy can reach real hosts"
        )
    for name in arguments.cases or CASES:
        try:
            results.append(compare(name, system, internet, arguments.show))
        except tools.MissingTool as missing:
            print(f"skipped  {name}: {missing}")
    print(
        f"{sum(results)} of {len(results)} ended the same ({system}), behind the stand-in for sfw"
    )
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
