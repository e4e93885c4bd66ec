"""What the installers of npm, yarn, pnpm and bun share: their settings and node_modules."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from .. import files
from ..facts import (
    Certificate,
    Fact,
    Index,
    Local,
    OtherProxy,
    Source,
    Variable,
    Wanted,
    direct_hosts,
    only,
)
from ..installer import Additions, Aftermath, Hook, Installer, Places
from ..model import Kind, Machine, Mark, Operation, Package, version_in
from . import config, dependencies, hooks, project, tree
from .base import has_global_option
from .config import Setting
from .registry import REGISTRY
from .spec import read_spec, source_of

_PROXY_KEYS = ("proxy", "httpproxy", "httpsproxy", "noproxy")
_UNSET = ("", "null", "false")
_FOLDER_KEYS = """
    cache cachedir cachefolder globalbindir globaldir globalfolder packdestination statedir storedir
    modulesdir modulesfolder pnpunpluggedfolder virtualstoredir
""".split()
_INSTALLS_NOTHING = ("packagelockonly", "lockfileonly", "resolutiononly", "dryrun", "filter")


class NodeInstaller(Installer):
    """A manager that installs from npm's registry into node_modules."""

    lock_files: tuple[str, ...] = ()  # the one that the manager prefers comes first
    other_files: tuple[str, ...] = ()  # that it writes in a project

    def folder(self, op: Operation, machine: Machine) -> str:
        """The folder that the manager works in."""
        return machine.path(op.directory)

    def lock_files_in_use(self, op: Operation, machine: Machine) -> Sequence[str]:
        """Those of `lock_files` that this version of the manager reads."""
        return self.lock_files

    def is_global(self, op: Operation) -> bool:
        """Whether `op` installs for the user and not for a project."""
        return has_global_option(op)

    def in_project(self, op: Operation) -> bool:
        """Whether `op` installs the project's dependencies too."""
        apart = op.kind is Kind.RUNNER or op.verb in ("pack", "diff")
        return not apart and not self.is_global(op)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        """Every setting that may apply, the highest rank first.

        It includes files that only some versions of the manager read.
        """
        given = [*config.from_options(op), *config.from_env(machine, "npm_config_")]
        paths = files.upwards(self.folder(op, machine), ".npmrc")
        return given + list(config.from_files(paths + config.npmrc_files(given, machine)))

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        facts: list[Fact] = []
        if self.in_project(op):
            locks = self.lock_files_in_use(op, machine)
            facts += dependencies.facts(self.folder(op, machine), locks, op.removed_targets)
        facts += dependencies.local_facts(op.added_targets, machine.cwd, set())
        known = (*facts, *op.facts)
        names = [each.name for each in only(Wanted, known)]
        names += [package.name for package in arrived]
        facts += _settings_facts(self.settings(op, machine), names, machine)
        facts += self._needed_variables(machine)
        return facts

    def private_scopes(self, op: Operation, machine: Machine) -> Iterable[str]:
        for setting in self.settings(op, machine):
            if setting.key.startswith("@") and _names_registry(setting):
                if not REGISTRY.is_public(files.expand(setting.value, machine.env), machine):
                    yield setting.key.partition(":")[0] + "/*"

    def _needed_variables(self, machine: Machine) -> list[Fact]:
        """The manager's own variables that hold a registry or its credentials."""
        prefix = "yarn" if self.name == "yarn" else f"{self.name}_config"
        own = re.compile(rf"(?i)(?:npm_config|{prefix})_.*(?:auth|token|password|registry)")
        return [Variable(name, name) for name in machine.env if own.match(name)]

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """It is asked outside the project, whose plugins would run. corepack obeys the project."""
        program = re.sub(r"(?:p?npx|pnx|bunx)$", self.name, op.launcher[-1])
        pinned = version_in(project.pinned_version(self.folder(op, machine), self.name))
        if pinned and "corepack" in os.path.realpath(machine.which(program)):
            return pinned
        return version_in(machine.ask([*op.launcher[:-1], program, "--version"], cwd="/")) or pinned

    def scripts_conflict(self, op: Operation) -> str:
        """The option that turns install scripts back on, if there is one."""
        for setting in config.from_options(op):
            if (setting.key, setting.value) in (
                ("ignorescripts", "false"),
                ("noignorescripts", "true"),
            ):
                return setting.where
        return ""

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        """The node_modules folders that `op` may install into."""
        if self.is_global(op):
            return [machine.ask([*op.launcher, "root", "--global"], cwd="/").strip()]
        folder = self.folder(op, machine)
        above = files.upwards(folder, "package.json", "node_modules")
        projects = map(os.path.dirname, (*above, *project.manifests(folder)))
        return [f"{root}/node_modules" for root in dict.fromkeys((folder, *projects))]

    def places(self, op: Operation, machine: Machine) -> Places:
        folder, settings = self.folder(op, machine), self.settings(op, machine)
        stores = (value for key, value, _ in settings if key in _FOLDER_KEYS)
        places = Places(
            folder,
            projects=self._projects(op, folder),
            stores=[machine.path(files.expand(value, machine.env)) for value in stores],
            settings_files=list({each.where for each in settings if each.where.startswith("/")}),
        )
        if self.is_global(op):
            roots, prefix = self.roots(op, machine), config.prefix(settings, machine)
            return places._replace(
                target=os.path.dirname(roots[0]),
                destinations=[f"{prefix}/{name}" for name in ("bin", "lib", "share/man")],
                project_files=self._files_in(list(map(os.path.dirname, roots))),
                package_folders=roots[:1],
            )
        written = self._files_in(places.projects)
        with_packages = {os.path.dirname(path) for path in written if "/package.json" in path}
        locks = self.lock_files_in_use(op, machine) if self.in_project(op) else ()
        return places._replace(
            destinations=[folder],
            lock_files=[files.nearest(folder, *locks)] if locks else (),
            project_files=written,
            package_folders=[f"{each}/node_modules" for each in with_packages],
        )

    def _projects(self, op: Operation, folder: str) -> list[str]:
        if not self.in_project(op):
            return [folder] if op.verb == "pack" else []
        nearest = os.path.dirname(files.nearest(folder, "package.json", "node_modules")) or folder
        above = map(os.path.dirname, files.upwards(folder, "package.json", "pnpm-workspace.yaml"))
        return [nearest, *filter(project.is_workspace, above)]

    def _files_in(self, projects: Sequence[str]) -> list[str]:
        """Those that the manager writes there, and the manifests of their workspaces' members."""
        names = ("package.json", *self.lock_files, *self.other_files)
        members = (path for folder in projects for path in project.manifests(folder))
        return [*(f"{folder}/{name}" for folder in projects for name in names), *members]

    def hooks(self, op: Operation, machine: Machine, hook: Hook) -> Additions:
        settings = self.settings(op, machine)
        shell = config.first(settings, "scriptshell") or "/bin/sh"
        env = hooks.variables(machine, hook, shell, config.first(settings, "nodeoptions"))
        env.update(hooks.for_bun(machine, hook, shell))
        is_typed = config.first(config.from_options(op), "scriptshell")  # it outranks a variable
        return Additions(env, (f"--script-shell={env[hooks.SHELLS[0]]}",) * bool(is_typed))

    def runner_folders(self, op: Operation, machine: Machine) -> list[str]:
        """The projects that the manager's runner has made, one for each program."""
        return []

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        if op.kind is Kind.RUNNER and not self.is_global(op):
            return set()
        return tree.marks(self.roots(op, machine))

    def leftovers(self, op: Operation, machine: Machine) -> set[Mark]:
        if op.kind is Kind.RUNNER:
            return set()
        roots = self.roots(op, machine)
        return tree.marks(roots) - tree.marks(roots, with_leftovers=False)

    def stored(self, op: Operation, machine: Machine) -> set[Mark]:
        if op.kind is not Kind.RUNNER:
            return set()
        wanted = [name for target in op.targets for name in read_spec(target)[0]]
        roots = [f"{folder}/node_modules" for folder in self.runner_folders(op, machine)]
        if wanted:
            roots = [r for r in roots if any(os.path.exists(f"{r}/{name}") for name in wanted)]
        return tree.marks(roots)

    def identify(self, mark: Mark) -> Iterable[Package]:
        if not (folder := mark.folder):
            return super().identify(mark)
        manifest = tree.manifest(folder)
        name, version = manifest.get("name"), manifest.get("version")
        if not isinstance(name, str):
            return []
        package = Package(name, str(version or ""))
        return [package._replace(facts=tuple(_origins(package, folder, manifest)))]

    def blind_spot(self, op: Operation, machine: Machine, aftermath: Aftermath) -> str:
        """A setting can put the packages into a folder of any name."""
        was_found = aftermath.old_marks or aftermath.new_marks
        if was_found or op.verb not in ("install", "add", "ci") or not self.in_project(op):
            return ""
        settings = self.settings(op, machine)
        if any(
            key in _INSTALLS_NOTHING or value == "update-lockfile" for key, value, _ in settings
        ):
            return ""
        folder = self.folder(op, machine)
        has_locked = any(os.path.exists(f"{folder}/{name}") for name in self.lock_files)
        has_run = has_locked or any(key.startswith("modules") for key, _, _ in settings)
        if has_run and (op.targets or project.declared(tree.manifest(folder), ("dependencies",))):
            return f"{self.name} put nothing into node_modules, so what it installed is unknown"
        return ""


