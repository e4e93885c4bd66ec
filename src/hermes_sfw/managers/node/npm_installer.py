"""How npm and npx are run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256, sha512

from .. import files
from ..installer import Phases, Places, Switch
from ..model import Invocation, Kind, Machine, Mark, Operation, Package, version_in
from ..names import without_version
from ..options import without
from . import config, tree
from .config import Setting
from .installer import NodeInstaller, installs_by_itself


class NpmInstaller(NodeInstaller):
    """npm, and its runner npx."""

    lock_files = ("npm-shrinkwrap.json", "package-lock.json", "yarn.lock")

    def lock_files_in_use(self, op: Operation, machine: Machine) -> Sequence[str]:
        """npm 12 ignores npm-shrinkwrap.json."""
        has_shrinkwrap = files.nearest(self.folder(op, machine), self.lock_files[0])
        is_ignored = has_shrinkwrap and self.version(op, machine) >= (12,)
        return self.lock_files[1:] if is_ignored else self.lock_files

    def possible_install(self, machine: Machine) -> str:
        return super().possible_install(machine) and "npm update"

    def is_global(self, op: Operation) -> bool:
        return super().is_global(op) or op.verb == "link"

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        given = [*config.from_options(op), *config.from_env(machine, "npm_config_")]
        folder = self.folder(op, machine)
        projects = files.upwards(folder, "package.json", "node_modules")
        folders = list(dict.fromkeys(map(os.path.dirname, projects))) or [folder]
        if op.directory:
            folders = [folder]
        if super().is_global(op):
            folders = []
        paths = [f"{each}/.npmrc" for each in folders] + config.npmrc_files(given, machine)
        return [*given, *config.from_files(paths)]

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        manifest = tree.manifest(config.package_folder(machine.which(op.argv[0])))
        if manifest.get("name") == "npm":
            return version_in(str(manifest.get("version")))
        return super().version(op, machine)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        env = {"npm_config_ignore_scripts": "true"}
        return Switch(True, env=env, conflict=self.scripts_conflict(op))

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if self.is_global(op):
            return [config.prefix(self.settings(op, machine), machine) + "/lib/node_modules"]
        return super().roots(op, machine)

    def places(self, op: Operation, machine: Machine) -> Places:
        """Also the projects behind the names that `npm link` is given."""
        names = op.targets if op.verb == "link" else ()
        links = filter(os.path.islink, (f"{self.roots(op, machine)[0]}/{name}" for name in names))
        return (
            super().places(op, machine)._replace(local_sources=list(map(os.path.realpath, links)))
        )

    def runner_folders(self, op: Operation, machine: Machine) -> list[str]:
        return files.children(self._cache(op, machine) + "/_npx")

    def _cache(self, op: Operation, machine: Machine) -> str:
        return machine.path(config.first(self.settings(op, machine), "cache") or "~/.npm")

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        """Also the archives that `npm pack` has saved."""
        marks = super().inventory(op, machine)
        if op.verb == "pack":
            folder = machine.path(config.first(self.settings(op, machine), "packdestination"))
            marks.update(
                Mark(file=path) for path in files.children(folder) if path.endswith(".tgz")
            )
        return marks

    def files_of(self, op: Operation, machine: Machine, mark: Mark) -> Iterable[str]:
        return [mark.file] if mark.file else ()

    def installed_since(self, folder: str, moment: int) -> set[Mark]:
        """Every Node manager's, since they share node_modules."""
        modules = f"{folder}/node_modules"
        if not tree.changed_since(modules, moment):
            return set()
        return {mark for mark in tree.marks([modules]) if mark.time >= moment}

    def printed(self, output: str) -> Iterable[Package]:
        found = re.findall(r"(?m)^(?:add|change) (\S+) (?:\S+ => )?(\d+\.\d+\.\d\S*)$", output)
        return [Package(name, version) for name, version in found]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.verb in ("install-test", "install-ci-test"):
            return _install_then_test(op)
        if op.kind is not Kind.RUNNER:
            return None
        if self._is_global_program(op, machine):
            return Phases((), Invocation(op.argv))
        options = without(op.argv, op.arguments, "-p", "--package", "-c", "--call")
        packages = [f"--package={target}" for target in op.targets]
        verb = [] if op.program == "npx" else ["exec"]
        fetch = (*op.launcher, *verb, *options, *packages, "--call=:")
        if installs_by_itself(op):
            return Phases(fetch, Invocation(op.argv), run_downloads=True)
        offline = (*op.launcher, "--offline", *op.argv[op.head :])
        run = Invocation(offline, {**controls, "npm_config_offline": "true"})
        machine = machine._replace(env={**machine.env, **controls})
        if not self._has_kept_index(op, machine):
            return Phases(fetch, run, rehearsal=Invocation((*fetch, "--offline")))
        is_there = controls and self._has_fetched(op, machine)
        return Phases(fetch, run, (Invocation(("true",)),) if is_there else ())

    def _has_fetched(self, op: Operation, machine: Machine) -> bool:
        """Whether the runner's folder for these exact versions is whole, so nothing can change."""
        key = sha512(os.fsencode("\n".join(sorted(op.targets)))).hexdigest()[:16]
        modules = f"{self._cache(op, machine)}/_npx/{key}/node_modules"
        for name, _, version in (target.rpartition("@") for target in op.targets):
            if not name or tree.manifest(f"{modules}/{name}").get("version") != version:
                return False
        return os.path.exists(f"{modules}/.package-lock.json")

    def _has_kept_index(self, op: Operation, machine: Machine) -> bool:
        """npm is slow to start, and its cache files each page under the hash of its address."""
        registry = config.first(self.settings(op, machine), "registry")
        index = registry.rstrip("/") or self.registry.index(machine)
        for target in op.targets:
            page = f"{index}/{without_version(target).replace('/', '%2f')}"
            key = sha256(os.fsencode(f"make-fetch-happen:request-cache:{page}")).hexdigest()
            entry = f"{self._cache(op, machine)}/_cacache/index-v5/{key[:2]}/{key[2:4]}/{key[4:]}"
            if not os.path.exists(entry):
                return False
        return True

    def _is_global_program(self, op: Operation, machine: Machine) -> bool:
        folder = config.prefix(self.settings(op, machine), machine) + "/bin"
        named = op.inner and not op.arguments.has("-p", "--package")
        return bool(named) and op.targets[0] in files.names(folder)


def _install_then_test(op: Operation) -> Phases:
    place = op.arguments.places[0]
    verb = "ci" if op.verb == "install-ci-test" else "install"
    fetch = (*op.argv[:place], verb, *op.argv[place + 1 :])
    test = (*op.launcher, "test", *without(op.argv, op.arguments))
    return Phases(fetch, Invocation(test))
