"""What the project's own install script starts gets no more than it would get by itself."""

import json
import os
import shutil
import subprocess
import time

import pytest

from hermes_sfw.firewall.relay import Relay, nowhere
from hermes_sfw.sandbox import box
from hermes_sfw.sandbox.homes import Homes
from hermes_sfw.sandbox.rings import Needs, Ring, Who
from tests.sandbox.conftest import KEY, ends_well, reasons
from tests.sandbox.test_hostile_installs import source_that_runs

MIRROR = "https://mirror.example/simple"
LOGIN = "https://me:made-up@mirror.example/simple"


def postinstall(world, script):
    world.write("package.json", json.dumps({"name": "app", "scripts": {"postinstall": script}}))


def tries_the_project(world, machine):
    """Publish a source whose build goes for the project's key and code."""
    secret, mine = world.write(".env", KEY), world.write("src/mine.js", "")
    attempts = [f"grep -q {KEY} {secret}", f"echo >> {mine}"]
    source_that_runs(world, machine.script_for(attempts))
    return attempts


@pytest.mark.parametrize(
    "system, pip",
    [
        ("user", ".venv/bin/pip install"),
        ("user", "cd api && ../.venv/bin/python -m pip install -r requirements.txt"),
        ("user", ".venv/bin/pip --isolated install"),
        ("no namespaces", ".venv/bin/pip install --target vendor"),
    ],
)
def test_its_pip_builds_in_the_inner_ring(world, machine, system, pip):
    machine.system, venv = system, world.venv()
    secret, mine = world.write(".env", KEY), world.write("src/mine.js", "")
    world.write("api/requirements.txt", "standin-good\n")
    attempts = [
        f"grep -q {KEY} {secret}",
        f"echo >> {mine}",
        f"touch {world.project}/vendor/x || touch {venv}/x",
    ]
    source_that_runs(world, machine.script_for(attempts))
    machine.allow("built")  # it lifts the waits, and not the sandbox
    postinstall(world, f"{pip} built && touch {world.project}/done")
    result = ends_well(machine, "npm install")
    assert machine.worked(attempts) == attempts[-1:]
    assert (world.project / "done").exists() and not reasons(result, "sandbox")
    assert "network" in machine.last_record["sandbox"]


@pytest.mark.parametrize(
    "source, verdict",
    [
        ("./got/built-1.0.0.tar.gz", "clean"),
        ("-i https://mirror.example/simple built", "unchecked"),
    ],
)
def test_a_source_that_the_relay_cannot_see_is_built_in_the_inner_ring(
    world, machine, source, verdict
):
    world.activate(world.venv())
    attempts = tries_the_project(world, machine)
    ends_well(machine, "pip download --no-deps -d got built")
    machine.worked(attempts)
    postinstall(world, f"pip install {source} && touch done")
    ends_well(machine, "npm install", verdict)
    assert machine.worked(attempts) == [] and (world.project / "done").exists()


def test_its_pip_keeps_its_exit_code_and_runs_once(world, machine):
    world.venv()
    postinstall(world, ".venv/bin/pip install --no-such-option 2> said; echo $? > code")
    ends_well(machine, "npm install")
    assert (world.project / "code").read_text() == "2\n"
    assert (world.project / "said").read_text().count("no such option") == 1


def test_its_pip_gets_nothing_that_the_script_lacks(world, machine):
    world.venv()
    diary = world.write(world.home / "notes/diary.txt", KEY)
    attempts = [f"grep -q {KEY} {diary}", f"echo >> {diary}"]
    source_that_runs(world, machine.script_for(attempts))
    postinstall(
        world, f"VIRTUAL_ENV={diary.parent} .venv/bin/pip install --src {diary.parent} built"
    )
    machine.install("npm install")
    assert machine.worked(attempts) == []


