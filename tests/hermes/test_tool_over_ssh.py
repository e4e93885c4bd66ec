"""The `sfw` tool on Hermes's ssh backend, with stand-ins for ssh and scp."""

import json
import shutil

import pytest

from hermes_sfw.firewall.ask import CONTROL
from tests.cli.front import cli
from tests.standin.report import API_ERRORS
from tests.support import canned
from tests.support.hermes import sfw, terminal

STATUS = ("sfw", {"action": "status"})
needs_timeout = pytest.mark.skipif(
    not shutil.which("timeout", path="/usr/bin:/bin"), reason="the backend has no `timeout`"
)
# A fault in the middle of more than the terminal keeps, among lines that resemble sfw's own.
FLOOD = f"""
noise() {{ for n in $(seq 3000); do echo " - blocked by $1 number $n, see socket.dev/"; done; }}
token=${{SFW_JSON_REPORT_PATH##*-}}
printf '%s\\n' $token-end $token-end $token-no-manager
noise a; printf '%0500d' 0; echo '{API_ERRORS["api_error"]}'; noise z
"""


def test_everything_happens_in_the_backend(world, remote, hermes):
    world.init("npm")
    remote.init("npm")
    app = remote.init("npm", remote.home / "it's an app")
    venv = remote.venv()
    remote.sfw.add("npm", "vite")
    hermes.use_ssh(remote)
    awkward = """'$(touch made)' "it's" 'a; b' *"""
    talk = hermes.run(
        sfw("npm install vite standin-parent"),
        sfw("npm install standin-carrier", workdir="~/it's an app"),
        terminal("source .venv/bin/activate; pwd"),
        sfw("pip install standin-parent"),
        sfw("pip install standin-suspect"),
        sfw(f"pip install {awkward}"),
        sfw("npm install", workdir="nowhere"),
        sfw("pip3.99 install a"),
        STATUS,
        lambda _: remote.remove("sfw"),
        sfw("npm install standin-good"),
        STATUS,
        mode="chat",
    )
    good, bad, pwd, pip, suspect, _, nowhere, no_manager, status, no_sfw, absent = talk.results
    assert good["success"] and good["installed"] == ["standin-leaf", "standin-parent", "vite"]
    assert "Socket Firewall" not in good["stdout"] and "sfw report" not in good["stdout"]
    assert [finding["kind"] for finding in good["findings"]] == ["remote"]
    assert bad["blocked"] == ["standin-malicious"] and remote.sfw.calls[1]["cwd"] == str(app)
    assert not remote.find("standin-malicious") and not remote.sfw.ran("standin-malicious")
    assert pwd["output"] == str(remote.project)
    assert pip["installed"] == ["standin-leaf", "standin-parent"]
    assert remote.find("standin-leaf", under=venv)
    assert suspect["verdict"] == "flagged"
    assert remote.sfw.commands[-1] == ["pip", "install", "$(touch made)", "it's", "a; b", "*"]
    assert "workdir" in nowhere["error"] and "command not found" in no_manager["error"]
    assert (status["usable"], status["backend"]) == (True, "ssh")
    assert "not found in the ssh backend" in no_sfw["error"] and absent["state"] == "absent"
    assert world.sfw.calls == [] and world.find("standin-*") == []
    assert world.raw_hosts == remote.raw_hosts == []


def test_faults_in_the_backend(remote, hermes):
    hermes.use_ssh(remote)

    def becomes(body):
        return lambda _: canned.script(remote, body) and sfw("npm install a")

    flood, silent = hermes.run(becomes(FLOOD), becomes("exit 1")).results
    assert flood["verdict"] == "firewall_error" and len(flood["stdout"]) <= 10_000
    assert silent["verdict"] == "firewall_error"


@needs_timeout
def test_the_deadline_holds_in_the_backend(remote, hermes):
    hermes.use_ssh(remote)
    hermes.settings(timeout=3)
    canned.script(remote, "sleep 600 & echo $! $$ > pids; echo so far; wait")
    (result,) = hermes.run(sfw("npm install a")).results
    assert result["verdict"] == "interrupted" and result["stdout"].startswith("so far\n")
    assert canned.survivors(remote.project / "pids") == []


@needs_timeout
def test_the_users_stop_reaches_the_backend(remote, hermes):
    pids = remote.project / "pids"
    hermes.use_ssh(remote)
    hermes.stop_when(pids)
    canned.script(remote, "sleep 600 & echo $! $$ > both; mv both pids; wait")
    (result,) = hermes.run(sfw("npm install a"), mode="chat").results
    assert result["verdict"] == "interrupted" and "the user stopped it" in result["advice"]
    assert canned.survivors(pids) == []


def test_the_morning_after_covers_the_backend(world, remote, hermes):
    remote.init("npm")
    hermes.use_ssh(remote)
    (routed,) = hermes.run(terminal("npm install standin-parent && true")).results
    assert routed["sfw"]["verdict"] == "clean" and len(json.dumps(routed["sfw"])) < 300
    world.sfw.add("npm", *CONTROL.package[:2], verdict="malicious")
    world.sfw.set_verdict("standin-leaf", "malicious")
    assert "newly blocked: standin-leaf" in cli(world, "recheck").stdout
    assert cli(world, "exposed", "standin-leaf").stdout.startswith("On another backend")
    assert cli(world, "exposed", "standin-leaf").returncode == 2


def test_a_recheck_tells_the_backends_own_projects_from_its_downloads(world, remote, hermes):
    remote.venv()
    remote.sfw.add("pypi", "acme-internal")
    wheel = remote.sfw.package("pypi", "acme-internal").path.rpartition("/")[2]
    (remote.project / wheel).write_bytes(remote.sfw.archive("pypi", "acme-internal"))
    builder = 'requires = ["standin-good"]\nbuild-backend = "b"\nbackend-path = ["."]'
    remote.write("own/pyproject.toml", f"[build-system]\n{builder}\n")
    copy = f"shutil.copy({str(remote.project / wheel)!r}, folder); return {wheel!r}"
    remote.write("own/b.py", f"import shutil\ndef build_wheel(folder, *a, **k): {copy}\n")
    hermes.use_ssh(remote)
    _, built, mixed = hermes.run(
        terminal("source .venv/bin/activate"),
        sfw("pip install ./own"),
        sfw(f"pip install --force-reinstall ./{wheel} standin-parent"),
        mode="chat",
    ).results
    assert "acme-internal" in built["installed"] and "acme-internal" in mixed["installed"]
    world.sfw.add("npm", *CONTROL.package[:2], verdict="malicious")
    world.sfw.set_verdict("standin-leaf", "malicious")
    assert "newly blocked: standin-leaf" in cli(world, "recheck").stdout
    assert not any("acme" in request["path"] for request in world.sfw.requests)
