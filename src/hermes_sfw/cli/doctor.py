"""The `doctor` command: checks each thing that protection depends on.

Only a check that ran gives PASS.
"""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..config import SFWConfig
from ..firewall.authority import INSTALL, Authority, find_openssl
from ..firewall.status import fault, status
from ..guard.decision import Rules, Situation, decide
from ..hermes import compat, inspection, protection, settings
from ..history.alert import hermes_program
from ..history.ledger import Ledger
from ..history.problems import Problems
from ..history.record import killed_runs, log_of
from ..managers.model import version_in
from ..policy.locks import Locks
from ..result import Unusable
from ..runtime.temporary import Folder
from ..text.redact import redact
from ..text.untrusted import escaped
from . import arguments
from .console import Console
from .diagnosis import Diagnosis
from .managers import managers
from .sandbox import sandbox_checks

EXAMPLES = (
    ("npm install express", "redirect"),
    ("python3 -m pip install six 2>&1 | tail -5", "redirect"),
    ("bash -c 'uv sync && uv run pytest'", "route"),
    ("npx -y cowsay hello", "route"),
    ("pip install --proxy http://proxy.example six", "deny"),
    ("git commit -m 'run npm install first'", "allow"),
)
_DEPLOY = "Run ./deploy.sh from the plugin's repository"


def show(options: argparse.Namespace, console: Console) -> int:
    """Run and print every check, and return 1 if any failed."""
    inspection.start_as_hermes(console.profile)
    console = console._replace(config=settings.Settings().load(console.profile))
    from .live import live_checks

    live = live_checks if options.live else _not_live
    checks = []
    for step in (
        _plugin,
        _hermes,
        _settings,
        _sfw,
        _relay,
        managers,
        sandbox_checks,
        _guard,
        _log,
        _ledger,
        _response,
        _attention,
        live,
    ):
        for check in _checked(step, console):
            check = check._replace(detail=redact(check.detail, {}))
            checks.append(check)
            if not options.json:
                _show(check, console)
    protected = all(check.status != "FAIL" for check in checks)
    if options.json:
        console.json({"protected": protected, "checks": [check._asdict() for check in checks]})
    elif protected and any(check.name == "attention" for check in checks):
        console.say(
            f"Protection works, but something needs attention: run `{console.name} report`."
        )
    elif protected:
        console.say("You are protected, as far as these checks show.")
    else:
        console.say("You are NOT protected: repair what failed above.")
    return 0 if protected else 1


def _show(check: Diagnosis, console: Console) -> None:
    console.say(f"{console.paint(check.status)}  {check.name}: {escaped(check.detail)}")
    if check.repair:
        console.say(f"      {escaped(check.repair)}")


def _checked(
    step: Callable[[Console], Iterator[Diagnosis]], console: Console
) -> Iterator[Diagnosis]:
    """The checks of one step. An exception becomes a failed check that is named after the step."""
    try:
        yield from step(console)
    except Exception as error:
        repair = "Repair what that names, or report it as a bug."
        yield Diagnosis(
            step.__name__.lstrip("_").removesuffix("_checks"),
            "FAIL",
            f"the check broke off: {error}",
            repair,
        )


def _plugin(console: Console) -> Iterator[Diagnosis]:
    if not compat.is_installed():
        repair = "Run `hermes sfw doctor`. If Hermes has no such command, run ./deploy.sh."
        yield Diagnosis("plugin", "FAIL", "this Python has no Hermes to ask", repair)
        return
    loaded = inspection.loaded(console.profile)
    yield _is_loaded(loaded, console.profile.hermes_home)
    if loaded.copies:
        yield _copies(loaded.copies)
    if loaded.problem:
        return
    yield _hooks(loaded.registered)


