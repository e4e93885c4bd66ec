"""How pip is run, and what it has installed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from .. import files
from ..facts import Fact
from ..installer import Additions, Places, Setup, Switch
from ..model import Machine, Mark, Operation, Package
from ..names import normalise
from . import installed, pip_config
from .installer import PythonInstaller, output_files
from .spec import is_path

_DONE = re.compile(r"^ *Successfully (installed|downloaded) (.+)", re.M)
_COLLECTED = re.compile(r"^Collecting ([\w.-]++)(?![+:]|(?:\[[^]]*\])? ?@)", re.M)
_PATH_OR_URL = re.compile(r"^(?:Processing |Obtaining |Collecting .*://)", re.M)
_ARCHIVE = re.compile(r"([\w.-]+?)-(\d[^-]*)(?:(?:-[^-]+){3,4}\.whl|\.tar\.gz)")
_REPORT = "pip-report.json"
_SAVED = re.compile(r"^Saved .*?([\w.]+)-(\d[^-/\s]*)(?:-\S+\.whl|\.tar\.gz)\s*$", re.M)


class PipInstaller(PythonInstaller):
    """pip, however it is started."""

    all_or_nothing = True
    file_options = ("-r", "--requirement", "--requirements-from-script")
    constraint_options = ("-c", "--constraint", "--build-constraint")

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        if op.removes:
            return
        yield from super().configured_facts(op, machine, arrived)
        yield from pip_config.facts(op, machine)

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        additions = super().additions(op, machine, setup)
        if op.arguments.has("--isolated"):  # it ignores its variables, and so our cache
            return additions._replace(args=("--no-cache-dir",))
        if op.removes and not setup.is_attended:  # its question would end in a traceback
            return additions.with_env({"PIP_YES": "1"})
        if op.verb == "install" and not op.arguments.has("--dry-run"):
            return additions.with_env({"PIP_REPORT": f"{machine.scratch}/tmp/{_REPORT}"})
        return additions

    def possible_install(self, machine: Machine) -> str:
        """Each new virtual environment brings a pip."""
        return self.grammar.example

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
        ignores_variables = op.arguments.has("--isolated")
        return Switch(True, env=env, conflict="--isolated" if ignores_variables else "")

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        """The archives that pip saved, or else what is installed and the report of this run."""
        if saves_into := _saves_into(op, machine):
            folder = saves_into[1]
            saved = filter(None, map(_ARCHIVE.fullmatch, files.names(folder)))
            return {Mark(0, "", f"{folder}/{a[0]}", normalise(a[1]), a[2]) for a in saved}
        chosen = _chosen(op, machine)
        prefixes = [chosen] if chosen else _prefixes(pip_config.python_prefix(op, machine), machine)
        report = f"{machine.scratch}/tmp/{_REPORT}"  # `additions` has pip write it
        return installed.marks(prefixes) | (
            {Mark(file=report)} if os.path.exists(report) else set()
        )

    def places(self, op: Operation, machine: Machine) -> Places:
        places, settings = super().places(op, machine), pip_config.settings(op, machine)
        named = output_files(op, machine, "-o", "--output", "--report", "--log")
        clones = op.arguments.values("--src")  # of editable git dependencies
        places = places._replace(
            projects=[*places.projects, *[machine.cwd] * (op.verb == "lock")],
            project_files=named or [machine.path("pylock.toml")] * (op.verb == "lock"),
            build_outputs=[*places.build_outputs, *map(machine.path, clones)],
            settings_files=list({where for _, where in settings.values() if "/" in where}),
        )
        if saves_into := _saves_into(op, machine):
            projects = [*places.projects, *filter(os.path.isdir, saves_into[1:])]
            return places._replace(
                projects=projects, destinations=saves_into[1:], saves_into=saves_into
            )
        prefix, of_the_user = pip_config.python_prefix(op, machine), _user_base(machine)
        chosen = _chosen(op, machine)
        folders = [each for each in places.destinations if each != of_the_user]
        if not (chosen and (op.arguments.has("--user") or _named(op, machine, "target", "-t"))):
            folders.append(prefix)  # it removes an older version there
        if not chosen and (op.removes or "user" in settings or not os.access(prefix, os.W_OK)):
            folders.append(of_the_user)
        changes_one = op.verb in ("install", "uninstall")
        return places._replace(
            target=machine.path(chosen or prefix) if changes_one else machine.cwd,
            destinations=[*folders, *filter(None, [chosen])],
        )

    def installed_since(self, folder: str, moment: int) -> set[Mark]:
        """Every Python manager's, since they share virtual environments."""
        if moment and not installed.is_environment(folder):  # a `--target`, or a system's Python
            return set()
        return {mark for mark in installed.marks([folder]) if not 0 < mark.time < moment}

    def identify(self, mark: Mark) -> Iterable[Package]:
        if mark.file.endswith(_REPORT):
            items = files.json_table(files.text(mark.file)).get("install", ())
            return [_reported_package(files.table(item)) for item in items]
        return super().identify(mark)

    def printed(self, output: str) -> Iterable[Package]:
        for verb, words in _DONE.findall(output):
            for word in words.split():
                name, _, version = word.rpartition("-")
                if verb == "downloaded" or not version[:1].isdigit():
                    name, version = word, ""
                yield Package(normalise(name), version)
        for name, version in _SAVED.findall(output):
            yield Package(normalise(name), version)

    def is_from_index(self, package: Package, output: str, targets: Sequence[str]) -> bool:
        """pip names all that it installs in one line, but "collects" by name only from an index."""
        if "Looking in " in output:  # it was given other indexes or links
            return False
        if _PATH_OR_URL.search(output) or any(is_path(each) or "://" in each for each in targets):
            return package.name in map(normalise, _COLLECTED.findall(output))
        return True  # even if the output was cut short


def _saves_into(op: Operation, machine: Machine) -> tuple[str, str] | None:
    option = {"download": "--dest", "wheel": "--wheel-dir"}.get(op.verb)
    return (option, machine.path(op.arguments.last("-d", "-w", option))) if option else None


def _named(op: Operation, machine: Machine, key: str, *short: str) -> str:
    """The value of an option, or of the setting with its name."""
    value, _ = pip_config.settings(op, machine).get(key, ("", ""))
    return op.arguments.last(*short, f"--{key}") or value


def _chosen(op: Operation, machine: Machine) -> str:
    """The folder that an option or a setting puts in the place of its Python's own."""
    if op.removes:
        return ""
    folder = _named(op, machine, "target", "-t") or _named(op, machine, "prefix")
    folder = folder or (_user_base(machine) if op.arguments.has("--user") else "")
    if root := _named(op, machine, "root"):
        folder = f"{root}/{machine.path(folder or pip_config.python_prefix(op, machine))}"
    return folder and machine.path(folder)


def _user_base(machine: Machine) -> str:
    return machine.path(machine.env.get("PYTHONUSERBASE") or "~/.local")


def _prefixes(prefix: str, machine: Machine) -> list[str]:
    """Where the Python in `prefix` keeps its packages."""
    return [prefix] if installed.is_environment(prefix) else [prefix, _user_base(machine)]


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
