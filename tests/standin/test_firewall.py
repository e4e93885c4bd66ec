"""The stand-in behaves, and misbehaves, as the real sfw does."""

import json
import select
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from tests.standin.report import BLOCK_FORMS, CRASH

HOST = "public.invalid"
PATIENCE = 120  # seconds
SHOW_AND_WAIT = 'echo "$HTTP_PROXY|$HTTPS_PROXY|$SSL_CERT_FILE"; cat'


class Attempt(NamedTuple):
    outcome: str  # "fetched", or the client's error; empty if the stand-in gave no proxy
    stdout: str
    stderr: str
    exit_code: int


def fetch(world, name, tls=True, **env):
    """Ask the stand-in's proxy for a package, while its command waits."""
    path = world.sfw.package("npm", name).path
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    argv = ["sfw", "sh", "-c", SHOW_AND_WAIT]
    with subprocess.Popen(argv, cwd=world.project, env=world.env | env, text=True, **pipes) as sfw:
        if not select.select([sfw.stdout], [], [], PATIENCE)[0]:
            sfw.kill()
        shown = sfw.stdout.readline().strip()
        outcome = download(path, connect(*shown.split("|"), tls)) if shown else ""
        return Attempt(outcome, *sfw.communicate(timeout=PATIENCE), sfw.returncode)


def connect(http_proxy, https_proxy, certificate, tls):
    if not tls:
        return HTTPConnection(urlsplit(http_proxy).netloc, timeout=PATIENCE)
    trust = ssl.create_default_context(cafile=certificate)
    client = HTTPSConnection(urlsplit(https_proxy).netloc, timeout=PATIENCE, context=trust)
    client.set_tunnel(HOST)
    return client


def download(path, client):
    with closing(client):
        try:
            client.request("GET", path, headers={"Host": HOST})
            status = client.getresponse().status
        except OSError as error:
            return str(error)
    return "fetched" if status == 200 else f"HTTP Error {status}"


def test_it_passes_input_and_exit_code_through_and_logs_the_call(world):
    done = world.run(["sfw", "bash", "-c", "cat; exit 7"], input="hello")
    assert (done.returncode, done.stdout, done.stderr) == (7, "hello", "")
    assert world.sfw.commands == [["bash", "-c", "cat; exit 7"]]
    assert world.sfw.calls[0]["cwd"] == str(world.project)


def test_plain_http_is_refused(world):
    assert "HTTP Error 405" in fetch(world, "standin-good", tls=False).outcome


@pytest.mark.parametrize("form", BLOCK_FORMS)
def test_each_form_names_the_package(world, form):
    world.sfw.configure(form=form, stream="stdout", colour=True, repeat=2)
    lines = fetch(world, "standin-malicious").stdout.splitlines()
    assert sum("blocked" in line.lower() and "standin-malicious" in line for line in lines) == 2


def test_the_json_report_survives_silence(world):
    done = fetch(world, "@standin/malicious", SFW_JSON_REPORT_PATH="r", SFW_SILENT="1")
    assert done.stdout == "sfw report written to: r\n"
    assert "blocked" not in done.stderr
    entry = {"purlString": "pkg:npm/%40standin/malicious@1.0.0", "registryFqdn": HOST}
    assert json.loads((world.project / "r").read_text()) == {"blocked": [entry]}


def test_a_suspect_is_named_and_let_through(world):
    done = fetch(world, "standin-suspect")
    assert (done.outcome, done.exit_code) == ("fetched", 0)
    assert "Not blocked by sfw-free:\n - standin-suspect@1.0.0" in done.stderr


@pytest.mark.parametrize(
    ("fault", "fetched", "message"),
    [
        ("api_error", True, "Error occurred: error while fetching package alerts"),
        ("api_error_old", True, "Error in Socket Firewall: error while fetching"),
        ("crash", False, CRASH),
        ("no_binary", False, "Unable to fetch latest release"),
        ("cache_denied", False, "EACCES"),
        ("bare_403", False, "HTTP Error 403"),
        ("parse_failure", False, "failed to parse URL"),
        ("socket_error", False, "client socket error"),
        ("untrusted_ca", False, "CERTIFICATE_VERIFY_FAILED"),
    ],
)
def test_faults(world, fault, fetched, message):
    world.sfw.configure(fault=fault)
    done = fetch(world, "standin-malicious", SFW_VERBOSE="true")
    assert message in done.stderr + done.outcome
    assert (done.outcome == "fetched") == fetched


def test_a_hang_never_ends(world):
    world.sfw.configure(fault="hang")
    with pytest.raises(subprocess.TimeoutExpired):
        world.run(["sfw", "true"], timeout=1)


def test_the_real_launcher_fails_offline_in_the_same_words(world, sfw_launcher):
    world.sfw.configure(fault="no_binary")
    real, standin = world.run([sfw_launcher, "--version"]), world.run("sfw --version")
    assert real.returncode == standin.returncode == 1
    assert standin.stderr in real.stderr