def installs_by_itself(op: Operation) -> bool:
    """Whether `op` runs a project generator, which goes on to install what it has written."""
    return any(re.search(r"(?:^|/)create(?:-|@|$)", target) for target in op.targets)


def _origins(package: Package, folder: str, manifest: files.Table) -> Iterator[Fact]:
    """What an installed package tells of where it and its dependencies came from."""
    name, version, _ = package
    needed = project.declared(manifest, ("dependencies", "optionalDependencies"))
    for dependency, wanted in needed.items():
        if source := source_of(wanted):
            yield Source(source, f"by way of {name}", serves=(dependency,))
    if tree.is_linked_project(folder) or tree.is_bundled(folder, name):
        yield Local(folder, serves=(name,), version=version)


def _settings_facts(settings: list[Setting], names: list[str], machine: Machine) -> Iterator[Fact]:
    """The variables, proxies and registries in `settings` that bear on the packages in `names`."""
    outranked: set[str] = set()
    for setting in settings:
        is_table = setting.value.startswith("{")  # each of its pairs is a setting too
        for variable in () if is_table else re.findall(r"\$\{?(\w+)", setting.value):
            receivers = _receivers(variable, setting, settings)
            yield Variable(variable, setting.where, receivers)
        if setting.key in _PROXY_KEYS:
            yield from _proxy_facts(setting)
        elif setting.key == "cafile" and setting.value not in _UNSET:
            yield Certificate(setting.value, setting.where)
        elif _names_registry(setting) and setting.key not in outranked:
            outranked.add(setting.key)
            yield from _registry_facts(setting, names, machine)


