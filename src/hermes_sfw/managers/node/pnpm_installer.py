"""How pnpm and pnpx are run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from .. import files
from ..installer import Additions, Aftermath, Hook, Phases, Places, Setup, Switch
from ..model import Invocation, Kind, Machine, Operation, Package, version_in
from ..options import without
from . import config, project, tree
from .config import Setting
from .hooks import SHELLS
from .installer import NodeInstaller, installs_by_itself
from .pnpm import VERIFY
from .spec import read_spec

_ADDED = re.compile(r"^\+ (@?[\w./-]+) (\d+\.\d+\.\d[\w.+-]*)", re.M)


class PnpmInstaller(NodeInstaller):
    """Its cache holds indexes and the programs of `dlx`. Its store stays: projects link to it."""

    needs_named_variables = makes_hard_links = True
    lock_files, other_files = ("pnpm-lock.yaml",), ("pnpm-workspace.yaml",)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        homes = (machine.config_home, machine.path("~/Library/Preferences"))
        paths = files.upwards(self.folder(op, machine), "pnpm-workspace.yaml")
        paths += [f"{home}/pnpm/{name}" for home in homes for name in ("config.yaml", "rc")]
        paths += map(machine.path, op.arguments.values("--npmrc-auth-file"))
        own = [*config.from_env(machine, "pnpm_config_"), *config.from_files(paths)]
        shared = [each for each in super().settings(op, machine) if self._obeys(each, op, machine)]
        return [*config.from_options(op), *own, *shared]

    def _obeys(self, setting: Setting, op: Operation, machine: Machine) -> bool:
        """From version 11, pnpm ignores npm's variables. Only a registry is worth the question."""
        is_npms = setting.where.lower().startswith("npm_config_")
        return not (is_npms and "registry" in setting.key and self.version(op, machine) >= (11,))

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """Asked for its version, pnpm would first download the one that the project pins."""
        pinned = project.pinned_version(self.folder(op, machine), self.name)
        return version_in(pinned) or super().version(op, machine)

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        roots = super().roots(op, machine)
        if self.is_global(op):
            for root in roots.copy():
                roots.append(os.path.join(os.path.dirname(root), ".pnpm/node_modules"))
                roots += [f"{root}/{name}/node_modules" for name in files.names(root)]
        return roots + [f"{root}/.pnpm/node_modules" for root in roots]

    def runner_folders(self, op: Operation, machine: Machine) -> list[str]:
        homes = (machine.cache_home, "~/Library/Caches")
        caches = [config.first(self.settings(op, machine), "cachedir")]
        caches += [f"{home}/pnpm" for home in homes]
        programs = (files.children(machine.path(f"{cache}/dlx")) for cache in caches if cache)
        return [f"{folder}/pkg" for folders in programs for folder in folders]

    def blind_spot(self, op: Operation, machine: Machine, aftermath: Aftermath) -> str:
        output, _, new_marks = aftermath
        counts = re.findall(r"\breused (\d{1,9}),.* added (\d{1,9}), done", output)
        if counts and not any(int(reused) for reused, _ in counts):
            return ""  # all of it passed the relay
        for reused, added in counts:
            if int(reused) and int(added) > new_marks:
                return "pnpm took packages from its store, and not all of them could be found"
        return super().blind_spot(op, machine, aftermath)

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        """pnpm 10 reads npm's spelling, which npm warns of. It is set only where it may count."""
        installed = tree.manifest(config.package_folder(machine.which("pnpm")))
        version = project.pinned_version(self.folder(op, machine), self.name)
        version = version or str(
            installed.get("version") if installed.get("name") == "pnpm" else ""
        )
        may_count = setup.cache and op.kind is not Kind.IMPLICIT and version_in(version) < (11,)
        return Additions({"npm_config_cache_dir": setup.cache} if may_count else {})

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        # pnpm-workspace.yaml outranks the variables in pnpm 10.
        args = ("--config.ignore-scripts=true",) if op.kind is Kind.INSTALL else ()
        return Switch(
            True, "", _variables("ignore_scripts", "true"), args, self.scripts_conflict(op)
        )

    def hooks(self, op: Operation, machine: Machine, hook: Hook) -> Additions:
        """Its cache of side effects would hand what one script has built to other projects."""
        env = dict(super().hooks(op, machine, hook).env)
        settings = {"script-shell": env[SHELLS[0]]}
        for name in ("shell-emulator", "side-effects-cache"):
            settings[name] = "false"
            env.update(_variables(name.replace("-", "_"), "false"))
        args = tuple(f"--config.{name}={value}" for name, value in settings.items())
        return Additions(env, args if op.kind is not Kind.IMPLICIT else ())

    def own_tools(self, op: Operation, machine: Machine, places: Places) -> Iterable[str]:
        """Its plugins."""
        text = files.text(files.nearest(self.folder(op, machine), "pnpm-workspace.yaml"))
        listed = "".join(re.findall(r"(?m)^configDependencies:(.*(?:\n[ \t].*)*)", text))
        yield from re.findall(r"""([\w@./-]+)["']?:\s""", listed)
        for target in op.targets if "--config" in op.argv else ():
            yield from read_spec(target)[0]

    def printed(self, output: str) -> Iterable[Package]:
        return [Package(name, version) for name, version in _ADDED.findall(output)]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.kind is Kind.IMPLICIT:
            chosen = config.first(self.settings(op, machine), "verifydepsbeforerun")
            if self.version(op, machine) < (11,) or chosen not in ("", "install", "prompt"):
                return Phases((), Invocation(op.argv))
            verify = (*op.launcher, "--dir", self.folder(op, machine), "exec", "true")
            probe = Invocation(verify, {VERIFY: "error"})
            return Phases(verify, Invocation(op.argv, op.grammar.offline_env), (probe,))
        if op.kind is not Kind.RUNNER:
            return None
        options = without(op.argv, op.arguments, "--package", "-c", "--shell-mode")
        packages = [f"--package={target}" for target in op.targets]
        verb = ["dlx"] if op.program in ("pnpm", "pn") else []
        fetch = (*op.launcher, *options, *packages, *verb, "true")
        if installs_by_itself(op):
            return Phases(fetch, Invocation(op.argv), run_downloads=True)
        older = self.additions(op, machine, Setup(controls.get(self.grammar.closed_cache, ""))).env
        offline = {**controls, **older, **_variables("offline", "true")}
        return Phases(fetch, Invocation(op.argv, offline))


def _variables(name: str, value: str) -> dict[str, str]:
    """A setting as variables: pnpm 10 reads only the first, and later versions only the second."""
    return {f"npm_config_{name}": value, f"pnpm_config_{name}": value}
