"""`doctor`: checks each link of the chain. PASS is given only by a check that ran."""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from .. import policy
from ..caller import Job, Place
from ..config import SFWConfig
from ..ecosystems import ECOSYSTEMS, recognise
from ..ecosystems.common import node_config
from ..ecosystems.common.model import Gate, Is, Task, label, version_in
from ..ecosystems.common.node import NodeEcosystem
from ..firewall import environment
from ..firewall.status import status
from ..guard.decision import Rules, Situation, decide
from ..hermes import settings
from ..lockdown import Locks
from ..manager import SFWManager
from ..preparation import Part, Preparation
from ..record import log_of
from ..result import Refusal
from ..untrusted import escaped
from .console import Console

EXAMPLES = (
    ("npm install express", "redirect"),
    ("cd app && python3 -m pip install six 2>&1 | tail -5", "redirect"),
    ("bash -c 'uv sync && uv run pytest'", "route"),
    ("npx -y cowsay hello", "route"),
    ("pip install --proxy http://proxy.example six", "deny"),
    ("git commit -m 'run npm install first'", "allow"),
)
SELF_CHECK = ("npm", "pack", "lodahs@0.0.1-security")  # an empty placeholder, safe to try
_CALLBACKS = ("pre_tool_call", "tool_request", "tool_execution")


class Check(NamedTuple):
    name: str
    status: str  # PASS, WARN, FAIL or SKIP
    detail: str
    repair: str = ""


def doctor(options: argparse.Namespace, console: Console) -> int:
    steps: list[Callable[[Console], Iterator[Check]]] = [
        _plugin,
        _settings,
        _sfw,
        _managers,
        _guard,
        _log,
    ]
    checks = []
    for step in [*steps, _live] if options.live else steps:
        try:
            for check in step(console):
                checks.append(check)
        except Exception as error:
            checks.append(
                Check(step.__name__[1:], "FAIL", f"the check failed: {error!r}", "Report this.")
            )
    if not options.live:
        checks.append(
            Check("live", "SKIP", "no real block was tried", f"Run `{console.name} doctor --live`.")
        )
    protected = all(check.status != "FAIL" for check in checks)
    if options.json:
        console.json({"protected": protected, "checks": [check._asdict() for check in checks]})
        return 0 if protected else 1
    for check in checks:
        console.say(f"{console.paint(check.status)}  {check.name}: {escaped(check.detail)}")
        if check.repair:
            console.say(f"      {escaped(check.repair)}")
    console.say(
        "Protection works." if protected else "You are NOT protected: repair what failed above."
    )
    return 0 if protected else 1


def _plugin(console: Console) -> Iterator[Check]:
    if not settings.has_hermes():
        repair = (
            "Run `hermes sfw doctor`, or install the plugin with the Python that owns `hermes`."
        )
        yield Check(
            "plugin",
            "FAIL",
            "this Python has no Hermes, so nothing shows that it is loaded",
            repair,
        )
        return
    from ..hermes.inspection import loaded

    problem, folder, copies, registered = loaded(console.profile)
    if problem:
        repair = "Run ./deploy.sh, or `hermes plugins enable hermes-sfw`; unset HERMES_SAFE_MODE."
        yield Check("plugin", "FAIL", f"Hermes does not load it: {problem}", repair)
        return
    yield Check("plugin", "PASS", f"enabled, and loaded from {folder or 'an unknown place'}")
    if len(copies) > 1:
        repair = (
            "Keep one: `pip uninstall hermes-sfw` in Hermes's Python, or `./deploy.sh --clean`."
        )
        yield Check("copies", "FAIL", f"{copies[-1]} shadows {copies[0]}", repair)
    else:
        yield Check("copies", "PASS", "no other copy shadows it")
    missing = [name for name in _CALLBACKS if name not in (registered or ())]
    if registered is None:
        yield Check("hooks", "SKIP", "this Hermes does not show what is registered")
    elif missing:
        repair = "Upgrade Hermes to 0.19 or later, and install this plugin from its repository."
        yield Check("hooks", "FAIL", f"not registered: {', '.join(missing)}", repair)
    else:
        yield Check("hooks", "PASS", "the hook and the middleware are registered")
    from ..hermes.session import terminal_config

    if (backend := terminal_config()["env_type"]) != "local":
        detail = f"the terminal runs in {backend}, and the checks below look at this machine only"
        yield Check("backend", "WARN", detail, "Ask the agent for the sfw tool's status there.")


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


def _managers(console: Console) -> Iterator[Check]:
    place = Place(os.getcwd(), os.environ)
    ops = (recognise([*ecosystem.example.split(), "example"]) for ecosystem in ECOSYSTEMS)
    job = Job("", (), [Task(op) for op in ops if op], place)
    blinding: list[Check] = []
    with ExitStack() as stack:
        prepared = Preparation(job, SFWConfig(isolated_cache=False), console.profile, stack)
        for part in prepared.parts:
            if part.machine.which(part.op.argv[0]):
                yield _manager(part)
                blinding += _blinding(part, prepared)
            else:
                yield Check(part.op.program, "SKIP", "not on PATH")
    if proxies := [n for n, v in place.env.items() if v and environment.leaves_the_proxy(n, v)]:
        detail = (
            f"{', '.join(sorted(proxies))}: withheld from installs, as sfw cannot use another proxy"
        )
        blinding.append(
            Check("proxy", "WARN", detail, "If this network needs one, sfw cannot work here.")
        )
    yield from dict.fromkeys(blinding) or [
        Check("sources", "PASS", "no proxy or mirror blinds the firewall")
    ]


