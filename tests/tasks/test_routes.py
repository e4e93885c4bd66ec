"""The prefixes that the plugin puts in front of downloads, and when it trusts them."""

import os
import shlex
import shutil
import stat

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard.decision import Rules, Situation, decide
from hermes_sfw.profile import Profile
from hermes_sfw.tasks import ticket
from hermes_sfw.tasks.routes import Routes, neutral_folder

pytestmark = pytest.mark.fast

CONFIG = SFWConfig(guard="route", deny_packages=["left-pad"])
PROFILE = Profile("/home/user/.hermes", "/home/user", "/bin", "/bin/python")


@pytest.fixture
def routes():
    return Routes()


@pytest.fixture
def issue(routes, tmp_path):
    """Route a text, as the plugin does."""

    def issue(text, local=True):
        situation = Situation(str(tmp_path) if local else None)
        sites = decide(text, situation, lambda: Rules(CONFIG)).sites
        return routes.issue(text, sites, CONFIG, PROFILE, local)

    return issue


@pytest.mark.parametrize("local", [True, False])
@pytest.mark.parametrize(
    "marked",  # ^ is where a prefix belongs
    [
        "npm test",
        "^npm ci",
        "cd app &&  ^npm  ci | tail  # npm ci",
        "^npm ci; echo 'npm ci'; ^pip install six",
        "A=1 ^npx cowsay é",
        "bash -c '^uv sync'",
        'bash -c "echo \\"a\\"; ^uv sync"',
        'echo "$(^npx cowsay)"',
    ],
)
def test_each_download_gets_its_own_prefix_and_every_other_byte_stays(routes, issue, marked, local):
    text = marked.replace("^", "")
    routed = issue(text, local)
    found = routes.within(routed)
    assert len(found) == marked.count("^")
    for route in found:
        marked = marked.replace("^", route.inserted, 1)
    assert routed == marked
    assert routes.original(routed) == text


def ticket_of(route):
    return route.words[-2]


def test_a_local_prefix_starts_exec_with_a_private_ticket(routes, issue):
    (route,) = routes.within(issue("npm ci"))
    assert route.words[-4:] == ("exec", "--ticket", ticket_of(route), "--")
    assert os.access(route.words[0], os.X_OK)
    assert stat.S_IMODE(os.stat(os.path.dirname(ticket_of(route))).st_mode) == 0o700
    read = ticket.read(ticket_of(route))
    assert (read.config, read.profile) == (CONFIG, PROFILE)


def test_a_prefix_has_no_word_that_a_deny_rule_looks_for(issue):
    routed = issue("npm ci")
    assert "python" not in routed and "hermes" not in routed


def test_a_scripts_ticket_says_that_it_is_a_task(routes, issue, tmp_path):
    (tmp_path / "setup.sh").write_text("npm ci\n")
    (route,) = routes.within(issue("bash setup.sh"))
    assert ticket.read(ticket_of(route)).is_task


@pytest.mark.parametrize("text, wrapped", [("npm ci", False), ("sfw npm ci", True)])
def test_another_backend_gets_one_sfw_and_no_ticket(routes, issue, text, wrapped):
    routed = issue(text, local=False)
    (route,) = routes.within(routed)
    words = shlex.split(routed)
    assert (words[-3:], words.count("sfw")) == (["sfw", "npm", "ci"], 1)
    assert (route.mailbox, route.wrapped) == (None, wrapped)


def test_only_the_exact_prefix_at_the_start_is_trusted(routes, issue):
    argv = shlex.split(issue("npm ci"))
    assert argv[routes.prefix_length(argv) :] == ["npm", "ci"]
    assert routes.prefix_length(["env", *argv]) == 0
    assert routes.prefix_length(["true", *argv[1:]]) == 0
    assert Routes().prefix_length(argv) == 0


def test_a_closed_route_is_not_trusted_but_keeps_its_ticket(routes, issue):
    routed, other = issue("npm ci"), issue("npm ci")
    (route,) = routes.within(routed)
    routes.close([route])
    assert (routes.within(routed), routes.prefix_length(shlex.split(routed))) == ([], 0)
    assert os.path.exists(ticket_of(route))
    assert routes.original(other) == "npm ci"


def test_a_folder_that_was_cleaned_away_is_made_again(routes, issue):
    (first,) = routes.within(issue("npm ci"))
    shutil.rmtree(os.path.dirname(ticket_of(first)))
    (second,) = routes.within(issue("npm ci"))
    assert os.path.exists(ticket_of(second)) and os.path.exists(second.words[0])


@pytest.mark.parametrize("temporary", ["/state/tmp", "/srv/Hermes", "/srv/gateway", "/srv/a b"])
def test_a_temporary_folder_that_would_alarm_hermes_is_avoided(monkeypatch, temporary):
    monkeypatch.setattr("tempfile.tempdir", temporary)
    with neutral_folder("test", PROFILE._replace(hermes_home="/state")) as folder:
        assert os.path.dirname(folder) == "/tmp"
