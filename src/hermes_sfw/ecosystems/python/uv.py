"""uv and uvx."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType

from ...text.durations import age_in_hours
from .. import files
from ..model import (
    LOCKED,
    UNKNOWN,
    Fact,
    FactKind,
    Invocation,
    Kind,
    Machine,
    Operation,
    Package,
    Phases,
    ReleaseAge,
    Switch,
    label,
)
from ..options import Arguments, Grammar, without
from . import base as python
from . import uv_files

_VALUED = """
    -C -P -b -c -f -i -o -p -r -t -w --allow-insecure-host --annotation-style --bounds --branch
    --build-constraint --build-constraints --cache-dir --cert --color --config-file --config-setting
    --config-settings --config-settings-package --constraint --constraints --custom-compile-command
    --default-index --depth --directory --env-file --exclude-newer --exclude-newer-package
    --excludes --extra --extra-index-url --find-links --fork-strategy --format --from --group
    --index --index-strategy --index-url --keyring-provider --link-mode --marker
    --no-binary-package --no-build-isolation-package --no-build-package --no-editable-package
    --no-emit-package --no-extra --no-group --no-install-package --no-sources-package --only-binary
    --only-group --optional --out-dir --output-file --output-format --override --overrides --package
    --prefix --prerelease --prerelease-package --project --prompt --prune --python --python-platform
    --python-preference --python-version --refresh-package --reinstall-package --requirement
    --requirements --resolution --rev --tag --target --torch-backend --trusted-host
    --upgrade-group --upgrade-package --with --with-editable --with-executables-from
    --with-requirements