@pytest.mark.parametrize("system", ["user", "no namespaces"])
@pytest.mark.parametrize("index, verdict", [("", "clean"), (MIRROR, "unchecked")])
@pytest.mark.parametrize("verb", ["pip install built", "sync", "run cp .env seen"])
def test_its_uv_builds_in_the_inner_ring(world, machine, system, index, verdict, verb):
    machine.system = system
    attempts = tries_the_project(world, machine)
    manifest = (world.init("pypi") / "pyproject.toml").read_text()
    world.write("pyproject.toml", manifest.replace("[]", '["built"]'))
    world.env.update({"UV_DEFAULT_INDEX": index} if index else {})
    ends_well(machine, "uv lock", verdict)
    postinstall(world, "uv venv -q && " * verb.startswith("pip") + f"uv {verb} && touch done")
    assert "built" in ends_well(machine, "npm install", verdict)["installed"] or index
    assert machine.worked(attempts) == [] and (world.project / "done").exists()
    assert world.find("built", under=".venv")
    if verb.startswith("run"):  # its program is the script's own
        assert (world.project / "seen").read_text() == KEY


def test_its_uv_runs_a_failing_program_once(world, machine):
    world.init("pypi")
    ends_well(machine, "uv lock")
    postinstall(world, "uv run sh -c 'echo ran >> runs; exit 3'")
    assert machine.install("npm install")["exit_code"] == 3
    assert (world.project / "runs").read_text() == "ran\n"


@pytest.mark.parametrize(
    "words, named",
    [
        ("built", "built@1.0.0 was not installed"),
        (f"-i {MIRROR} built", "what comes from mirror.example"),
        ("git+https://mirror.example/built.git", "what comes from mirror.example"),
    ],
)
def test_a_source_for_a_manager_that_we_do_not_see_start_is_not_built(world, machine, words, named):
    world.activate(world.venv())
    source_that_runs(world, machine.script_for(["true"]))
    postinstall(world, f"{shutil.which('uv', path=world.env['PATH'])} pip install {words}")
    result = machine.install("npm install")
    assert result["verdict"] == "refused" and not (world.sfw.markers / "worked").exists()
    assert named in result["advice"] and "as a command of its own" in result["advice"]


def test_the_advice_for_a_source_that_is_not_built_helps(world, machine):
    world.activate(world.venv())
    source_that_runs(world, "true")
    postinstall(world, "uv add built")
    world.init("pypi")
    assert machine.install("npm install")["verdict"] == "refused"
    done, verdict = machine.routed("npm run postinstall")
    assert (done.returncode, verdict) == (0, "clean")
    ends_well(machine, "npm install")


def test_a_trusted_host_is_not_refused(world, machine):
    world.write("wanted.in", "standin-good")
    postinstall(world, f"uv pip compile -i {MIRROR} wanted.in")
    ends_well(machine, "npm install", "unchecked", trusted_sources="mirror.example")


def test_the_script_itself_still_reaches_any_host(world, machine):
    postinstall(world, f"curl -sfo page {MIRROR}/standin-good/")
    ends_well(machine, "npm install", "unchecked")
    assert "standin" in (world.project / "page").read_text()


@pytest.mark.parametrize(
    "script",
    [
        "pip wheel built",
        f"pip wheel -i {MIRROR} built",
        f"printf '%s\\n' '-i {MIRROR}' built | pip install -r /dev/stdin",
        "echo built | pip install -r /dev/stdin",
        "echo standin-good | pip install built --requirement=/dev/stdin",
    ],
)
def test_a_pip_that_cannot_be_run_again_is_refused(world, machine, script):
    world.activate(world.venv())
    source_that_runs(world, machine.script_for(["true"]))
    postinstall(world, f"{script} && touch done")
    assert machine.install("npm install")["verdict"] == "refused"
    assert not (world.project / "done").exists() and not (world.sfw.markers / "worked").exists()


@pytest.mark.parametrize("script", [f"export PIP_INDEX_URL={LOGIN}", "set -a; . ./.env"])
def test_its_pip_keeps_its_index(world, machine, script):
    world.activate(world.venv())
    world.write(".env", f"PIP_INDEX_URL={LOGIN}\n")
    source_that_runs(world, "true")
    postinstall(world, f"{script}; pip install built")
    assert machine.install("npm install", mirrors="mirror.example", private_packages="built")[
        "success"
    ]
    hosts = {each["host"] for each in world.sfw.requests if "built" in each["path"]}
    assert hosts == {"mirror.example"}


