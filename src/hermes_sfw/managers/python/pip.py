"""Python's standard installer, pip."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .. import files
from ..model import (
    UNKNOWN_VERB,
    Fact,
    FactKind,
    Kind,
    Machine,
    Operation,
    Package,
    Switch,
    known_verb,
    marked_since,
    unlisted,
    version_in,
)
from ..names import normalise
from ..options import Grammar, verb_place
from . import installed, pip_config
from .base import PythonEcosystem
from .spec import is_path

GRAMMAR = Grammar(
    """
    -C -c -d -e -f -i -o -r -t -w --abi --all-releases --build-constraint --build-option
    --cache-dir --cert --client-cert --config-settings --constraint --default-timeout --dest
    --editable --exists-action --extra-index-url --find-links --global-option --group
    --implementation --index-url --keyring-provider --log --log-file --no-binary --only-binary
    --only-final --output --platform --prefix --progress-bar --proxy --pypi-url --python
    --python-version --refresh-package --report --requirement --requirements-from-script
    --resume-retries --retries --root --root-user-action --src --target --timeout --trusted-host
    --upgrade-strategy --uploaded-prior-to --use-deprecated --use-feature --wheel-dir
    """,
    flags="--dry-run --help --isolated --no-proxy-env --pre --require-hashes --upgrade --user",
)
_FOR_TOOL = ("install", "uninstall", "download", "wheel")
_INERT = (
    "cache check completion config debug freeze hash help index inspect list search show".split()
)
_DONE = re.compile(r"^ *Successfully (installed|downloaded|uninstalled) (.+)", re.M)
_COLLECTED = re.compile(r"^Collecting ([\w.-]++)(?![+:]|(?:\[[^]]*\])? ?@)", re.M)
_PATH_OR_URL = re.compile(r"^(?:Processing |Obtaining |Collecting .*://)", re.M)
_ARCHIVE = re.compile(r"([\w.-]+?)-(\d[^-]*)(?:(?:-[^-]+){3,4}\.whl|\.tar\.gz)")
_SAVED = re.compile(r"^Saved .*?([\w.]+)-(\d[^-/\s]*)(?:-\S+\.whl|\.tar\.gz)\s*$", re.M)


class Pip(PythonEcosystem):
    """pip, however it is started."""

    name = "pip"
    quick_verbs = ("check", "freeze", "show")
    closed_cache, fetched = "PIP_CACHE_DIR", "http*"
    can_link_to_cache = False
    example = "pip install"
    programs = ("pip",)
    tool_operations = "install, uninstall, download, wheel (also as pip3 and `python -m pip`)"
    cache_options = ("--cache-dir",)
    proxy_variables = ("PIP_PROXY",)
    all_or_nothing = True
    file_options = ("-r", "--requirement", "--requirements-from-script")
    constraint_options = ("-c", "--constraint", "--build-constraint")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = GRAMMAR.read(argv, head)
        place = verb_place(arguments, _FOR_TOOL, _INERT)
        verb = known_verb(arguments.operand(place))
        if not verb or verb in _INERT or arguments.has("-h", "--help"):
            return None
        if verb not in (*_FOR_TOOL, "lock", UNKNOWN_VERB):
            return unlisted(Operation(self, Kind.INSTALL, program, verb, argv, head, arguments))
        return Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=(*arguments.operands[place + 1 :], *arguments.values("-e", "--editable")),
            for_tool=place == 0 and verb in _FOR_TOOL,
            removes=verb == "uninstall",
        )

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield from super().command_facts(op)
        if op.arguments.has("--isolated") and not op.arguments.has("--no-cache-dir"):
            yield Fact(FactKind.SOURCE, "pip's own cache", "--isolated")

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        if op.removes:
            return
        yield from super().configured_facts(op, machine, arrived)
        yield from pip_config.facts(op, machine)

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """Starting pip costs more than all else that we do, so the disk is asked first."""
        found = _installed_versions(pip_config.python_prefix(op, machine), machine)
        may_be_elsewhere = op.arguments.has("--python") or "PYTHONPATH" in machine.env
        if len(found) == 1 and not may_be_elsewhere:
            return found.pop()
        return super().version(op, machine)

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        if op.removes and not attended:
            return {"PIP_YES": "1"}  # its question ends in a traceback when stdin is closed
        if op.verb == "install" and not op.arguments.has("--dry-run"):
            return {"PIP_REPORT": f"{machine.scratch}/tmp/pip-report.json"}
        return {}

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "PIP_CACHE_DIR"

    def closed_env(self, door: str) -> Mapping[str, str]:
        return {"PIP_PROXY": door, "PIP_RETRIES": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

    def is_at_hand(self, machine: Machine) -> bool:
        """Each new virtual environment brings one."""
        return True

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        env = {"PIP_ONLY_BINARY": ":all:"}
        lines = list(self.all_lines(op, machine))
        undone = op.arguments.has("--no-binary") or ":none:" in op.arguments.last("--only-binary")
        if undone or any("--no-binary" in line or ":none:" in line for line in lines):
            return Switch(False, conflict="--no-binary")
        if setting := pip_config.settings(op, machine).get("no-binary"):
            return Switch(False, conflict=f"no-binary in {setting[1]}")
        if built := _to_build(op, lines):
            return Switch(False, f"pip has no switch against building {built[0]}", env)
        return Switch(True, env=env, conflict=_isolated(op))

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        """The archives that pip saved, or else what is installed and the report of this run."""
        if op.verb in ("download", "wheel"):
            folder = machine.path(op.arguments.last("-d", "--dest", "-w", "--wheel-dir"))
            saved = filter(None, map(_ARCHIVE.fullmatch, files.names(folder)))
            return {f"saved {archive[0]}" for archive in saved}
        chosen = [machine.path(each) for each in op.arguments.values("-t", "--target", "--prefix")]
        prefixes = chosen or _prefixes(pip_config.python_prefix(op, machine), machine)
        report = f"{machine.scratch}/tmp/pip-report.json"  # `environment` has pip write it
        return installed.marks(prefixes) | (
            {f"report {report}"} if os.path.exists(report) else set()
        )

    def held_in(self, folder: str) -> set[str]:
        """A `--target` folder and a system's Python count too."""
        return installed.marks([folder])

    def projects(self, op: Operation, machine: Machine) -> Iterable[str]:
        folders = [os.path.dirname(path) for path, _ in self.local_projects(op, machine)]
        if op.verb in ("download", "wheel", "lock"):
            folders.append(machine.path(op.arguments.last("-d", "--dest", "-w", "--wheel-dir")))
        return filter(os.path.isdir, folders)

    def destinations(self, op: Operation, machine: Machine) -> Iterable[str]:
        wheels = map(machine.path, op.arguments.values("-w", "--wheel-dir"))
        return [*super().destinations(op, machine), *wheels, pip_config.python_prefix(op, machine)]

    def installed_since(self, folder: str, moment: int) -> set[str]:
        """Every Python manager's, since they share virtual environments."""
        if not installed.is_environment(folder):
            return set()
        return marked_since(installed.marks([folder]), moment)

    def identify(self, mark: str) -> Iterable[Package]:
        kind, _, path = mark.partition(" ")
        if kind == "saved" and (archive := _ARCHIVE.fullmatch(path)):
            return [Package(normalise(archive[1]), archive[2])]
        if kind == "report":
            items = files.json_table(files.text(path)).get("install", ())
            return [_reported_package(files.table(item)) for item in items]
        return super().identify(mark)

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        for verb, words in _DONE.findall(output):
            if removed != (verb == "uninstalled"):
                continue
            for word in words.split():
                name, _, version = word.rpartition("-")
                if verb == "downloaded" or not version[:1].isdigit():
                    name, version = word, ""
                yield Package(normalise(name), version)
        if not removed:
            for name, version in _SAVED.findall(output):
                yield Package(normalise(name), version)

    def is_from_index(self, package: Package, output: str, targets: Sequence[str]) -> bool:
        """pip names all that it installs in one line, but "collects" by name only from an index."""
        if "Looking in " in output:  # it was given other indexes or links
            return False
        if _PATH_OR_URL.search(output) or any(is_path(each) or "://" in each for each in targets):
            return package.name in map(normalise, _COLLECTED.findall(output))
        return True  # even if the output was cut short