def _receivers(variable: str, setting: Setting, settings: list[Setting]) -> tuple[str, ...]:
    """Where a variable in a setting may be sent as a token; anywhere, if it is no token."""
    if not (variable.endswith("TOKEN") and re.search(r"(?:^|:|^npm)(?:auth)?token$", setting.key)):
        return ("*",)
    if any(re.search(r"\\[ux]", each.value + each.key) for each in settings):  # it may hide another
        return ("*",)
    text = files.text(setting.where)
    if setting.key.startswith("//"):
        addresses = re.findall(rf"(?m)^\W*?(//[^/\s]+).*\$\{{?{variable}\b", text)
        return tuple(f"https:{each}" for each in addresses) or ("*",)
    in_the_file = re.findall(r"""(?:^|[{,])\s*["']?((?:\w+:)?//[^/\s"']+)""", text, re.M)  # as keys
    registries = [each.value for each in settings if _names_registry(each)]
    return tuple(re.sub("^//", "https://", each) for each in (*in_the_file, *registries))


def _proxy_facts(setting: Setting) -> Iterator[Fact]:
    """Only a file counts, since the variables are dropped."""
    key, value, where = setting
    if not os.path.isabs(where) or value in _UNSET:
        return
    name = config.as_typed(key, where)
    yield (direct_hosts(name, value, where) if key == "noproxy" else OtherProxy(name, where))


def _names_registry(setting: Setting) -> bool:
    key, value = setting.key, setting.value
    if key in ("registry", "npmregistryserver") or key.endswith(":registry"):
        return not value.startswith("{")
    return (key in ("default", "url", "pnprserver") or key.startswith("@")) and "://" in value


def _registry_facts(setting: Setting, names: list[str], machine: Machine) -> Iterator[Fact]:
    """A scope's registry counts only when one of `names` is in that scope."""
    url = files.expand(setting.value, machine.env)
    if not setting.key.startswith("@"):
        yield Index(url, setting.where)
        return
    scope = setting.key.partition(":")[0] + "/"
    if any(name.lower().startswith(scope) for name in names):
        yield Index(url, setting.where, is_extra=True, serves=(scope + "*",))
