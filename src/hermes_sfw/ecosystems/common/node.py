"""What npm, yarn, pnpm and bun have in common: specifiers, package.json, lock files."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from . import files, node_config, node_tree
from .model import Ecosystem, Fact, Gate, Is, Kind, Machine, Operation, Package, Switch, version_in
from .node_config import Setting

DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies")
_NAMED = re.compile(r"((?:@[\w.~-]+/)?[\w~-][\w.~-]*)(?:@(.*))?", re.S)
_LOCAL = re.compile(r"[./~](?![\d ])|(?:file|link|portal|workspace|catalog|patch):")
_REMOTE = re.compile(
    r"[a-z+]+://|(?:github|gitlab|bitbucket|gist|jsr):|[\w.-]+@[\w.-]+:|[\w.-]+/[\w.-]+(?:#|$)"
)
_ARCHIVE = (".tgz", ".tar.gz", ".tar")
_SSH = re.compile(r"ssh://|^git@|^(?:github|gitlab|bitbucket|gist):|^[\w.-]+/[\w.-]+(?:#|$)")
_CREDENTIAL = re.compile(r"(?i)(?:p?npm_config|yarn|bun_config)_.*(?:auth|token|password|registry)")
_LOCKED_AS = r"""["']?(?:: "|@(?:npm:)?|:\s+specifier: ["']?)"""
_LOCKED_URL = re.compile(
    r"""(?:"resolved": *"|\bresolved "?|\b(?:tarball|repo): '?|resolution: "@?[^@\n"]+@"""
    r"|__archiveUrl="
    r"""|^ +"[^"\n]+": \["[^"\n]+(?:", "|@))((?:[a-z+]+(?:://|%3A%2F%2F)|git@|github:)[^\s"',}]+)""",
    re.M,
)


def read_spec(spec: str) -> tuple[list[str], str]:
    """The names that a specifier asks for, and its source when that is not the registry."""
    if re.match(r"git@[\w.-]+:", spec):
        return [], spec
    named = None if spec.endswith(_ARCHIVE) and "@" not in spec else _NAMED.fullmatch(spec)
    names, wanted = ([named[1]], named[2] or "") if named else ([], spec)
    if wanted.startswith("npm:"):
        real = _NAMED.fullmatch(wanted[4:])
        return [real[1], *names] if real and not real[1][0].isdigit() else names, ""
    local = _LOCAL.match(wanted) or (wanted.endswith(_ARCHIVE) and ":" not in wanted)
    return names, wanted if not local and _REMOTE.match(wanted) else ""


def spec_facts(spec: str, where: str) -> Iterator[Fact]:
    names, source = read_spec(spec)
    yield from (Fact(Is.WANTED, name, where) for name in names)
    if source:
        yield from source_facts(source, where)


def source_facts(source: str, where: str) -> Iterator[Fact]:
    yield Fact(Is.SOURCE, source, where)
    if _SSH.search(source):
        yield Fact(Is.NEEDED, "SSH_AUTH_SOCK", where)


def initializer(name: str) -> str:
    """The package behind `npm create NAME`."""
    if scope := re.fullmatch(r"(@[\w.-]+)(@.*)?", name):
        return f"{scope[1]}/create{scope[2] or ''}"
    return re.sub(r"^(@[\w.-]+/|[\w.-]+/|)", r"\1create-", name) if ":" not in name else name


def installs_by_itself(op: Operation) -> bool:
    """Project generators go on to install what they have written."""
    return any(re.search(r"(?:^|/)create(?:-|@|$)", target) for target in op.targets)


def declared(manifest: files.Table, groups: Sequence[str] = DEPENDENCIES) -> dict[str, str]:
    pairs = (pair for group in groups for pair in files.table(manifest, group).items())
    return {name: wanted for name, wanted in pairs if isinstance(wanted, str)}


class NodeEcosystem(Ecosystem):
    lock_files: tuple[str, ...] = ()
    age_keys: tuple[str, ...] = ()
    age_unit = "m"

    def folder(self, op: Operation, machine: Machine) -> str:
        return machine.path(op.directory)

    def is_global(self, op: Operation) -> bool:
        return op.arguments.has("-g", "--global") or op.arguments.last("--location") == "global"

    def in_project(self, op: Operation) -> bool:
        return op.kind is Kind.INSTALL and not self.is_global(op) and op.verb != "pack"

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        """In order of rank, with files that the manager may or may not read."""
        given = [*node_config.from_options(op), *node_config.from_env(machine, "npm_config_")]
        paths = files.upwards(self.folder(op, machine), ".npmrc")
        return given + list(node_config.from_files(paths + node_config.npmrc_files(given, machine)))

    def stated(self, op: Operation) -> Iterator[Fact]:
        yield from super().stated(op)
        for setting in node_config.from_options(op):
            if setting.key == "registry" or setting.key.endswith(":registry"):
                yield Fact(Is.REGISTRY, setting.value, setting.where)
        for target in () if op.removes else op.targets:
            yield from spec_facts(target, "the command")

    def survey(self, op: Operation, machine: Machine, arrived: Sequence[Package]) -> Iterable[Fact]:
        facts = list(self._project_facts(op, machine)) if self.in_project(op) else []
        names = [fact.value for fact in (*facts, *self.stated(op)) if fact.kind is Is.WANTED]
        names += [package.name for package in arrived]
        settled = set()
        for key, value, where, decisive in self.settings(op, machine):
            facts += [Fact(Is.NEEDED, name, where) for name in files.VARIABLE.findall(value)]
            if "proxy" in key and os.path.isabs(where) and value not in ("", "null"):
                facts.append(Fact(Is.PROXY, key, where))
            elif self._names_registry(key, value) and key not in settled:
                scope = key.partition(":")[0] + "/"
                if key[0] != "@" or any(name.lower().startswith(scope) for name in names):
                    facts.append(Fact(Is.REGISTRY, files.expand(value, machine.env), where))
            if decisive:
                settled.add(key)
        return facts + [Fact(Is.NEEDED, name) for name in machine.env if _CREDENTIAL.match(name)]

    def _names_registry(self, key: str, value: str) -> bool:
        if key in ("registry", "npmregistryserver") or key.endswith(":registry"):
            return not value.startswith("{")
        return (key in ("default", "url") or key.startswith("@")) and "://" in value

    def _project_facts(self, op: Operation, machine: Machine) -> Iterator[Fact]:
        folder = self.folder(op, machine)
        for path in files.upwards(folder, "package.json")[:1]:
            manifest = node_tree.manifest(os.path.dirname(path))
            for name, wanted in declared(manifest).items():
                if not (op.removes and name in op.targets):
                    yield from spec_facts(f"{name}@{wanted}", path)
            overrides = [manifest.get(key) for key in ("overrides", "resolutions", "pnpm")]
            for keys, wanted in files.leaves(overrides):
                if "patchedDependencies" not in keys and (source := read_spec(f"x@{wanted}")[1]):
                    yield from source_facts(source, path)
        locks = files.upwards(folder, *self.lock_files)
        for path in (p for p in locks if os.path.dirname(p) == os.path.dirname(locks[0])):
            for url in dict.fromkeys(_LOCKED_URL.findall(files.text(path))):
                url = url.replace("%3A", ":").replace("%2F", "/")
                if url.startswith("http") and "/-/" in url:
                    yield Fact(Is.REGISTRY, files.origin(url), path)
                elif not url.startswith("file:"):
                    yield from source_facts(url, path)

    def is_public(self, url: str, op: Operation, machine: Machine) -> bool:
        for program in ("npm", "yarn", "pnpm"):
            key = "npmRegistryServer" if program == "yarn" else "registry"
            for name in dict.fromkeys(("registry", key)):
                default = machine.ask([program, "config", "get", name], pristine=True).strip()
                if default.startswith("https://") and files.origin(default) == files.origin(url):
                    return True
        return False

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        program = op.argv[op.head - 1].replace("npx", "npm").replace("bunx", "bun")
        return version_in(machine.ask([*op.launcher[:-1], program, "--version"]))

    def picks_versions(self, op: Operation, machine: Machine) -> bool:
        """False when a lock file already holds everything that the operation installs."""
        frozen = op.arguments.has("--frozen-lockfile", "--immutable", "--pure-lockfile")
        if op.removes or frozen or op.verb in ("ci", "install-ci-test", "fetch"):
            return False
        if op.targets or op.verb != "install" or not self.in_project(op):
            return True
        folder = self.folder(op, machine)
        lock = "".join(map(files.text, files.upwards(folder, *self.lock_files)[:1]))
        manifests = files.upwards(folder, "package.json")[:1]
        wanted = declared(node_tree.manifest(os.path.dirname(manifests[0]))) if manifests else {}
        return not lock or not all(
            re.search(
                re.escape(name) + _LOCKED_AS + re.escape(spec),
                lock,
            )
            for name, spec in wanted.items()
        )

    def own_age(self, op: Operation, machine: Machine, gate: Gate) -> Switch | None:
        """A setting of the user's that is stricter than ours, or an option that is weaker."""
        ages = [
            (files.age_in_hours(setting.value, self.age_unit), setting)
            for setting in self.settings(op, machine)
            if setting.key in self.age_keys
        ]
        for hours, setting in ages:
            if hours < gate.hours and setting.where.startswith("--"):
                return Switch(False, conflict=setting.where)
        if ages and ages[0][0] >= gate.hours:
            return Switch(True, f"the stricter setting in {ages[0][1].where}")
        return None

    def scripts_conflict(self, op: Operation) -> str:
        for setting in node_config.from_options(op):
            if setting[:2] in (("ignorescripts", "false"), ("noignorescripts", "true")):
                return setting.where
        return ""

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if self.is_global(op):
            return [machine.ask([*op.launcher, "root", "--global"]).strip()]
        folder = self.folder(op, machine)
        projects = map(os.path.dirname, files.upwards(folder, "package.json", "node_modules"))
        return [f"{project}/node_modules" for project in dict.fromkeys((folder, *projects))]

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        return node_tree.marks(self.roots(op, machine))

    def identify(self, mark: str) -> Iterable[Package]:
        manifest = node_tree.manifest(mark.partition(" ")[2])
        name, version = manifest.get("name"), manifest.get("version")
        wanted = declared(manifest, ("dependencies", "optionalDependencies")).values()
        sources = tuple(filter(None, (read_spec(f"x@{spec}")[1] for spec in wanted)))
        return [Package(name, str(version or ""), sources)] if isinstance(name, str) else []

    def scripts(self, op: Operation, manifest: str) -> list[str]:
        scripts = files.table(files.json_table(manifest), "scripts")
        name, *arguments = op.targets
        if name not in scripts:
            return []
        hooks = () if op.arguments.has("--ignore-scripts") else ("pre", "post")
        texts = [f"{scripts[name]} {shlex.join(arguments)}"]
        return texts + [str(scripts[hook + name]) for hook in hooks if hook + name in scripts]

    def is_local(self, op: Operation, cwd: str) -> bool:
        if op.kind is not Kind.RUNNER or op.verb in ("dlx", "create") or self.is_global(op):
            return False
        folder = os.path.join(cwd, op.directory)
        project = next(map(os.path.dirname, files.upwards(folder, "package.json")), folder)
        if op.targets == op.argv[op.inner : op.inner + 1] and op.inner:
            bins = node_tree.manifest(project).get("bin")
            name = op.targets[0]
            if "/" not in name and (
                (isinstance(bins, dict) and name in bins)
                or files.upwards(project, f"node_modules/.bin/{name}")
            ):
                return True
        for target in op.targets:
            named = _NAMED.fullmatch(target)
            present = node_tree.manifest(f"{project}/node_modules/{named[1]}") if named else {}
            if not named or not present or named[2] not in (None, present.get("version")):
                return False
        return True