def _is_loaded(loaded: inspection.Loaded, hermes_home: str) -> Diagnosis:
    if not loaded.known and os.environ.get("HERMES_SAFE_MODE"):
        return Diagnosis(
            "plugin", "FAIL", "safe mode skips every plugin", "Unset HERMES_SAFE_MODE."
        )
    if not loaded.known:
        return Diagnosis("plugin", "FAIL", f"it is not installed for {hermes_home}", f"{_DEPLOY}.")
    if loaded.problem is None:
        source = f" from {loaded.copies[-1]}" if loaded.copies else ""
        return Diagnosis("plugin", "PASS", f"enabled and loaded{source}")
    if "enabled" in loaded.problem or "disabled" in loaded.problem:
        repair = "Run `hermes plugins enable hermes-sfw`."
        return Diagnosis("plugin", "FAIL", "it is not enabled", repair)
    detail = f"Hermes could not load it: {loaded.problem}"
    return Diagnosis("plugin", "FAIL", detail, f"{_DEPLOY} again.")


def _copies(copies: list[str]) -> Diagnosis:
    *shadowed, winner = copies
    if not shadowed:
        return Diagnosis("copies", "PASS", "no other copy shadows it")
    repair = "Keep one: move a folder out of plugins/, or pip-uninstall from Hermes's Python."
    return Diagnosis("copies", "FAIL", f"{winner} shadows {', '.join(shadowed)}", repair)


def _hooks(registered: list[str] | None) -> Diagnosis:
    # The plugin host cannot run `tool_execution`, so the plugin does without it there.
    expected = ["pre_tool_call", "tool_request"]
    expected.append("post_tool_call" if compat.isolates_plugins() else "tool_execution")
    if registered is None:
        return Diagnosis("hooks", "SKIP", "this Hermes does not show what is registered")
    if missing := [name for name in expected if name not in registered]:
        repair = f"{_DEPLOY}, with Hermes 0.19 or later."
        return Diagnosis("hooks", "FAIL", f"not registered: {', '.join(missing)}", repair)
    return Diagnosis("hooks", "PASS", "the hook and the middleware are registered")


def _hermes(console: Console) -> Iterator[Diagnosis]:
    if not compat.is_installed():
        return
    unguarded = "; ".join(inspection.unguarded())
    yield Diagnosis(
        "hermes", "PASS", f"Hermes {compat.version()}; it lets no plugin guard: {unguarded}"
    )
    if compat.isolates_plugins():
        detail = f"with `plugins.isolation: host`, {'; '.join(inspection.isolation_limits())}"
        yield Diagnosis(
            "isolation", "WARN", detail, "Set `plugins.isolation: in_process` to lift that."
        )


def _settings(console: Console) -> Iterator[Diagnosis]:
    for problem in console.config.problems:
        yield Diagnosis("settings", "FAIL", problem, protection.CORRECT_IT)
    if not console.config.relay:
        detail = (
            "the relay is off: there is no release age, name age or sandbox, packages are asked"
            " about only after their scripts have run, and a mirror may go unnoticed"
        )
        yield Diagnosis("relay", "WARN", detail, "Set `relay: true`, unless sfw fails with it.")
    if console.config.guard == "off":
        yield Diagnosis("settings", "FAIL", *protection.GUARD_IS_OFF)
    elif not console.config.problems:
        yield Diagnosis("settings", "PASS", f"valid; guard: {console.config.guard}")


def _sfw(console: Console) -> Iterator[Diagnosis]:
    """The sfw that counts is the one where the terminal runs."""
    backend = inspection.backend() if compat.is_installed() else "local"
    if backend == "local":
        yield _judged(status(console.config.sfw_bin, console.profile))
        return
    found = _judged(inspection.status_on_backend())
    yield found._replace(detail=f"on the {backend} backend: {found.detail}")
    is_strict = console.config.sandbox == "strict"
    detail = f"the terminal runs in {backend}, where there is no release age, ledger or sandbox"
    repair = "Set `sandbox: auto`." if is_strict else "The checks of managers look at this machine."
    yield Diagnosis("backend", "FAIL" if is_strict else "WARN", detail, repair)


