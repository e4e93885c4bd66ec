"""How uv and uvx are run, and what they have installed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from glob import glob

from .. import files
from ..facts import Fact, OwnTls, Source, Variable
from ..installer import Additions, Phases, Places, Setup, Switch
from ..model import Kind, Machine, Mark, Operation, Package
from . import builds, installed, project, uv_files, uv_phases
from .installer import PythonInstaller, folder_for_programs, output_files, system_prefix
from .spec import index_facts, is_path

_ADDED = re.compile(r"^ [+~] ([\w.-]+)==(\S+)(?: \(from (\S+)\))?", re.M)
_CHANGE_A_PYTHON = ("pip install", "pip sync", "pip uninstall")
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")


class UvInstaller(PythonInstaller):
    """uv, and its runner uvx."""

    probe_builds = makes_hard_links = True
    file_options = ("-r", "--requirement", "--requirements", "--with-requirements")
    constraint_options = ("-c", "--constraint", "--constraints", "--override", "--overrides", "-b")

    def requirement_files(self, op: Operation) -> list[str]:
        listed = op.arguments.operands[2:] if op.verb in ("pip compile", "pip sync") else ()
        return [*super().requirement_files(op), *listed]

    def _in_project(self, op: Operation) -> bool:
        if op.program == "uvx" or op.verb.startswith(("pip", "tool", "venv")):
            return False
        return not op.arguments.has("--no-project")

    def _folder(self, op: Operation, machine: Machine) -> str:
        chosen = op.arguments.last("--project") or machine.env.get("UV_PROJECT", "")
        return machine.path(chosen, op.directory)

    def _script(self, op: Operation, machine: Machine) -> str:
        """The path of a script that carries its own dependencies."""
        name = op.argv[op.inner] if op.verb == "run" else op.arguments.last("--script")
        if not (name.endswith((".py", ".pyw")) or op.arguments.has("-s", "--script")):
            return ""
        path = machine.path(name, op.directory)
        return path if project.inline_metadata(files.text(path)) else ""

    def _configuration_paths(self, op: Operation, machine: Machine) -> list[str]:
        """The files that may hold uv's settings, the highest rank first."""
        paths = []
        if op.program != "uvx" and not op.verb.startswith("tool"):
            paths += files.upwards(self._folder(op, machine), "uv.toml", "pyproject.toml")
        paths += [path for path, _ in self.local_projects(op, machine)]
        listed = self.requirement_paths(op, machine)
        paths += [path for path in listed if path.endswith("pyproject.toml")]
        return paths + _user_and_system_paths(op, machine)

    def _configuration(self, op: Operation, machine: Machine) -> Iterator[tuple[str, files.Table]]:
        """Each file that may hold uv's settings, with the table that holds them."""
        for path in dict.fromkeys(self._configuration_paths(op, machine)):
            table = files.toml_table(files.text(path))
            if path.endswith("pyproject.toml"):
                table = files.table(table, "tool", "uv")
            yield path, table
        if script := self._script(op, machine):
            metadata = files.toml_table(project.inline_metadata(files.text(script)))
            yield script, files.table(metadata, "tool", "uv")

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        if op.verb == "pip uninstall":
            return
        yield from super().configured_facts(op, machine, arrived)
        yield from _environment_facts(machine.env)
        for value in op.arguments.values("--torch-backend"):
            yield Source(f"PyTorch's {value} index", "--torch-backend")
        for path, configuration in self._configuration(op, machine):
            sources = self._sources(op, configuration)
            yield from uv_files.configuration_facts(configuration, path, sources)
        if script := self._script(op, machine):
            yield from project.facts(script)
            yield from uv_files.lock_facts(script + ".lock")
        elif self._in_project(op):
            folder = self._folder(op, machine)
            if not op.removes:
                yield from project.facts(files.nearest(folder, "pyproject.toml"))
            yield from uv_files.lock_facts(files.nearest(folder, "uv.lock"))

    def _lock_file(self, op: Operation, machine: Machine) -> str:
        """The one that it installs from."""
        if script := self._script(op, machine):
            return f"{script}.lock"
        installs = self._in_project(op) and op.verb not in ("lock", "export", "tree")
        return files.nearest(self._folder(op, machine), "uv.lock") if installs else ""

    def _sources(self, op: Operation, configuration: files.Table) -> files.Table:
        """The entries of `[tool.uv.sources]` that this operation can use."""
        paths = [*filter(is_path, op.targets), *self.requirement_files(op)]
        reads_project = (
            self._in_project(op) or paths or op.arguments.has("-e", "--editable", "--group")
        )
        if not reads_project or op.arguments.has("--no-sources"):
            return {}
        sources = files.table(configuration, "sources").items()
        return {name: source for name, source in sources if name not in op.removed_targets}

    def possible_install(self, machine: Machine) -> str:
        """hatch, prek and tox bring their own uv."""
        return "uv sync" if files.nearest(machine.cwd, "uv.lock") else self.grammar.example

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        undoing = ("--no-binary", "--no-binary-package", "--build", "--only-binary")
        conflict = next((o.name for o in op.arguments.options if o.name in undoing), "")
        if op.arguments.last("--only-binary") == ":all:" or op.verb == "pip uninstall":
            return Switch(True)
        if op.verb in ("build", "venv"):
            return Switch(False, f"`uv {op.verb}` has no such switch")
        if op.verb.startswith("pip"):  # `uv pip` ignores UV_NO_BUILD
            args = () if op.arguments.has("--no-build") else ("--no-build",)
            if self._has_editable(op, machine):
                note = "uv still builds an editable project"
                return Switch(False, note, args=args, conflict=conflict)
            return Switch(True, args=args, conflict=conflict)
        return Switch(True, env={"UV_NO_BUILD": "1"}, conflict=conflict)

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        """uvx takes a lock among the user's tools, which a build must not change."""
        is_apart = setup.builds_apart and _runs_a_tool(op)
        tools = {"UV_TOOL_DIR": f"{machine.scratch}/tmp/tools"} if is_apart else {}
        return super().additions(op, machine, setup).with_env(tools)

    def _has_editable(self, op: Operation, machine: Machine) -> bool:
        if op.arguments.has("-e", "--editable"):
            return True
        return any(line.startswith("-e ") for line in self.all_lines(op, machine))

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        if _runs_a_tool(op):
            return set()
        prefixes = (
            _tools(machine) if op.verb.startswith("tool") else self._environments(op, machine)
        )
        return installed.marks(machine.path(prefix, op.directory) for prefix in prefixes)

    def places(self, op: Operation, machine: Machine) -> Places:
        shared = super().places(op, machine)
        written = output_files(op, machine, "-o", "--output-file")
        environments = (machine.path(p, op.directory) for p in self._environments(op, machine))
        destinations = [*shared.destinations, *filter(os.path.isdir, environments)]
        if folder := self._plain_folder(op, machine):  # it may be new
            destinations.append(machine.path(folder, op.directory))
        folders = list(
            filter(os.path.isdir, map(os.path.dirname, written + self._own(op, machine)))
        )
        sources = [*shared.local_sources, *self._members(op, machine)]
        if op.verb.startswith("tool") and not _runs_a_tool(op):
            destinations += [_tool_folder(machine), folder_for_programs(machine)]
            written += filter(os.path.isfile, (f"{t}/uv-receipt.toml" for t in _tools(machine)))
        return Places(
            self._target(op, machine),
            projects=[*shared.projects, *folders],
            destinations=destinations,
            project_files=[*written, *self._edited(op, machine, sources)],
            lock_files=[*shared.lock_files, self._lock_file(op, machine)],
            pin_files=[*shared.pin_files, *(written if op.verb == "pip compile" else ())],
            build_outputs=[*shared.build_outputs, *self._outputs(op, machine, sources)],
            local_sources=sources,
            settings_files=self._configuration_paths(op, machine),
        )

    def _target(self, op: Operation, machine: Machine) -> str:
        if op.verb.startswith("tool"):
            return _tool_folder(machine)
        if op.verb not in _CHANGE_A_PYTHON:
            return self._folder(op, machine)
        return machine.path(self._chosen(op, machine), op.directory)

    def _own(self, op: Operation, machine: Machine) -> list[str]:
        """The paths beside which it writes."""
        if script := self._script(op, machine):
            return [script] if op.kind is Kind.INSTALL else []
        if self._in_project(op):
            folder = self._folder(op, machine)
            return [files.nearest(folder, "pyproject.toml"), files.nearest(folder, "uv.lock")]
        if op.verb == "venv":
            return [machine.path(op.arguments.operand(1) or ".venv", op.directory)]
        return []

    def _edited(self, op: Operation, machine: Machine, sources: list[str]) -> list[str]:
        """The lock file and the manifests that it may write."""
        is_edited = op.verb in ("add", "remove", "version")
        if script := self._script(op, machine):
            is_locked = op.verb == "lock" or os.path.exists(f"{script}.lock")
            return [*[script] * is_edited, *[f"{script}.lock"] * is_locked]
        if not (manifest := self._manifest(op, machine)):
            return []
        members = sources if op.arguments.has("--package") else ()
        others = filter(os.path.isfile, (f"{each}/pyproject.toml" for each in members))
        return [f"{_top(manifest)}/uv.lock", *([manifest, *others] if is_edited else ())]

    def _manifest(self, op: Operation, machine: Machine) -> str:
        folder = self._folder(op, machine)
        return files.nearest(folder, "pyproject.toml") if self._in_project(op) else ""

    def _outputs(self, op: Operation, machine: Machine, sources: list[str]) -> Iterator[str]:
        if op.verb == "build":
            yield machine.path(op.arguments.last("-o", "--out-dir") or "dist", op.directory)
        if not (manifest := self._manifest(op, machine)):
            return
        top = _top(manifest)
        if op.verb not in ("lock", "export", "tree", "build"):
            yield machine.path(machine.env.get("UV_PROJECT_ENVIRONMENT") or ".venv", top)
        for folder in {top, os.path.dirname(manifest), *filter(os.path.isdir, sources)}:
            yield from builds.outputs(folder)

    def _members(self, op: Operation, machine: Machine) -> Iterator[str]:
        """The members of a workspace, and the dependencies that are given by their path."""
        for path in files.upwards(self._folder(op, machine), "pyproject.toml"):
            own = files.table(files.toml_table(files.text(path)), "tool", "uv")
            for keys, value in files.leaves(own):
                if keys == ("workspace", "members") or (keys[0], keys[-1]) == ("sources", "path"):
                    found = glob(value, root_dir=os.path.dirname(path))
                    yield from (machine.path(each, os.path.dirname(path)) for each in found)

    def stored(self, op: Operation, machine: Machine) -> set[Mark]:
        if op.kind is not Kind.RUNNER:
            return set()
        tools = _tools(machine) if _runs_a_tool(op) else []
        return self.environments_of_program(op, tools + files.children(program_store(machine)))

    def _environments(self, op: Operation, machine: Machine) -> list[str]:
        """The environments and target folders that `op` may install into."""
        nearest = files.nearest(self._folder(op, machine), ".venv")
        named = (machine.env.get(n, "") for n in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"))
        return list(filter(None, [self._chosen(op, machine), nearest, *named]))

    def _chosen(self, op: Operation, machine: Machine) -> str:
        """The one that `uv pip` is told to change. Other verbs only run the Python they name."""
        if op.verb not in _CHANGE_A_PYTHON:
            return ""
        if folder := self._plain_folder(op, machine):
            return folder
        python = op.arguments.last("-p", "--python") or machine.env.get("UV_PYTHON")
        python = python or self._pip_settings(op, machine).get("python", "")
        path = machine.path(python, op.directory)
        if python and os.path.isdir(f"{path}/bin"):
            return path
        if "/" in python:
            prefix, real = (
                os.path.dirname(os.path.dirname(p)) for p in (path, os.path.realpath(path))
            )
            return prefix if installed.is_environment(prefix) else real
        is_set = machine.env.get("UV_SYSTEM_PYTHON", "").lower() in ("1", "true", "yes", "on")
        if op.arguments.has("--system") or is_set:
            return system_prefix(machine)
        return installed.active(machine.env)

    def _plain_folder(self, op: Operation, machine: Machine) -> str:
        """The one that `uv pip` is told to fill in place of an environment."""
        if op.verb not in _CHANGE_A_PYTHON:
            return ""
        settings = self._pip_settings(op, machine)
        typed = op.arguments.last("-t", "--target", "--prefix")
        return typed or settings.get("target") or settings.get("prefix", "")

    def _pip_settings(self, op: Operation, machine: Machine) -> dict[str, str]:
        """The places in `[pip]` tables. A project's file opens nothing outside that project."""
        settings: dict[str, str] = {}
        if op.arguments.has("--no-config"):
            return settings
        of_the_user = _user_and_system_paths(op, machine)
        for path, configuration in self._configuration(op, machine):
            for key in ("target", "prefix", "python"):
                value = files.table(configuration, "pip").get(key)
                if isinstance(value, str) and path not in of_the_user:
                    value = _inside(os.path.dirname(path), key, machine.path(value, op.directory))
                if isinstance(value, str) and value:
                    settings.setdefault(key, value)
        return settings

    def printed(self, output: str) -> Iterable[Package]:
        return [
            installed.from_url(name, version, url, is_local=url.startswith("file:"))
            for name, version, url in _ADDED.findall(output)
        ]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        return uv_phases.split(op, controls, self._script(op, machine))


def _inside(project: str, key: str, path: str) -> str:
    """The folder that a setting stands for, if that lies in the project. A Python's is its own."""
    if key == "python":
        candidates = (path, os.path.dirname(os.path.dirname(path)))
        path = next(filter(installed.is_environment, candidates), "/")
    return path if f"{os.path.realpath(path)}/".startswith(f"{os.path.realpath(project)}/") else ""


def _top(manifest: str) -> str:
    """The folder with a project's lock file."""
    return os.path.dirname(files.nearest(os.path.dirname(manifest), "uv.lock") or manifest)


def _user_and_system_paths(op: Operation, machine: Machine) -> list[str]:
    if op.arguments.has("--no-config"):
        return []
    if chosen := op.arguments.last("--config-file") or machine.env.get("UV_CONFIG_FILE"):
        return [machine.path(chosen, op.directory)]
    shared = machine.env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    return [f"{folder}/uv/uv.toml" for folder in (machine.config_home, *shared, "/etc")]


def _environment_facts(env: Mapping[str, str]) -> Iterator[Fact]:
    for name, value in env.items():
        if name.startswith(("UV_INDEX", "UV_FIND_LINKS")) or name in _INDEX_VARIABLES:
            yield Variable(name, name)
        if name in _INDEX_VARIABLES:
            yield from index_facts(value, name, is_extra="EXTRA" in name)
        elif name in ("UV_FIND_LINKS", "UV_TORCH_BACKEND") and value:
            yield Source(value, name)
        elif name == "UV_INSECURE_HOST":
            yield from map(OwnTls, value.split())


def program_store(machine: Machine) -> str:
    """The folder of uv's cache that holds the environments of `uvx` and `uv run --with`."""
    return (
        machine.path(machine.env.get("UV_CACHE_DIR") or f"{machine.cache_home}/uv") + "/archive-v0"
    )


def _runs_a_tool(op: Operation) -> bool:
    return op.kind is Kind.RUNNER and op.verb != "run"


def _tools(machine: Machine) -> list[str]:
    """The environments of `uv tool install`."""
    return files.children(_tool_folder(machine))


def _tool_folder(machine: Machine) -> str:
    data = machine.env.get("XDG_DATA_HOME") or machine.path("~/.local/share")
    return machine.env.get("UV_TOOL_DIR") or f"{data}/uv/tools"
