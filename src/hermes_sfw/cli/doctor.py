"""`doctor`: checks each link of the chain. PASS is given only by a check that ran."""

from __future__ import annotations

import argparse
import os
import shlex
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from ..audit.alert import hermes_program
from ..audit.record import log_of
from ..config import SFWConfig
from ..ecosystems import recognise
from ..ecosystems.model import version_in
from ..firewall.status import status
from ..guard.decision import Rules, Situation, decide
from ..hermes import compat, inspection, settings
from ..pipeline.request import Request
from ..pipeline.submit import submit
from ..policy.locks import Locks
from ..result import SFWResult
from ..text.redact import redact
from ..text.untrusted import escaped
from .check import Check
from .console import Console
from .managers import managers

EXAMPLES = (
    ("npm install express", "redirect"),
    ("cd app && python3 -m pip install six 2>&1 | tail -5", "redirect"),
    ("bash -c 'uv sync && uv run pytest'", "route"),
    ("npx -y cowsay hello", "route"),
    ("pip install --proxy http://proxy.example six", "deny"),
    ("git commit -m 'run npm install first'", "allow"),
)
SELF_CHECK = ("npm", "pack", "lodahs@0.0.1-security")  # an empty placeholder, safe to try
_DEPLOY = "Run ./deploy.sh from the plugin's repository"


def doctor(options: argparse.Namespace, console: Console) -> int:
    inspection.start_as_hermes(console.profile)
    console = console._replace(config=settings.Settings().load(console.profile))
    steps = [_plugin, _hermes, _settings, _sfw, managers, _guard, _log, _response]
    checks = []
    for step in [*steps, _live if options.live else _not_live]:
        for check in _checked(step, console):
            checks.append(check := check._replace(detail=redact(check.detail, {})))
            if not options.json:
                console.say(f"{console.paint(check.status)}  {check.name}: {escaped(check.detail)}")
            if check.repair and not options.json:
                console.say(f"      {escaped(check.repair)}")
    protected = all(check.status != "FAIL" for check in checks)
    if options.json:
        console.json({"protected": protected, "checks": [check._asdict() for check in checks]})
    elif protected:
        console.say("You are protected, as far as these checks show.")
    else:
        console.say("You are NOT protected: repair what failed above.")
    return 0 if protected else 1


def _checked(step: Callable[[Console], Iterator[Check]], console: Console) -> Iterator[Check]:
    try:
        yield from step(console)
    except Exception as error:
        repair = "Repair what that names, or report it as a bug."
        yield Check(step.__name__.lstrip("_"), "FAIL", f"the check broke off: {error}", repair)


def _plugin(console: Console) -> Iterator[Check]:
    if not compat.is_installed():
        repair = "Run `hermes sfw doctor`. If Hermes has no such command, run ./deploy.sh."
        yield Check("plugin", "FAIL", "this Python has no Hermes to ask", repair)
        return
    known, problem, copies, registered = inspection.loaded(console.profile)
    if not known and os.environ.get("HERMES_SAFE_MODE"):
        yield Check("plugin", "FAIL", "safe mode skips every plugin", "Unset HERMES_SAFE_MODE.")
    elif not known:
        detail = f"it is not installed for {console.profile.hermes_home}"
        yield Check("plugin", "FAIL", detail, f"{_DEPLOY}.")
    elif "enabled" in problem or "disabled" in problem:
        yield Check(
            "plugin", "FAIL", "it is not enabled", "Run `hermes plugins enable hermes-sfw`."
        )
    elif problem:
        yield Check("plugin", "FAIL", f"Hermes could not load it: {problem}", f"{_DEPLOY} again.")
    else:
        yield Check("plugin", "PASS", " from ".join(["enabled and loaded", *copies[-1:]]))
    if len(copies) > 1:
        repair = "Keep one: move a folder out of plugins/, or pip-uninstall from Hermes's Python."
        yield Check("copies", "FAIL", f"{copies[-1]} shadows {', '.join(copies[:-1])}", repair)
    elif copies:
        yield Check("copies", "PASS", "no other copy shadows it")
    if problem:
        return
    # The plugin host cannot run `tool_execution`, so the plugin does without it there.
    expected = ["pre_tool_call", "tool_request"]
    expected.append("post_tool_call" if compat.isolates_plugins() else "tool_execution")
    if registered is None:
        yield Check("hooks", "SKIP", "this Hermes does not show what is registered")
    elif missing := [name for name in expected if name not in registered]:
        repair = f"{_DEPLOY}, with Hermes 0.19 or later."
        yield Check("hooks", "FAIL", f"not registered: {', '.join(missing)}", repair)
    else:
        yield Check("hooks", "PASS", "the hook and the middleware are registered")
    if (backend := inspection.backend()) != "local":
        detail = f"the terminal runs in {backend}, and the checks below look at this machine only"
        yield Check("backend", "WARN", detail, "Ask the agent for the sfw tool's status there.")