def _relay(console: Console) -> Iterator[Diagnosis]:
    config = console.config
    if not config.relay:
        return
    try:
        with Folder.make("doctor") as folder:
            Authority(find_openssl(console.profile), folder).context("check.example")
    except Unusable as error:
        cause, _, repair = str(error).partition(INSTALL)
        yield Diagnosis("relay", "FAIL", cause.strip(), INSTALL + repair)
        return
    hours, days = config.min_release_age, config.min_name_age
    waits = f"releases wait {hours:g} hours, and new names {days:g} days"
    if config.min_release_age:
        yield Diagnosis("relay", "PASS", f"openssl makes its certificates; {waits}")
    else:
        yield Diagnosis(
            "relay", "WARN", waits, "Remove `min_release_age`: the wait stops most attacks."
        )


def _judged(found: Mapping[str, Any]) -> Diagnosis:
    if failure := fault(found):
        return Diagnosis("sfw", "FAIL", *failure)
    if _has_known_faults(version_in(found["version"])):
        detail = f"{found['version']} has known faults with TLS"
        return Diagnosis("sfw", "WARN", detail, "Upgrade it: `npm i -g sfw`.")
    return Diagnosis("sfw", "PASS", "{version} at {binary}".format(**found))


def _has_known_faults(sfw_version: tuple[int, ...]) -> bool:
    is_known = sfw_version > (0,)
    return is_known and sfw_version <= (1, 15, 0)


def _guard(console: Console) -> Iterator[Diagnosis]:
    wrong = []
    with Folder.make("doctor") as empty:
        for text, expected in EXAMPLES:
            decision = decide(text, Situation(empty), lambda: Rules(SFWConfig()))
            if decision.action != expected:
                wrong.append(text)
    if wrong:
        yield Diagnosis(
            "guard", "FAIL", f"it decides wrongly on: {'; '.join(wrong)}", f"{_DEPLOY}."
        )
    else:
        yield Diagnosis("guard", "PASS", f"it decides its {len(EXAMPLES)} examples rightly")


def _log(console: Console) -> Iterator[Diagnosis]:
    killed_runs(console.profile)
    log = log_of(console.profile)
    chain = log.verify()
    # A log that does not exist yet needs the nearest existing folder to be writable.
    path = Path(log.path)
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if chain.fault:
        repair = f"Find out why, then move {log.path} aside."
        yield Diagnosis("log", "FAIL", f"the chain breaks: {chain.fault}", repair)
    elif not os.access(nearest, os.W_OK):
        yield Diagnosis("log", "FAIL", f"{nearest} cannot be written", "Correct its owner or mode.")
    elif chain.records:
        yield Diagnosis("log", "PASS", f"the chain holds for {chain.records} record(s)")
    else:
        yield Diagnosis("log", "SKIP", "there are no records yet")


def _ledger(console: Console) -> Iterator[Diagnosis]:
    try:
        Ledger(console.profile).doubts()
    except OSError as error:
        yield Diagnosis("ledger", "FAIL", str(error), "Until then, every install is `unchecked`.")


def _response(console: Console) -> Iterator[Diagnosis]:
    """Check what follows a block: locks and alerts."""
    if locked := Locks(console.profile).names():
        repair = f"See `{console.name} log --verdict blocked`."
        yield Diagnosis("lockdown", "WARN", f"blocked as malware: {', '.join(locked)}", repair)
    target = console.config.alert_target
    if target and hermes_program(console.profile):
        repair = f"Try `hermes send --to {shlex.quote(target)} test`."
        yield Diagnosis("alerts", "SKIP", f"no alert was sent to {target}", repair)
    elif target:
        yield Diagnosis("alerts", "WARN", "there is no `hermes` to send them", "Put it on PATH.")


def _attention(console: Console) -> Iterator[Diagnosis]:
    """The open problems, less those that have a check of their own."""
    problems = Problems(console.config, console.profile, console.name).open(arguments.moment("24h"))
    if found := [each for each in problems if each.kind != "damaged"]:
        named = (f"{' '.join(filter(None, each[:2]))}: {each.subject}" for each in found[:5])
        detail = f"{len(found)} open: {'; '.join(named)}"
        yield Diagnosis("attention", "WARN", detail, f"Run `{console.name} report`.")


def _not_live(console: Console) -> Iterator[Diagnosis]:
    yield Diagnosis(
        "live", "SKIP", "no real block was tried", f"Run `{console.name} doctor --live`."
    )
