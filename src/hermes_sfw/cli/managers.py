"""`doctor`'s look at the package managers: what each supports, and what would blind sfw."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from ..config import SFWConfig
from ..install.call import ManagerCall, machine_at
from ..install.request import Place, Request
from ..managers import GRAMMARS, recognise
from ..managers.facts import Certificate, Mirror, NoProxy, OtherProxy, Source, only
from ..managers.model import label
from ..policy import rules
from ..policy.sources import host_of, replaces_the_registry, to_list_as_mirror
from ..result import Accepted
from ..runtime import environment
from ..runtime.temporary import Folder
from .console import Console
from .diagnosis import Diagnosis


def managers(console: Console) -> Iterator[Diagnosis]:
    """A check for each manager on PATH, and for each setting that takes it around sfw."""
    place = Place(os.getcwd(), os.environ)
    ops = [op for each in GRAMMARS if (op := recognise([*each.example.split(), "example"]))]
    absent: list[str] = []
    blinding: list[Diagnosis] = []
    with Folder.make("doctor") as scratch:
        machine = machine_at(place, Request("", console.config, console.profile), scratch)
        for op in ops:
            if machine.which(op.argv[0]):
                yield _manager(ManagerCall(op, machine), console.config)
                blinding += _blinding(ManagerCall(op, machine), console.config)
            else:
                absent.append(op.program)
    if absent:
        yield Diagnosis("managers", "SKIP", f"not on PATH: {', '.join(absent)}")
    blinding += _proxy_variables(place.env)
    yield from dict.fromkeys(blinding)  # each once, since managers share configuration files
    if not blinding and len(absent) < len(ops):
        yield Diagnosis("sources", "PASS", "no proxy or mirror blinds the firewall")


def _proxy_variables(env: Mapping[str, str]) -> Iterator[Diagnosis]:
    """A warning if the environment names a proxy, which installs will not use."""
    facts = environment.proxy_facts(env, "the environment")
    names = [each.setting for each in only(OtherProxy, facts) if env[each.setting]]
    if names:
        detail = f"installs run without {', '.join(sorted(names))}"
        repair = "If this network needs a proxy, sfw cannot work here: it cannot use one."
        yield Diagnosis("proxy", "WARN", detail, repair)


def _manager(call: ManagerCall, config: SFWConfig) -> Diagnosis:
    """One manager's version, and which of our settings it can enforce."""
    op, machine, name = call.op, call.machine, call.op.program
    version = call.manager.version(op, machine)
    if not version:
        return Diagnosis(name, "WARN", "it does not tell its version", f"Try `{name} --version`.")
    if name == "yarn" and version[0] in (2, 3):
        detail = f"sfw does not support {label(name, version)}"
        return Diagnosis(name, "WARN", detail, "Upgrade to Yarn 4.")
    supported = {
        "isolated_cache": bool(call.manager.cache_variable(op, machine))
        and not op.grammar.has_own_store,
        "install_scripts": call.manager.no_scripts(op, machine).enforced,
    }
    offered = ", ".join(setting for setting, has in supported.items() if has)
    detail = f"{'.'.join(map(str, version))}, with {offered or 'the firewall alone'}"
    if not (config.install_scripts or supported["install_scripts"]):
        repair = "It cannot enforce your install_scripts. Use a newer version or another tool."
        return Diagnosis(name, "WARN", detail, repair)
    return Diagnosis(name, "PASS", detail)


def _blinding(call: ManagerCall, config: SFWConfig) -> Iterator[Diagnosis]:
    """A check for each of a manager's settings that keeps downloads from sfw, or breaks them."""
    for fact in call.facts():
        if isinstance(fact, OtherProxy | NoProxy):
            detail = f"`{fact.setting}` in {fact.where} leads around sfw, so installs are refused"
            yield Diagnosis("proxy", "FAIL", detail, "Remove that setting.")
        elif isinstance(fact, Certificate):
            detail = f"`cafile = {fact.path}` in {fact.where} hides sfw's certificate"
            yield Diagnosis(
                "cafile", "WARN", detail, "Remove it, and set NODE_EXTRA_CA_CERTS instead."
            )
        elif isinstance(fact, Source):
            yield _source(fact, config)
        elif isinstance(fact, Mirror):
            detail = f"sfw is asked about what comes from {host_of(fact.address)}"
            yield Diagnosis("mirror", "PASS", detail)


def _source(fact: Source, config: SFWConfig) -> Diagnosis:
    finding = rules.unchecked(config, fact)
    detail = str(finding.reason)
    if replaces_the_registry(fact):
        host = host_of(fact.address)
        detail = f"nothing is checked, since {host} replaces the public registry ({fact.where})"
        return Diagnosis("mirror", "FAIL", detail, to_list_as_mirror(host))
    if isinstance(finding, Accepted):
        return Diagnosis("source", "PASS", detail)
    return Diagnosis("source", "WARN", detail, "Installs from there are `unchecked`.")