"""
_RUN = Grammar(_VALUED)
_PIP = Grammar(_VALUED + " --no-binary")
_PROJECT = Grammar(_VALUED + " --script")
_FOR_TOOL = (
    *("add", "remove", "sync", "lock", "export", "tool install"),
    *("pip install", "pip uninstall", "pip compile", "pip sync"),
)
_RESOLVES = ("audit", "build", "check", "format", "tree")
_ADDED = re.compile(r"^ ([+~-]) ([\w.-]+)==(\S+)", re.M)
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_AS_OPTION = (("UV_CACHE_DIR", "--cache-dir"), ("UV_EXCLUDE_NEWER", "--exclude-newer"))
_RUN_ONLY = ("-m", "--module", "-s", "--script", "--gui-script", "--env-file")


class Uv(python.PythonEcosystem):
    name = "uv"
    example = "uv pip install"
    programs = ("uv", "uvx")
    tool_operations = (
        "add, remove, sync, lock, export, pip install/uninstall/compile/sync, tool install"
    )
    cache_options = ("--cache-dir",)
    offline_env = MappingProxyType({"UV_OFFLINE": "1"})
    file_options = ("-r", "--requirement", "--requirements", "--with-requirements")
    constraint_options = ("-c", "--constraint", "--constraints", "--override", "--overrides", "-b")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        words = () if program == "uvx" else _RUN.read(argv, head, 2).operands
        words = words if words[:1] in (("pip",), ("tool",)) else words[:1]
        verb = "?" if UNKNOWN in "".join(words) else " ".join(words)
        runs = program == "uvx" or verb in ("run", "tool run", "tool uvx")
        grammar = _RUN if runs else _PIP if verb.startswith("pip") else _PROJECT
        arguments = grammar.read(argv, head, len(words) + 1 if runs else None)
        if arguments.has("-h", "--help", "-V", "--version"):
            return None
        rest = arguments.operands[len(words) :]
        extras = tuple(
            spec
            for value in arguments.values("-w", "--with", "--with-editable", "--from")
            for spec in re.split(r",(?=[A-Za-z])(?![^[]*\])", value)
        )
        op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments, rest + extras)
        op = op._replace(directory=arguments.last("--directory"))
        if runs:
            return _run(op, arguments, extras) if rest else None
        if verb in _FOR_TOOL or verb in ("tool upgrade", "tool update", "?"):
            named = verb not in ("pip compile", "pip sync")
            return op._replace(
                targets=op.targets if named else (),
                for_tool=verb in _FOR_TOOL,
                removes=verb in ("remove", "pip uninstall"),
            )
        if verb == "publish":
            return op._replace(kind=Kind.PUBLISH)
        bumps = verb == "version" and (rest or arguments.has("--bump"))
        if bumps and not arguments.has("--frozen", "--dry-run"):
            return op._replace(kind=Kind.IMPLICIT, targets=())
        if verb in _RESOLVES or (verb == "venv" and arguments.has("--seed")):
            return op._replace(kind=Kind.IMPLICIT, targets=())
        return None

    def requirement_files(self, op: Operation) -> list[str]:
        listed = op.arguments.operands[2:] if op.verb in ("pip compile", "pip sync") else ()
        return [*super().requirement_files(op), *listed]

    def _in_project(self, op: Operation) -> bool:
        if op.program == "uvx" or op.verb.startswith(("pip", "tool", "venv")):
            return False
        return not op.arguments.has("--no-project")

    def _folder(self, op: Operation, machine: Machine) -> str:
        project = op.arguments.last("--project") or machine.env.get("UV_PROJECT", "")
        return machine.path(project, op.directory)

    def _script(self, op: Operation, machine: Machine) -> str:
        """The path of a script that carries its own dependencies."""
        name = op.argv[op.inner] if op.verb == "run" else op.arguments.last("--script")
        if not (name.endswith((".py", ".pyw")) or op.arguments.has("-s", "--script")):
            return ""
        path = machine.path(name, op.directory)
        return path if python.inline_metadata(files.text(path)) else ""

    def _configuration(self, op: Operation, machine: Machine) -> Iterator[tuple[str, files.Table]]:
        chosen = op.arguments.last("--config-file") or machine.env.get("UV_CONFIG_FILE")
        paths = files.upwards(self._folder(op, machine), "uv.toml", "pyproject.toml")
        if op.program == "uvx" or op.verb.startswith("tool"):
            paths = []
        paths += [path for path, _ in self.local_projects(op, machine)]
        listed = (machine.path(name, op.directory) for name in self.requirement_files(op))
        paths += [path for path in listed if path.endswith("pyproject.toml")]
        shared = machine.env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
        others = [f"{folder}/uv/uv.toml" for folder in (machine.config_home, *shared, "/etc")]
        if not op.arguments.has("--no-config"):
            paths += [machine.path(chosen, op.directory)] if chosen else others
        for path in dict.fromkeys(paths):
            found = files.toml_table(files.text(path))
            nested = path.endswith("pyproject.toml") and "unparsed" not in found
            yield path, files.table(found, "tool", "uv") if nested else found
        if script := self._script(op, machine):
            metadata = files.toml_table(python.inline_metadata(files.text(script)))
            yield script, files.table(metadata, "tool", "uv")

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        if op.verb == "pip uninstall":
            return
        yield from super().configured_facts(op, machine, arrived)
        for name, value in machine.env.items():
            if name.startswith(("UV_INDEX", "UV_FIND_LINKS")) or name in _INDEX_VARIABLES:
                yield Fact(FactKind.NEEDED, name)
            if name in _INDEX_VARIABLES:
                yield from python.index_facts(value, name)
            elif name in ("UV_FIND_LINKS", "UV_TORCH_BACKEND") and value:
                yield Fact(FactKind.SOURCE, value, name)
        for value in op.arguments.values("--torch-backend"):
            yield Fact(FactKind.SOURCE, f"PyTorch's {value} index", "--torch-backend")
        for path, configuration in self._configuration(op, machine):
            yield from uv_files.configuration_facts(
                configuration, path, self._sources(op, configuration)
            )
        if script := self._script(op, machine):
            yield from python.project_facts(script)
            yield from uv_files.lock_facts(script + ".lock")
        elif self._in_project(op):
            folder = self._folder(op, machine)
            for path in files.upwards(folder, "pyproject.toml")[:1] if not op.removes else ():
                yield from python.project_facts(path)
            for path in files.upwards(folder, "uv.lock")[:1]:
                yield from uv_files.lock_facts(path)

    def _sources(self, op: Operation, configuration: files.Table) -> files.Table:
        """The entries of `[tool.uv.sources]` that this operation can use."""
        paths = [*filter(python.is_path, op.targets), *self.requirement_files(op)]
        reads_project = (
            self._in_project(op) or paths or op.arguments.has("-e", "--editable", "--group")
        )
        if not reads_project or op.arguments.has("--no-sources"):
            return {}
        sources = files.table(configuration, "sources").items()
        return {name: source for name, source in sources if not (op.removes and name in op.targets)}

    def _uv(self, op: Operation) -> list[str]:
        return [*op.launcher[:-1], re.sub("uvx$", "uv", op.launcher[-1])]

    def default_index(self, op: Operation, machine: Machine) -> str:
        text = machine.ask([*self._uv(op), "help", "pip", "install"], pristine=True)
        found = re.search(r"by\s+default:\s+<(https://[^\s>]+)", text)
        return found[1] if found else ""

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "UV_CACHE_DIR"

    def cache_users(self, op: Operation, machine: Machine) -> list[str]:
        """With `link-mode = "symlink"`, installed files are links into the cache."""
        paths = (mark.partition(" ")[2] + "/METADATA" for mark in self.inventory(op, machine))
        return [path for path in paths if os.path.islink(path)]

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        version = self.version(op, machine)
        name = label("uv", version)
        if op.verb == "pip sync" or (op.verb == "pip install" and self.is_pinned(op, machine)):
            return LOCKED
        own = [(value, "--exclude-newer") for value in op.arguments.values("--exclude-newer")]
        own += [(machine.env[n], n) for n in ("UV_EXCLUDE_NEWER",) if machine.env.get(n)]
        for path, configuration in self._configuration(op, machine):
            own += [(v, path) for k, v in files.leaves(configuration) if k[-1] == "exclude-newer"]
        if own and age_in_hours(own[0][0], "d") >= gate.hours:
            return Switch(True, f"{name} with the stricter setting in {own[0][1]}")
        has_project = files.upwards(self._folder(op, machine), "pyproject.toml")
        if (self._in_project(op) and has_project) or self._script(op, machine):
            return Switch(False, f"{name} would write the cutoff into uv.lock")
        conflict = "--exclude-newer" if op.arguments.has("--exclude-newer") else ""
        # A tool remembers the value for its upgrades, so a date would freeze it for good.
        remembers = op.verb.startswith("tool") and op.kind is Kind.INSTALL and version >= (0, 9, 17)
        value = f"{math.ceil(gate.hours * 60)} minutes" if remembers else gate.cutoff
        return Switch(True, name, {"UV_EXCLUDE_NEWER": value}, conflict=conflict)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        undoing = ("--no-binary", "--no-binary-package", "--build", "--only-binary")
        conflict = next((o.name for o in op.arguments.options if o.name in undoing), "")
        if op.arguments.last("--only-binary") == ":all:" or op.verb == "pip uninstall":
            return Switch(True)
        if op.verb in ("build", "venv"):
            return Switch(False, f"`uv {op.verb}` has no such switch")
        if op.verb.startswith("pip"):  # these ignore the variable
            args = () if op.arguments.has("--no-build") else ("--no-build",)
            lines = self.all_lines(op, machine)
            editable = op.arguments.has("-e", "--editable") or any(x[:3] == "-e " for x in lines)
            note = "uv still builds an editable project" * editable
            return Switch(not editable, note, args=args, conflict=conflict)
        return Switch(True, env={"UV_NO_BUILD": "1"}, conflict=conflict)

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        folder, env = self._folder(op, machine), machine.env
        prefixes = files.upwards(folder, ".venv")[:1] + op.arguments.values(
            "-t", "--target", "--prefix"
        )
        prefixes += [env[k] for k in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if env.get(k)]
        for chosen in op.arguments.values("-p", "--python"):
            prefixes += [chosen, os.path.dirname(os.path.dirname(chosen))] if "/" in chosen else []
        if op.verb.startswith("tool"):
            data = env.get("XDG_DATA_HOME") or machine.path("~/.local/share")
            tools = env.get("UV_TOOL_DIR") or f"{data}/uv/tools"
            prefixes = [f"{tools}/{name}" for name in files.names(tools)]
        if op.kind is Kind.RUNNER and "UV_CACHE_DIR" in env:
            archives = env["UV_CACHE_DIR"] + "/archive-v0"
            prefixes += [f"{archives}/{name}" for name in files.names(archives)]
        return python.distributions(machine.path(prefix, op.directory) for prefix in prefixes)

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        found = _ADDED.findall(output)
        return [Package(name, version) for sign, name, version in found if removed == (sign == "-")]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        chosen = [
            f"{option}={controls[variable]}"
            for variable, option in _AS_OPTION
            if variable in controls and not op.arguments.has(option)
        ]
        offline = [] if op.arguments.has("--offline") else ["--offline"]
        if op.verb == "tree":
            start = op.arguments.places[0] + 1
            fetch = (*op.argv, "--quiet")
        elif not op.inner or op.argv[op.inner] == "-" or "://" in op.argv[op.inner]:
            return None
        else:
            verbs = op.verb.split()
            start = op.arguments.places[len(verbs) - 1] + 1 if verbs else op.head
            fetch = (*op.launcher, *self._fetch(op, machine))
        kept = [word for word in op.argv[start : op.inner or None] if not _refreshes(word)]
        run = (*op.argv[:start], *offline, *chosen, *kept, *op.argv[op.inner or len(op.argv) :])
        fresh = any(map(_refreshes, op.argv[: op.inner])) or any("@latest" in t for t in op.targets)
        probes = () if fresh else (Invocation(fetch, self.offline_env),)
        return (
            None if op.arguments.has("-n", "--no-cache") else Phases(fetch, Invocation(run), probes)
        )

    def _fetch(self, op: Operation, machine: Machine) -> list[str]:
        """The same environment, with a command that does nothing."""
        options = without(op.argv, op.arguments, *_RUN_ONLY)
        if op.verb != "run":
            origin = [] if op.arguments.has("--from") else ["--from", op.argv[op.inner]]
            return [*op.verb.split(), *options, *origin, "python", "-ISc", ""]
        script = self._script(op, machine)
        if script and not op.arguments.has("-w", "--with", "--with-requirements", "--no-project"):
            return ["sync", *options, "--script", script]
        own = ["--with-requirements", script] if script else []
        alone = ["--no-project"] if script and not op.arguments.has("--no-project") else []
        return ["run", *options, *own, *alone, "true"]


def _refreshes(word: str) -> bool:
    """Options that contradict `--offline`, and whose work the fetch has done."""
    return word in ("--refresh", "-U", "--upgrade", "--reinstall")


def _run(op: Operation, arguments: Arguments, extras: tuple[str, ...]) -> Operation:
    inner = arguments.places[-1]
    command = op.argv[inner]
    if op.verb != "run":
        targets = extras if arguments.has("--from") else (command, *extras)
        inner_as = re.split(r"[@=<>[]", command)[0]
        return op._replace(kind=Kind.RUNNER, targets=targets, inner=inner, inner_as=inner_as)
    inner_as = ""
    if arguments.has("-m", "--module"):
        inner_as = f"python -m {command}"
    elif command.endswith((".py", ".pyw")) or command == "-" or arguments.has("-s", "--script"):
        inner_as = f"python {command}"
    kind = Kind.RUNNER if extras else Kind.IMPLICIT
    return op._replace(kind=kind, targets=extras, inner=inner, inner_as=inner_as)


ECOSYSTEM = Uv()
