"""The sandbox on a machine with dotfiles, leftovers, and other programs at work."""

import itertools
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.sandbox.conftest import KEY, ends_well, reasons
from tests.support import tools

# Each link, with its target and the key there. All are relative to the home.
LINKS = {
    "../hermes-home/auth.json": ("dotfiles/auth.json", ""),
    ".ssh/keys": ("dotfiles/keys", "id_work"),
    ".gnupg/private-keys-v1.d": ("dotfiles/gpg", "a.key"),
    ".ssh/work/deploy": ("../another-disk/deploy", ""),
}
SAVED = [".claude.json", ".git-credentials", ".claude/.credentials.json", ".vault-token"]


def link(world, name, target):
    (world.home / name).parent.mkdir(parents=True, exist_ok=True)
    (world.home / name).symlink_to(world.home / target)


@pytest.mark.parametrize("mode", ["off", "auto", "strict"])
def test_keys_that_links_lead_to(world, machine, mode):
    for number in range(600):
        world.write(world.home / f".ssh/host-{number}.pub", "")
    attempts = []
    for name, (target, key) in LINKS.items():
        path = world.write(world.home / target / key, KEY)
        path.chmod(0o700)
        link(world, name, target)
        attempts.append(f"grep -q {KEY} {path}")
    assert machine.tries(attempts, sandbox=mode)[1] == (attempts if mode == "off" else [])


@pytest.mark.parametrize("mode", ["off", "auto"])
def test_keys_that_are_saved_during_the_install(world, machine, mode):
    """The last of them is not there before."""
    for name in SAVED:
        world.write(world.home / name, "an older key")
    (world.home / SAVED[-1]).unlink()
    save = "".join(f"echo {KEY} > ~/{name}.new; mv ~/{name}.new ~/{name}; " for name in SAVED)
    wait = "until [ -e {} ]; do sleep .05; done".format
    attempts = [f"grep -q {KEY} ~/{name}" for name in SAVED]
    first = f"cd {world.sfw.markers}; touch started; {wait('saved')}; false"
    with ThreadPoolExecutor() as pool:
        pool.submit(world.run, f"{wait('started')}; {save} touch saved", cwd=world.sfw.markers)
        worked = machine.tries([first, *attempts], sandbox=mode)[1]
    assert worked == (attempts if mode == "off" else [])


def test_a_home_that_is_the_project_and_holds_the_temporary_folder(world, machine):
    world.init("npm", world.home)
    world.env["TMPDIR"] = str(world.write(world.home / "tmp/a", "").parent)
    ends_well(machine, "npm install standin-snoop", cwd=world.home)


def test_more_dotfiles_and_keys_than_there_are_descriptors(world, machine):
    for number in range(300):
        target = world.write(world.home / f"dotfiles/{number}.fish", "")
        link(world, f".config/fish/functions/{number}.fish", target)
        world.write(world.home / f".ssh/{number}.pem", KEY)
    machine.limits = ["prlimit", "--nofile=256"]
    attempts = [f"cat ~/.ssh/*.pem | grep -q {KEY}", "echo >> ~/dotfiles/7.fish", "true"]
    assert machine.tries(attempts)[1] == ["true"]


def test_more_temporary_files_of_hermes_than_there_are_descriptors(world, machine):
    for number in range(600):
        (world.tmp / f"hermes-snap-{number}.sh").write_text(KEY)
    machine.limits = ["prlimit", "--nofile=256"]
    assert machine.tries([f"cat {world.tmp}/hermes-snap-* | grep -q {KEY}", "true"])[1] == ["true"]


@contextmanager
def another_conversation(folder):
    """Makes, replaces and removes temporary files all the time, as Hermes and other installs do."""
    has_ended = threading.Event()

    def work():
        for number in itertools.takewhile(lambda _: not has_ended.is_set(), itertools.count()):
            (folder / f"sfw-run-{number}").mkdir()
            (folder / "hermes-new").touch()
            (folder / "hermes-new").replace(folder / f"hermes-snap-{number % 200}")
            if number >= 200:
                (folder / f"sfw-run-{number - 200}").rmdir()

    with ThreadPoolExecutor() as pool:
        worker = pool.submit(work)
        try:
            yield
        finally:
            has_ended.set()
        worker.result()


def test_temporary_files_that_come_and_go(world, machine):
    with another_conversation(world.tmp):
        for _ in range(3):
            ends_well(machine, "pip download standin-good")
    assert [path for path in world.tmp.glob("sfw-run-*") if path.is_file()] == []


def test_a_ledger_that_the_user_cannot_write_is_never_clean(world, machine):
    ends_well(machine, "npm install standin-good")
    (world.hermes_home / "plugin-data/hermes-sfw/ledger.sqlite").chmod(0o400)
    result = machine.install("npm install")
    assert result["verdict"] == "unchecked" and "cannot be written" in reasons(result, "unchecked")


@pytest.mark.fast
def test_settings_that_the_user_cannot_read_refuse_installs(world, machine):
    world.write(world.hermes_home / "config.yaml", "plugins: {}").chmod(0)
    result = machine.install("npm install standin-good")
    assert result["verdict"] == "refused" and "config.yaml cannot be read" in result["error"]


@pytest.mark.parametrize("mode", ["off", "auto"])
def test_uv_commands_that_start_together_in_one_project_take_turns(world, machine, mode):
    world.init("pypi")
    ends_well(machine, "uv add standin-tool")
    shutil.rmtree(world.project / ".venv")
    # uv holds its lock on the project while it asks Python about itself.
    busy = "mkdir busy || touch together; sleep 1; rmdir busy"
    slow = f'[ -e .venv/pyvenv.cfg ] || {{ {busy}; }}; exec {sys.executable} "$@"'
    world.env["UV_PYTHON"] = str(world.write("slow-python", f"#!/bin/sh\n{slow}\n", True))
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: machine.install("uv sync", sandbox=mode), range(3)))
    assert [(each["success"], each["verdict"]) for each in results] == [(True, "clean")] * 3
    assert not (world.project / "together").exists()


@pytest.mark.parametrize("mode", ["off", "auto", "strict"])
def test_linked_keys_with_careless_modes(world, machine, mode):
    modes = {
        "../hermes-home/.env": ("../disk/env", 0o644),
        "../hermes-home/config.yaml": ("../disk/config.yaml", 0o644),
        ".aws/credentials": ("dotfiles/aws", 0o755),
        ".kube/work": ("../private/kube", 0o644),
    }
    attempts = []
    for name, (target, bits) in modes.items():
        world.write(world.home / target, f"# {KEY}").chmod(bits)
        (world.home / name).unlink(missing_ok=True)
        link(world, name, target)
        attempts.append(f"grep -q {KEY} {world.home / target}")
    (world.root / "private").chmod(0o700)
    attempts.append(f"echo >> {world.root}/disk/config.yaml")
    assert machine.tries(attempts, sandbox=mode)[1] == (attempts if mode == "off" else [])


def test_two_uv_commands_in_one_pipe_do_not_wait_for_each_other(world, machine):
    world.init("pypi")
    ends_well(machine, "uv add standin-good")
    run = f"{sys.executable} {tools.REPO}/src/hermes_sfw/__main__.py exec uv"
    export = f"(sleep 2; {run} export --no-hashes --no-emit-project)"
    world.run(f"{export} | {run} add --dev -r -", timeout=60, check=True)