def _isolated(op: Operation) -> str:
    """`--isolated` if it is given, since it makes pip ignore the variables that we set."""
    return "--isolated" if op.arguments.has("--isolated") else ""


def _prefixes(prefix: str, machine: Machine) -> list[str]:
    """Where the Python in `prefix` keeps its packages."""
    return [prefix] if installed.is_environment(prefix) else [prefix, machine.path("~/.local")]


def _installed_versions(prefix: str, machine: Machine) -> set[tuple[int, ...]]:
    """The version of each copy of pip that the Python in `prefix` could import."""
    places = _prefixes(prefix, machine)
    for site in installed.sites(prefix):
        for name in files.names(site):
            if name.endswith(".pth"):
                places += filter(os.path.isabs, files.text(f"{site}/{name}").splitlines())
    names: list[str] = []
    for place in places:
        for folder in (place, *installed.sites(place)):
            names += files.names(folder)
    return {version_in(name) for name in names if re.fullmatch(r"pip-.*\.dist-info", name)}


def _to_build(op: Operation, lines: list[str]) -> list[str]:
    """The paths and URLs that are not wheels, which pip builds even with `--only-binary`."""
    specs = [*op.targets, *(line.removeprefix("-e ") for line in lines)]
    specs = [spec.partition(" --")[0] for spec in specs if not spec.startswith("-")]
    direct = [spec for spec in specs if is_path(spec) or "://" in spec]
    return [spec for spec in direct if not spec.endswith(".whl")]


def _reported_package(item: files.Table) -> Package:
    """The package in one entry of pip's installation report."""
    download = files.table(item, "download_info")
    metadata = files.table(item, "metadata")
    url = str(download.get("url", ""))
    name, version = normalise(str(metadata.get("name", ""))), str(metadata.get("version", ""))
    is_direct, is_file = bool(item.get("is_direct")), url.startswith("file:")
    if not (is_direct or is_file):  # from an index, whose host the relay has seen
        return Package(name, version)
    # A file that `--find-links` led to stands in an index's place, so it is not the user's own.
    is_local = is_direct and is_file and "vcs_info" not in download
    return installed.from_url(name, version, url, is_local)


ECOSYSTEM = Pip()