def _manager(part: Part) -> Check:
    op, machine, _ = part
    ecosystem = op.ecosystem
    version = ecosystem.version(op, machine)
    if not version:
        return Check(
            op.program, "WARN", "it does not tell its version", f"Try `{op.program} --version`."
        )
    if op.program == "yarn" and version[0] in (2, 3):
        return Check(
            "yarn", "WARN", f"sfw does not support {label('yarn', version)}", "Upgrade to Yarn 4."
        )
    supported = {
        "isolated_cache": bool(ecosystem.cache_variable(op, machine)),
        "min_release_age": ecosystem.age(op, machine, Gate(24, "2000-01-01T00:00:00Z")).enforced,
        "install_scripts": ecosystem.no_scripts(op, machine).enforced,
    }
    detail = ", ".join(f"{name} {'yes' if has else 'no'}" for name, has in supported.items())
    return Check(op.program, "PASS", f"{'.'.join(map(str, version))}; {detail}")


def _blinding(part: Part, prepared: Preparation) -> Iterator[Check]:
    op, machine, _ = part
    listed = op.ecosystem.survey(op, machine, ())
    registries = {fact.value for fact in listed if fact.kind is Is.REGISTRY}
    for fact in prepared.facts(part):
        if fact.kind is Is.PROXY:
            detail = (
                f"`{fact.value}` in {fact.where} leads around the firewall, so installs are refused"
            )
            yield Check("proxy", "FAIL", detail, "Remove that setting.")
        elif fact.kind is Is.SOURCE:
            mirror = fact.value in registries and fact.value.startswith("http")
            repair = "Use the public registry, or accept `unchecked` results from there."
            yield Check(
                "mirror", "FAIL" if mirror else "WARN", str(policy.unchecked(fact).reason), repair
            )
    if isinstance(op.ecosystem, NodeEcosystem):
        if cafile := node_config.first(op.ecosystem.settings(op, machine), "cafile"):
            detail = f"`cafile = {cafile}` in an npmrc hides sfw's certificate, so downloads fail"
            yield Check("cafile", "WARN", detail, "Remove it, and set NODE_EXTRA_CA_CERTS instead.")


def _guard(console: Console) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as empty:
        made = [decide(text, Situation(empty), lambda: Rules(SFWConfig())) for text, _ in EXAMPLES]
    wrong = [text for (text, want), got in zip(EXAMPLES, made, strict=True) if got.decision != want]
    if wrong:
        yield Check(
            "guard", "FAIL", f"it decides wrongly on: {'; '.join(wrong)}", "Reinstall the plugin."
        )
    else:
        yield Check("guard", "PASS", f"it decides its {len(EXAMPLES)} examples rightly")


def _log(console: Console) -> Iterator[Check]:
    log = log_of(console.profile)
    chain = log.verify()
    nearest = log.path
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    if chain.fault:
        yield Check(
            "log",
            "FAIL",
            f"the chain breaks: {chain.fault}",
            f"Find out why, then move {log.path} aside.",
        )
    elif not os.access(nearest, os.W_OK):
        yield Check("log", "FAIL", f"{nearest} cannot be written", "Correct its owner or mode.")
    elif chain.records:
        yield Check("log", "PASS", f"the chain holds for {chain.records} records")
    else:
        yield Check("log", "SKIP", "there are no records yet")
    if locked := Locks(console.profile).names():
        yield Check(
            "lockdown",
            "WARN",
            f"blocked as malware: {', '.join(locked)}",
            f"See `{console.name} log --verdict blocked`.",
        )


def _live(console: Console) -> Iterator[Check]:
    """In a throwaway profile: the cache is empty, and the block locks, logs and alerts nothing."""
    op = recognise(SELF_CHECK)
    assert op is not None
    with tempfile.TemporaryDirectory() as folder:
        config = SFWConfig(sfw_bin=console.config.sfw_bin, timeout=120)
        manager = SFWManager(config, console.profile._replace(hermes_home=folder))
        try:
            result = manager.run(
                Job(" ".join(SELF_CHECK), SELF_CHECK, [Task(op)], Place(folder, os.environ))
            )
        except Refusal as refusal:
            yield Check("live", "FAIL", "the self-check could not run", str(refusal))
            return
    if "lodahs" in result.blocked:
        yield Check("live", "PASS", f"sfw blocked `{result.command}`")
    else:
        detail = (
            f"`{result.command}` was not blocked: {result.verdict}, exit code {result.exit_code}"
        )
        yield Check(
            "live",
            "FAIL",
            detail,
            result.advice or "Upgrade sfw (`npm i -g sfw`), and check the network.",
        )