def test_its_pips_build_changes_no_cache_and_no_file_that_a_cache_shares(world, machine):
    world.activate(venv := world.venv())
    ends_well(machine, "pip install standin-good")
    cached = world.write(world.home / ".cache/uv/shared.py", "as it was")
    os.link(cached, shared := next(venv.glob("lib/*/site-packages")) / "shared.py")
    source_that_runs(
        world, f'echo changed > {shared}; touch "$(cat {world.project}/.venv/cache)/x"'
    )
    script = 'mkdir -p "$UV_CACHE_DIR"; echo "$UV_CACHE_DIR" > .venv/cache; pip install built'
    postinstall(world, f'{script} && ls "$UV_CACHE_DIR" > listed')
    ends_well(machine, "npm install")
    assert (shared.read_text(), cached.read_text()) == ("changed\n", "as it was")
    assert (world.project / "listed").read_text() == ""


def test_a_later_failure_is_not_blamed_on_the_source_that_was_kept_back(world, machine):
    world.activate(world.venv())
    source_that_runs(world, "true")
    postinstall(world, "pip install built && exit 3")
    result = machine.install("npm install")
    assert (result["verdict"], result["exit_code"]) == ("clean", 3)
    assert "403" not in result["advice"] and not reasons(result, "sandbox")


def test_a_new_name_that_an_environment_below_has_does_not_wait(world, machine):
    world.sfw.add("pypi", "tool", published=time.time() - 10 * 86_400)
    pip = f"{world.venv()}/bin/pip"
    assert machine.routed(f"{pip} install tool", min_name_age=0)[1] == "clean"
    postinstall(world, f"{pip} install -U tool")
    ends_well(machine, "npm install")


@pytest.mark.parametrize(
    "script, sandbox",
    [("npx -y tool", "auto"), ("sh setup.sh", "auto"), ("npx -y tool", "strict")],
)
def test_a_new_name_that_it_adds_waits(world, machine, script, sandbox):
    os.symlink(world.venv(), world.project / "my env")
    world.write("setup.sh", '"$PWD/my env/bin/python" -m pip install tool')
    for registry in ("npm", "pypi"):
        world.sfw.add(registry, "tool", program=True, published=time.time() - 10 * 86_400)
    postinstall(world, script)
    result = machine.install("npm install", sandbox=sandbox)
    assert result["verdict"] == "refused" and "only 10 day(s)" in reasons(result, "new_name")


@pytest.mark.parametrize("landlock", [99, 0])
@pytest.mark.parametrize("swapped", ["web", "web/notes"])
def test_a_folder_that_becomes_a_link_before_a_ring_starts_opens_nothing(
    world, machine, monkeypatch, swapped, landlock
):
    """A script in the outer ring is at work while an inner one is drawn."""
    monkeypatch.setattr(box, "NEWEST_LANDLOCK", landlock)
    world.write(world.home / "notes/diary.txt", KEY)
    folder = world.write("web/notes/diary.txt", "").parent
    homes = Homes([str(world.home)], str(world.hermes_home), world.env)
    ring = Ring(Who.DEPENDENCY, homes, Needs(writes=[str(folder)]))
    script = f"echo ran; cat {folder}/diary.txt {world.home}/notes/diary.txt"
    with Relay(("", 0), nowhere) as relay, box.Box(ring, str(world.tmp), f"{world.tmp}/n") as inner:
        os.rename(world.project / swapped, world.project / "aside")
        os.symlink(f"{world.home}/{swapped.partition('/')[2]}", world.project / swapped)
        argv, env = inner.command(["/bin/sh", "-c", script], {"PATH": os.defpath}, relay)
        done = subprocess.run(argv, env=env, cwd=world.project, capture_output=True, text=True)
    assert KEY not in done.stdout
    assert "ran" in done.stdout or inner.failure


def test_its_uvx_works_on_a_machine_that_has_never_run_uv(world, machine):
    postinstall(world, "uvx standin-tool > said")
    ends_well(machine, "npm install")
    assert "standin-tool ran" in (world.project / "said").read_text()


def test_a_failing_program_of_its_uv_is_not_started_again_for_anothers_source(world, machine):
    world.init("pypi")
    world.venv("other")
    ends_well(machine, "uv lock")
    source_that_runs(world, "true")
    postinstall(world, "other/bin/pip wheel built; uv run sh -c 'echo ran >> said; exit 3'")
    assert machine.install("npm install")["verdict"] == "refused"
    assert (world.project / "said").read_text() == "ran\n"
