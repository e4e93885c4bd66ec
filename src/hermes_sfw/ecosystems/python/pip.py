"""pip."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...text.durations import age_in_hours
from .. import files
from ..model import (
    LOCKED,
    UNKNOWN,
    Fact,
    FactKind,
    Kind,
    Machine,
    Operation,
    Package,
    ReleaseAge,
    Switch,
    label,
    too_old,
    version_in,
)
from ..options import Grammar, verb_place
from . import base as python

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
_OTHERS = "cache check config debug freeze hash help index inspect list search show".split()
_DONE = re.compile(r"^ *Successfully (installed|downloaded|uninstalled) (.+)", re.M)
_ARCHIVE = re.compile(r"([\w.-]+?)-(\d[^-]*)(?:(?:-[^-]+){3,4}\.whl|\.tar\.gz)")
_SAVED = re.compile(r"^Saved .*?([\w.]+)-(\d[^-/\s]*)(?:-\S+\.whl|\.tar\.gz)\s*$", re.M)


class Pip(python.PythonEcosystem):
    name = "pip"
    example = "pip install"
    programs = ("pip",)
    tool_operations = "install, uninstall, download, wheel (also as pip3 and `python -m pip`)"
    cache_options = ("--cache-dir",)
    all_or_nothing = True
    file_options = ("-r", "--requirement", "--requirements-from-script")
    constraint_options = ("-c", "--constraint", "--build-constraint")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = GRAMMAR.read(argv, head)
        place = verb_place(arguments, _FOR_TOOL, _OTHERS)
        verb = "?" if UNKNOWN in arguments.operand(place) else arguments.operand(place)
        if verb not in (*_FOR_TOOL, "lock", "?") or arguments.has("-h", "--help"):
            return None
        targets = (*arguments.operands[place + 1 :], *arguments.values("-e", "--editable"))
        op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments, targets)
        return op._replace(for_tool=verb in _FOR_TOOL and not place, removes=verb == "uninstall")

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield from super().command_facts(op)
        if op.arguments.has("--isolated") and not op.arguments.has("--no-cache-dir"):
            yield Fact(FactKind.SOURCE, "pip's own cache", "--isolated")

    def _prefix(self, op: Operation, machine: Machine) -> str:
        """`sys.prefix` of the Python behind the command."""
        program = machine.which(op.arguments.last("--python") or op.argv[0])
        try:
            with open(program, "rb") as file:
                shebang = re.match(rb"#!\s*(\S+)", file.read(1024))
        except OSError:
            return machine.path(op.arguments.last("--python"))
        if shebang and b"python" in os.path.basename(shebang[1]):
            program, shebang = os.fsdecode(shebang[1]), None
        prefix = os.path.dirname(os.path.dirname(program))
        if shebang and not os.path.exists(f"{prefix}/pyvenv.cfg"):  # a version manager's shim
            sibling = os.path.join(os.path.dirname(program), "python3")
            return machine.ask([sibling, "-Ic", "import sys; print(sys.prefix)"]).strip()
        return prefix

    def settings(self, op: Operation, machine: Machine) -> dict[str, tuple[str, str]]:
        """The value that wins for each key, and where it is set."""
        import configparser

        chosen = machine.env.get("PIP_CONFIG_FILE", "")
        shared = [*machine.env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
        paths = [f"{d}/pip/pip.conf" for d in (*shared, "/Library/Application Support")]
        paths.append("/etc/pip.conf")
        if not os.path.exists(chosen):
            homes = ("~/.pip", f"{machine.config_home}/pip", "~/Library/Application Support/pip")
            paths += [machine.path(f"{home}/pip.conf") for home in homes]
        paths += [f"{self._prefix(op, machine)}/pip.conf", machine.path(chosen)]
        sections: dict[str, dict[str, tuple[str, str]]] = {"global": {}, op.verb: {}, "": {}}
        for path in [] if chosen == os.devnull else paths:
            parser = configparser.RawConfigParser(strict=False)
            try:
                parser.read_string(files.text(path))
            except configparser.Error:
                continue  # pip stops on it and names it
            for section in sections.keys() & parser.sections():
                for key, value in parser.items(section):
                    sections[section][key.replace("_", "-").removeprefix("--")] = value, path
        for name, value in machine.env.items():
            if name.startswith("PIP_"):
                sections[""][name[4:].lower().replace("_", "-")] = value, name
        return {k: found for part in sections.values() for k, found in part.items() if found[0]}

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        if op.removes:
            return
        yield from super().configured_facts(op, machine, arrived)
        for key, (value, where) in self.settings(op, machine).items():
            if (
                key in ("index-url", "pypi-url", "extra-index-url", "find-links")
                and "/" not in where
            ):
                yield Fact(FactKind.NEEDED, where)
            if "proxy" in key and os.path.isabs(where):
                yield Fact(FactKind.PROXY, key, where)
            elif key == "extra-index-url" or (
                key in ("index-url", "pypi-url") and not op.arguments.has("-i", "--index-url")
            ):
                yield from python.index_facts(value, where)
            elif key == "find-links":  # a local folder counts once pip's report shows it was used
                yield from (
                    Fact(FactKind.SOURCE, u, where) for u in value.split() if u[:4] == "http"
                )
            elif key in ("requirement", "constraint"):
                for name in value.split():
                    yield from python.file_facts(name, "", machine, set(), key == "requirement")

    def default_index(self, op: Operation, machine: Machine) -> str:
        text = machine.ask([*op.launcher, "install", "--help"], pristine=True)
        found = re.search(r"\(default\s+(https://[^\s)]+)", text)
        return found[1] if found else ""

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """Starting pip costs more than all else that we do, so the disk is asked first."""
        prefix = self._prefix(op, machine)
        places = [prefix]
        if not os.path.exists(f"{prefix}/pyvenv.cfg"):
            places.append(machine.path("~/.local"))
        for site in python.sites(prefix):
            for name in (name for name in files.names(site) if name.endswith(".pth")):
                places += filter(os.path.isabs, files.text(f"{site}/{name}").splitlines())
        folders = (site for place in places for site in (place, *python.sites(place)))
        names = (name for folder in folders for name in files.names(folder))
        found = {version_in(name) for name in names if re.fullmatch(r"pip-.*\.dist-info", name)}
        if len(found) == 1 and not (op.arguments.has("--python") or "PYTHONPATH" in machine.env):
            return found.pop()
        return super().version(op, machine)

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        if op.removes and not attended:
            return {"PIP_YES": "1"}  # its question ends in a traceback when stdin is closed
        if op.verb == "install" and not op.arguments.has("--dry-run"):
            return {"PIP_REPORT": f"{machine.scratch}/pip-report.json"}
        return {}

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "PIP_CACHE_DIR"

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        version, key = self.version(op, machine), "uploaded-prior-to"
        if version < (26, 0):
            return too_old("pip", version, (26, 0))
        if self.is_pinned(op, machine):
            return LOCKED
        value, where = self.settings(op, machine).get(key, ("", ""))
        if op.arguments.has(f"--{key}"):
            value, where = op.arguments.last(f"--{key}"), f"--{key}"
        if age_in_hours(value, "d") >= gate.hours:
            return Switch(True, f"{label('pip', version)} with the stricter setting in {where}")
        conflict = where if where.startswith("--") else _isolated(op)
        env = {"PIP_UPLOADED_PRIOR_TO": gate.cutoff}
        return Switch(True, label("pip", version), env, conflict=conflict)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        env = {"PIP_ONLY_BINARY": ":all:"}
        lines = list(self.all_lines(op, machine))
        undone = op.arguments.has("--no-binary") or ":none:" in op.arguments.last("--only-binary")
        if undone or any("--no-binary" in line or ":none:" in line for line in lines):
            return Switch(False, conflict="--no-binary")
        if setting := self.settings(op, machine).get("no-binary"):
            return Switch(False, conflict=f"no-binary in {setting[1]}")
        specs = [*op.targets, *(line.removeprefix("-e ") for line in lines)]
        specs = [spec.partition(" --")[0] for spec in specs if not spec.startswith("-")]
        built = [s for s in specs if (python.is_path(s) or "://" in s) and not s.endswith(".whl")]
        if built:
            return Switch(False, f"pip has no switch against building {built[0]}", env)
        return Switch(True, env=env, conflict=_isolated(op))

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        if op.verb in ("download", "wheel"):
            folder = machine.path(op.arguments.last("-d", "--dest", "-w", "--wheel-dir"))
            saved = filter(None, map(_ARCHIVE.fullmatch, files.names(folder)))
            return {f"saved {archive[0]}" for archive in saved}
        report = f"{machine.scratch}/pip-report.json"
        return {f"report {report}"} if os.path.exists(report) else set()

    def identify(self, mark: str) -> Iterable[Package]:
        kind, _, path = mark.partition(" ")
        if kind == "saved" and (archive := _ARCHIVE.fullmatch(path)):
            yield Package(python.normalise(archive[1]), archive[2])
            return
        for item in files.json_table(files.text(path)).get("install", ()):
            origin, metadata = files.table(item, "download_info"), files.table(item, "metadata")
            url, direct = str(origin.get("url", "")), files.table(item).get("is_direct")
            foreign = "vcs_info" in origin or bool(direct) != url.startswith("file:")
            name, version = (str(metadata.get(key, "")) for key in ("name", "version"))
            yield Package(python.normalise(name), version, (url,) if foreign else ())

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        for verb, words in _DONE.findall(output):
            for word in words.split() if removed == (verb == "uninstalled") else ():
                name, _, version = word.rpartition("-")
                if verb == "downloaded" or not version[:1].isdigit():
                    name, version = word, ""
                yield Package(python.normalise(name), version)
        for name, version in () if removed else _SAVED.findall(output):
            yield Package(python.normalise(name), version)


def _isolated(op: Operation) -> str:
    return "--isolated" if op.arguments.has("--isolated") else ""


ECOSYSTEM = Pip()
