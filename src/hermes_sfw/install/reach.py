"""Works out what a manager, or the code that it builds, has to reach from inside its ring."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ..managers import BY_PROGRAM, GRAMMARS, files
from ..managers.facts import Local, Source, only
from ..managers.model import Machine
from ..managers.python import installed
from ..policy.secrets import sources_with_logins
from ..sandbox import places
from ..sandbox.homes import Homes
from ..sandbox.rings import Needs
from ..sandbox.rules import is_within, real
from . import toolchains
from .install import Install

_FOLDER_VARIABLES = {
    "npm": ("PNPM_HOME", "COREPACK_HOME", "BUN_INSTALL"),
    "pypi": ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE", "UV_PROJECT_ENVIRONMENT"),
}
_A_PYTHON = re.compile(r"/bin/python[\d.]*t?$")
_BY_LOCK = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_VERSION_FROM_GIT = re.compile(r"[-_\"]scm\b|-vcs\b|versioneer|versioning")


class Reach:
    """The needs of one call, for each ring."""

    def __init__(self, install: Install, homes: Homes) -> None:
        config, facts = install.config, install.facts
        self._install, self._facts, self._homes = install, facts, homes
        self._manager, (self._op, self._machine) = install.manager, install.call
        self.allowed = [self._machine.path(path) for path in config.sandbox_allow]
        self._typed = _paths_in(self._op.argv[1:], self._machine)
        self.projects = self._may_be_named(install.places.projects)
        sources = sources_with_logins(config, self._machine, facts)
        from_git = any(re.search(r"^git\+|\.git\b", source) for source in sources)
        logins = [*places.HOST_LOGINS * bool(sources), *places.GIT_LOGINS * from_git]
        self.logins = homes.in_each(logins)  # git and pip take a source's password from these

    def changed_folders(self) -> list[str]:
        """Those in which it installs."""
        return [*self.projects, *self._install.places.destinations]

    def of_manager(self, env: Mapping[str, str]) -> Needs:
        """For a manager that gets `env`, and for the project's own scripts."""
        writes = [*self.own_folders, *self._destinations(), *self._of_managers(env)]
        managers = {self._manager.name, *self._in_own_scripts()}
        for name in managers:
            writes += self._homes.in_own(places.HOMES.get(name, ()))
        writes += filter(self.is_typed, self._files_to_write())
        writes += self._may_be_named(self._install.places.stores, sure=self._machine.env)
        writes += filter(os.path.isdir, self._outputs())
        writes += self._install.cache.folders + self._build_caches(env) + self._of_git()
        if "pnpm" in managers:  # it ignores TMPDIR for its locks
            writes.append(f"/tmp/pnpm-store-operation-locks-{os.getuid()}")
        certificates = filter(os.path.isdir, env.get("SSL_CERT_DIR", "").split(":"))
        reads = [*self._reads(env), *self._may_be_named(certificates, sure=self._machine.env)]
        return Needs(reads, writes, allowed=self.allowed)

    def of_compiler(self, env: Mapping[str, str]) -> Needs:
        """For cargo while it builds."""
        writes = [*self.projects, *self._may_be_named(self._install.places.destinations, sure=env)]
        writes += self._build_caches(env) + self._files_to_write()
        if any(map(self._homes.is_closed, self.projects)):
            writes += self._install.places.build_outputs
        sources = self.own_folders if self.projects else self._own_code
        return Needs([*self._reads(env), *sources], writes, allowed=self.allowed)

    def of_builds(self, env: Mapping[str, str]) -> Needs:
        """For a manager that builds its dependencies by itself, in the inner ring."""
        sources = [*self._own_code, *filter(os.path.isdir, self._typed)]
        conda = env.get("CONDA_PREFIX")  # it is active in many shells, whatever is installed into
        wanted = [each for each in self._of_managers(env) if each != conda]
        wanted += (*self._destinations(), *self._outputs())
        of_the_user = self._machine.path("~/.local")  # most of it is other programs' data
        wanted += [f"{of_the_user}/bin", f"{of_the_user}/lib"] * (of_the_user in wanted)
        writes = [p for p in wanted if p != of_the_user and not self.holds_source(p)]
        writes += self._install.cache.folders + self._build_caches(env)
        if not self._install.config.isolated_cache:
            name = self._manager.name.replace("poetry", "pypoetry")
            writes += self._homes.in_own([f".cache/{name}", f"Library/Caches/{name}"])
        writes += self._files_to_write()
        reads = [each for each in self._reads(env) if each not in sources]
        repository = self._of_git() if self._outputs() else []  # a version may come from its tags
        secrets = [*filter(_holds_a_login, (f"{each}/config" for each in repository))]
        secrets += _tokens_of_the_system(self._install.places.settings_files)
        needs = Needs([*reads, *repository], writes, sources, secrets, allowed=self.allowed)
        return needs._replace(tracked=self._tracked(repository[0]) if repository else [])

    def _tracked(self, marker: str) -> list[str]:
        """The hidden files in git. A version that comes from git would count them as deleted."""
        paths = (f"{top}/{name}" for top in self.own_folders for name in _PYTHON_MANIFESTS)
        if not any(_VERSION_FROM_GIT.search(files.text(path)) for path in paths):
            return []
        top = os.path.dirname(marker)
        listing = ["git", "-C", top, "-c", "core.fsmonitor=", "ls-files", "-z", ".*", "*/.*"]
        return [f"{top}/{name}" for name in self._machine.ask(listing).split("\0") if name]

    def of_script(
        self, writes: Sequence[str], reads: Sequence[str], trust: Mapping[str, str]
    ) -> Needs:
        """For one dependency's script. It can set its own variables, so only `trust` counts."""
        tokens = [*self._install.places.settings_files, *_tokens_of_the_system(())]
        return Needs(
            reads=[*reads, *self._toolchains, *self._ours(trust), *self._archives()],
            writes=[*writes, *self._build_caches(self._machine.env)],
            sources=self._own_code,
            secrets=[each for each in tokens if not each.endswith("pnpm-workspace.yaml")],
            allowed=self.allowed,
        )

    def _archives(self) -> list[str]:
        """Under Plug'n'Play, a script loads its dependencies from Yarn's cache."""
        is_yarn = "YARN_GLOBAL_FOLDER" in self._install.cache.env
        return (
            self._install.cache.folders if is_yarn else self._homes.in_each([".yarn/berry/cache"])
        )

    def new_files(self) -> list[str]:
        """The project's files that are not there yet, or that are written anew and renamed."""
        paths = self._install.places.project_files
        is_renamed = re.compile(r"uv\.lock$|\.py\.lock$|\.txt$").search
        return [path for path in paths if not os.path.lexists(path) or is_renamed(path)]

    @cached_property
    def _own_code(self) -> list[str]:
        """The call's projects, and the folders that they or the command install from."""
        named = [local.path for local in only(Local, self._facts)]
        named += self._install.places.local_sources
        return [*self.projects, *self._may_be_named(filter(os.path.isdir, named))]

    @cached_property
    def own_folders(self) -> list[str]:
        """Those, the command's directory and its repository."""
        folders = [self._machine.path(self._op.directory), self._machine.cwd, *self._own_code]
        if repository := files.nearest(self._machine.cwd, ".git"):
            folders.append(os.path.dirname(repository))
        return list(dict.fromkeys(folders))

    def _in_own_scripts(self) -> Iterator[str]:
        """The managers that a project's own code may start, which may have no home yet."""
        for project in self.projects:
            scripts = files.table(
                files.json_table(files.text(f"{project}/package.json")), "scripts"
            )
            words = re.findall(r"\w+", " ".join(map(str, scripts.values())))
            yield from {BY_PROGRAM[word].name for word in words if word in BY_PROGRAM} - {"cargo"}
            for folder in (project, *files.children(project)):
                yield from (n for lock, n in _BY_LOCK.items() if os.path.exists(f"{folder}/{lock}"))

    def is_typed(self, path: str) -> bool:
        """Whether the command line names this file."""
        return any(self._machine.path(w.rpartition("=")[2]) == path for w in self._op.argv[1:])

    def _destinations(self) -> list[str]:
        """pyenv and its kin renew their shims after an install into one of their versions."""
        folders = list(self._install.places.destinations)
        root, name = os.path.split(os.path.dirname(self._machine.which(self._op.argv[0])))
        versions = real([f"{root}/versions", f"{root}/installs"]) if name == "shims" else []
        is_into_one = any(is_within(each, top) for each in real(folders) for top in versions)
        return [*folders, *[f"{root}/{name}"] * is_into_one]

    def _outputs(self) -> list[str]:
        return self._may_be_named(self._install.places.build_outputs, sure=self._machine.env)

    def _files_to_write(self) -> list[str]:
        return list(set(self._install.places.project_files) - {*self.new_files()})

    def holds_source(self, folder: str) -> bool:
        """Whether the user's own code lies in a folder, unless the command installs right there."""
        targets = map(self._machine.path, self._op.arguments.values("-t", "--target"))
        has_it = any(is_within(each, folder) for each in self.own_folders if os.path.isdir(each))
        return has_it and folder not in targets and not installed.is_environment(folder)

    def _may_be_named(self, paths: Iterable[str], sure: Mapping[str, str] = {}) -> list[str]:
        """Those of the paths in a project's files that it may open, or that `sure` names."""
        typed = [self._machine.cwd, *self._typed]
        own = [*filter(os.path.isabs, sure.values()), *self._homes.in_own([".cargo"])]
        own = [each for each in own if not self._homes.is_closed(each)]
        return [
            path
            for path in paths
            if self._homes.may_be_named(path, typed) or any(is_within(path, each) for each in own)
        ]

    def _of_managers(self, env: Mapping[str, str]) -> Iterator[str]:
        """The folders that the manager's variables and options name."""
        registry = self._manager.registry.name
        yield from map(
            self._machine.path, self._op.arguments.values(*self._op.grammar.cache_options)
        )
        for name, value in env.items():
            is_own = self._is_own(name) and re.search("(?i)_(?:dir|home|cache|folder)$", name)
            if os.path.isabs(value) and (is_own or name in _FOLDER_VARIABLES.get(registry, ())):
                yield value

    def _is_own(self, name: str) -> bool:
        """Whether a variable is of a manager for the same registry."""
        kin = (each for each in GRAMMARS if each.registry is self._manager.registry)
        return name.lower().startswith(tuple(each.variable_prefix for each in kin))

    def _of_git(self) -> list[str]:
        marker = files.nearest(self._machine.cwd, ".git")
        is_ours = marker and not self._homes.is_closed(os.path.dirname(marker))
        return [marker, *self._may_be_named([files.git_folder(marker)])] if is_ours else []

    def _build_caches(self, env: Mapping[str, str]) -> list[str]:
        named = (env.get(name, "") for name in places.BUILD_CACHE_VARIABLES)
        jobserver = re.findall(r"--jobserver-auth=fifo:(\S+)", env.get("MAKEFLAGS", ""))
        return [*filter(os.path.isabs, named), *filter(os.path.exists, jobserver)]

    def _reads(self, env: Mapping[str, str]) -> list[str]:
        machine = self._machine
        reads = [*self._toolchains, *self._ours(env), *self._typed, *self.logins]
        reads += self._homes.in_each(places.SETTINGS.get(self._manager.registry.name, ()))
        reads += self._git_settings()
        if self._manager.registry.name == "npm":  # Yarn fails on one that it cannot read
            reads += files.upwards(machine.cwd, ".npmrc", ".yarnrc", ".yarnrc.yml")
        for folder in filter(None, machine.env.get("XDG_CONFIG_DIRS", "").split(":")):
            reads += (f"{folder}/pip", f"{folder}/uv")
        reads += self._install.places.settings_files
        own = (machine.path(value) for name, value in env.items() if self._is_own(name))
        reads += filter(os.path.isfile, own)
        texts = (each for fact in self._facts for each in fact if isinstance(each, str))
        named = [each for each in texts if each.startswith("/")]
        named += filter(os.path.isfile, self._install.places.local_sources)
        for source in only(Source, self._facts):  # `--find-links` is relative to its file
            path = source.address.removeprefix("git+").removeprefix("file://")
            named.append(machine.path(path, os.path.dirname(source.where)))
        return [*filter(os.path.exists, [*reads, *self._may_be_named(named)])]

    def _git_settings(self) -> list[str]:
        found = self._homes.in_each(places.GIT_SETTINGS)
        found += filter(
            None, map(self._machine.env.get, ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"))
        )
        for path in found:  # it grows on the way
            included = re.findall(
                r'(?mi)^\s*(?:path|excludesfile)\s*=\s*"?([^"\n]+)', files.text(path)
            )
            found += {self._machine.path(p, os.path.dirname(path)) for p in included} - set(found)
        return found

    def _ours(self, env: Mapping[str, str]) -> list[str]:
        """The files that we have made for the run, such as certificates."""
        named = (value for value in env.values() if value.startswith(f"{self._machine.scratch}/"))
        return [
            *filter(os.path.isfile, named),
            *filter(os.path.isfile, _saved_inputs(self._machine)),
        ]

    @cached_property
    def _toolchains(self) -> list[str]:
        named = [*self._typed, self._machine.path(self._machine.env.get("UV_PYTHON", ""))]
        named += [f"{each}/bin/python" for each in (*named, *self._install.places.destinations)]
        pythons = filter(_A_PYTHON.search, [*named, *real(named)])
        found = toolchains.around([*self._op.launcher, *pythons], self._machine, self._homes)
        return [*found, *self._may_be_named(toolchains.added_by_pth(found))]


def _tokens_of_the_system(needed: Iterable[str]) -> list[str]:
    """The system's settings that may hold one, but for those that the manager itself needs."""
    own = list(needed)
    closed = [top for top in places.TOKENS_IN_THE_SYSTEM if not any(is_within(p, top) for p in own)]
    return [*closed, *filter(_holds_a_login, [places.GIT_IN_THE_SYSTEM])]


def _holds_a_login(git_settings: str) -> bool:
    return bool(re.search(r"(?i)://\S+@|extraheader", files.text(git_settings)))


def _saved_inputs(machine: Machine) -> list[str]:
    return [each for each in files.children(machine.scratch) if "/input-" in each]


def _paths_in(words: Iterable[str], machine: Machine) -> list[str]:
    """The files and folders that words name, as in `--file=PATH`, `-rPATH` or `PATH[extra]`."""
    values = [word.rpartition("=")[2] for word in words]
    values += [re.sub(r"^-\w|^(?:.*@ *)?(?:git\+)?file:(?://)?|\[.*\]$", "", v) for v in values]
    return list(filter(os.path.exists, map(machine.path, filter(None, dict.fromkeys(values)))))