def _hermes(console: Console) -> Iterator[Check]:
    if not compat.is_installed():
        return
    unguarded = "; ".join(inspection.unguarded())
    yield Check(
        "hermes", "PASS", f"Hermes {compat.version()}; it lets no plugin guard: {unguarded}"
    )
    if compat.isolates_plugins():
        detail = f"with `plugins.isolation: host`, {'; '.join(inspection.isolation_limits())}"
        yield Check(
            "isolation", "WARN", detail, "Set `plugins.isolation: in_process` to lift that."
        )


def _settings(console: Console) -> Iterator[Check]:
    where = "Correct it under plugins.entries.hermes-sfw.settings, or in the environment."
    for problem in console.config.problems:
        yield Check("settings", "FAIL", problem, where)
    if console.config.guard == "off":
        repair = "Set `guard: redirect`, and unset HERMES_SFW_ENFORCE_DIRECT and HERMES_SFW_GUARD."
        yield Check("settings", "FAIL", "the guard is off, so terminal installs run raw", repair)
    elif not console.config.problems:
        yield Check("settings", "PASS", f"valid; guard: {console.config.guard}")


def _sfw(console: Console) -> Iterator[Check]:
    report = status(console.config.sfw_bin, console.profile)
    if not report["usable"]:
        yield Check("sfw", "FAIL", report["cause"], report["repair"])
    elif (0,) < version_in(report["version"]) <= (1, 15, 1):
        detail = f"{report['version']} has known faults with TLS and with its API's answers"
        yield Check("sfw", "WARN", detail, "Upgrade it: `npm i -g sfw`.")
    else:
        yield Check("sfw", "PASS", "{version} at {binary}".format(**report))


def _guard(console: Console) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as empty:
        made = [decide(text, Situation(empty), lambda: Rules(SFWConfig())) for text, _ in EXAMPLES]
    wrong = [text for (text, want), got in zip(EXAMPLES, made, strict=True) if got.action != want]
    if wrong:
        yield Check("guard", "FAIL", f"it decides wrongly on: {'; '.join(wrong)}", f"{_DEPLOY}.")
    else:
        yield Check("guard", "PASS", f"it decides its {len(EXAMPLES)} examples rightly")


def _log(console: Console) -> Iterator[Check]:
    log = log_of(console.profile)
    chain = log.verify()
    nearest = next(filter(os.path.exists, [Path(log.path), *Path(log.path).parents]))
    if chain.fault:
        repair = f"Find out why, then move {log.path} aside."
        yield Check("log", "FAIL", f"the chain breaks: {chain.fault}", repair)
    elif not os.access(nearest, os.W_OK):
        yield Check("log", "FAIL", f"{nearest} cannot be written", "Correct its owner or mode.")
    elif chain.records:
        yield Check("log", "PASS", f"the chain holds for {chain.records} record(s)")
    else:
        yield Check("log", "SKIP", "there are no records yet")


def _response(console: Console) -> Iterator[Check]:
    if locked := Locks(console.profile).names():
        repair = f"See `{console.name} log --verdict blocked`."
        yield Check("lockdown", "WARN", f"blocked as malware: {', '.join(locked)}", repair)
    target = console.config.alert_target
    if target and hermes_program(console.profile):
        repair = f"Try `hermes send --to {shlex.quote(target)} test`."
        yield Check("alerts", "SKIP", f"no alert was sent to {target}", repair)
    elif target:
        yield Check("alerts", "WARN", "there is no `hermes` to send them", "Put it on PATH.")


def _not_live(console: Console) -> Iterator[Check]:
    yield Check("live", "SKIP", "no real block was tried", f"Run `{console.name} doctor --live`.")


def _live(console: Console) -> Iterator[Check]:
    """In a throwaway profile: the cache is empty, and the block locks, logs and alerts nothing."""
    command = " ".join(SELF_CHECK)
    config = SFWConfig(sfw_bin=console.config.sfw_bin, timeout=120)
    with tempfile.TemporaryDirectory() as folder:
        profile = console.profile._replace(hermes_home=folder)
        op = recognise(SELF_CHECK)
        result = submit(Request(command, config, profile, workdir=folder, operation=op))
    assert isinstance(result, SFWResult)
    if result.error:
        yield Check("live", "FAIL", f"`{command}` could not run", result.error)
        return
    if "lodahs" in result.blocked:
        yield Check("live", "PASS", f"sfw blocked `{command}`")
    else:
        causes = "; ".join(finding.reason for finding in result.findings if finding.reason)
        detail = f"`{command}` was not blocked ({causes or f'exit code {result.exit_code}'})"
        repair = "Repair what failed above, check the network, and upgrade sfw: `npm i -g sfw`."
        yield Check("live", "FAIL", detail, repair)
