"""What pip, uv and pipx have in common: requirements, their files, and installed distributions."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence

from .. import files
from ..model import Ecosystem, Fact, FactKind, Kind, Machine, Operation, Package, git_needs
from ..options import Arguments, Grammar

INDEX_OPTIONS = (
    "-i",
    "--index-url",
    "--pypi-url",
    "--extra-index-url",
    "--index",
    "--default-index",
)
_LINE = Grammar(
    "-r -c -e -i -f --requirement --constraint --editable --index-url --extra-index-url"
    " --find-links --hash --trusted-host --no-binary --only-binary",
    flags="--pre",
)
_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^]]*\])?\s*(?:[<>=!~@;(].*)?", re.S)
_URL = re.compile(r"(?:^|@\s*)((?:(?:git|hg|svn|bzr)\+|(?:https?|ftp|ssh|git)://)\S+)")
_FETCHED_FROM = re.compile(
    r"(?m)^(?: *Collecting (?:[\w.,\[\]-]+ ?@ ?)?|[\w.,\[\]-]+ @ | \+ \S+ \(from )"
    r"((?:git\+\w+|https?)://[^\s)]+)"
)
_ARCHIVE = (".whl", ".tar.gz", ".zip", ".tgz")
_FILE_HOST = """
import glob, os, sys, sysconfig
sys.path += glob.glob(os.path.join(sysconfig.get_path("stdlib"), "ensurepip/_bundled/pip-*.whl"))
sys.path += glob.glob("/usr/share/python*-wheels/pip-*.whl")
from pip._internal.models.index import PyPI
print("https://" + PyPI.file_storage_domain)
"""


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_path(spec: str) -> bool:
    return not _URL.search(spec) and (not _NAME.fullmatch(spec) or spec.endswith(_ARCHIVE))


def spec_facts(spec: str, where: str) -> Iterator[Fact]:
    spec = spec.strip()
    named = (
        None if re.match(r"git@|[^@]*(?:\.whl|\.tar\.gz|\.zip)$", spec) else _NAME.fullmatch(spec)
    )
    if wheel := re.search(r"(?:^|/)([\w.]+)-\d[^/]*\.whl$|[#&]egg=([\w.-]+)", spec):
        yield Fact(FactKind.WANTED, wheel[1] or wheel[2], where)
    if named:
        yield Fact(FactKind.WANTED, named[1], where)
    if url := _URL.search(spec):
        names = [named[1]] if named else [wheel[1] or wheel[2]] if wheel else []
        yield from source_facts(url[1], where, *names)


def source_facts(url: str, where: str, *names: str) -> Iterator[Fact]:
    yield Fact(FactKind.SOURCE, url, where, serves=names)
    yield from git_needs(where, ssh="ssh://" in url or url.startswith(("git@", "git+git@")))


def option_facts(arguments: Arguments, where: str = "") -> Iterator[Fact]:
    for name, value, *_ in arguments.options:
        if value and name in INDEX_OPTIONS:
            yield from index_facts(value, where or name)
        elif value and name in ("-f", "--find-links"):
            yield Fact(FactKind.SOURCE, value, where or name)


def index_facts(urls: str, where: str) -> Iterator[Fact]:
    for url in urls.split():
        yield Fact(FactKind.REGISTRY, re.sub(r"^[\w.-]+=", "", url), where)


def requirement_lines(path: str) -> list[str]:
    joined = re.sub(r"\\\r?\n", "", files.text(path))
    lines = (re.sub(r"(?:^|\s)#.*", "", line).strip() for line in joined.splitlines())
    return [line for line in lines if line]


def file_facts(
    name: str, base: str, machine: Machine, seen: set[str], wanted: bool = True
) -> Iterator[Fact]:
    """A requirements file with those that it includes. A constraint does not ask for a package."""
    if "://" in name and not name.startswith("file://"):
        yield Fact(FactKind.SOURCE, name, "a requirements file that cannot be read beforehand")
        return
    path = machine.path(name.removeprefix("file://"), base)
    if name in ("-", "/dev/stdin") or (os.path.exists(path) and not os.path.isfile(path)):
        yield Fact(
            FactKind.SOURCE, f"whatever {name} holds", "requirements that cannot be read beforehand"
        )
    if path in seen:
        return
    seen.add(path)
    if path.endswith((".toml", ".py")):
        yield from project_facts(path)
        return
    for line in requirement_lines(path):
        yield from (
            Fact(FactKind.NEEDED, variable, path) for variable in files.VARIABLE.findall(line)
        )
        line = files.expand(line, machine.env)
        specs = [line.partition(" --")[0]]
        if line.startswith("-"):
            arguments = line_options(line)
            specs = arguments.values("-e", "--editable")
            yield from option_facts(arguments, path)
            for option, value, *_ in arguments.options:
                if value and option in ("-r", "--requirement", "-c", "--constraint"):
                    asks = wanted and option in ("-r", "--requirement")
                    yield from file_facts(value, os.path.dirname(path), machine, seen, asks)
        for fact in (fact for spec in specs for fact in spec_facts(spec, path)):
            if wanted or fact.kind is not FactKind.WANTED:
                yield fact


def line_options(line: str) -> Arguments:
    try:
        return _LINE.read(shlex.split(line), 0)
    except ValueError:
        return _LINE.read(line.split(), 0)


def inline_metadata(script: str) -> str:
    block = re.search(
        r"(?m)^# /// script\s*$((?:\n#(?: .*)?)+?)\n# ///\s*$", script.replace("\r", "")
    )
    return re.sub(r"(?m)^# ?", "", block[1]) + "\n" if block else ""


def project_facts(path: str, extras: Collection[str] | None = None) -> Iterator[Fact]:
    """A pyproject.toml, a pylock.toml, or a script. `extras` (or groups) in use; None for all."""
    text = files.text(path)
    project = files.toml_table(text if path.endswith(".toml") else inline_metadata(text))
    for keys, value in files.leaves(project):
        if keys in (("project", "dependencies"), ("dependencies",)):
            yield from spec_facts(value, path)
        elif {"optional-dependencies", "dependency-groups"} & set(keys) and extras is not None:
            yield from spec_facts(value, path) if normalise(keys[-1]) in extras else ()
        elif {"optional-dependencies", "dependency-groups", "requires"} & set(keys):
            yield from (f for f in spec_facts(value, path) if f.kind is not FactKind.WANTED)
        elif keys[0] == "packages" and keys[-1] == "url":
            yield Fact(FactKind.REGISTRY, files.origin(value), path, partial=True)


def distribution(folder: str) -> Package:
    """From a `.dist-info` folder."""
    name, _, version = os.path.basename(folder).removesuffix(".dist-info").partition("-")
    direct = files.json_table(files.text(f"{folder}/direct_url.json"))
    url = str(direct.get("url", "file:"))
    foreign = "vcs_info" in direct or not url.startswith("file:")
    return Package(normalise(name), version, (url,) if foreign else ())


def sites(prefix: str) -> list[str]:
    pythons = (name for name in files.names(f"{prefix}/lib") if name.startswith("py"))
    return [f"{prefix}/lib/{name}/{kind}-packages" for name in pythons for kind in ("site", "dist")]


def distributions(prefixes: Iterable[str]) -> set[str]:
    """`inode path` of each `.dist-info` folder in these environments or target folders."""
    marks = set()
    for prefix in prefixes:
        for site in (prefix, *sites(prefix)):
            for name in files.names(site):
                if name.endswith(".dist-info") and os.path.isdir(f"{site}/{name}"):
                    marks.add(f"{os.stat(f'{site}/{name}').st_mtime_ns} {site}/{name}")
    return marks


class PythonEcosystem(Ecosystem):
    file_options: tuple[str, ...] = ()
    constraint_options: tuple[str, ...] = ()

    def normalise(self, name: str) -> str:
        return normalise(name)

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield from super().command_facts(op)
        yield from option_facts(op.arguments)
        for target in () if op.removes else op.targets:
            yield from spec_facts(target, "the command")

    def requirement_files(self, op: Operation) -> list[str]:
        return op.arguments.values(*self.file_options)

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        seen: set[str] = set()
        for name in self.requirement_files(op):
            yield from file_facts(name, op.directory, machine, seen)
        for name in op.arguments.values(*self.constraint_options):
            yield from file_facts(name, op.directory, machine, seen, wanted=False)
        for path, extras in self.local_projects(op, machine):
            yield from project_facts(path, extras)
        for group in op.arguments.values("--group"):
            name, _, group = group.rpartition(":")
            path = machine.path(name or "pyproject.toml", op.directory)
            groups = files.table(files.toml_table(files.text(path)), "dependency-groups")
            for _, spec in files.leaves(groups.get(group)):
                yield from spec_facts(spec, path)

    def local_projects(self, op: Operation, machine: Machine) -> Iterator[tuple[str, list[str]]]:
        """The pyproject.toml and the extras of each folder that is installed."""
        specs = [*op.targets, *op.arguments.values("-e", "--editable")]
        for line in self.all_lines(op, machine):
            specs += line_options(line).values("-e", "--editable") if line[0] == "-" else [line]
        for spec in (re.sub(r"^(?:.*@ *)?file:(?://)?| *;.*", "", spec) for spec in specs):
            if is_path(spec):
                folder, _, extras = spec.partition("[")
                names = list(map(normalise, re.findall(r"[\w.-]+", extras)))
                yield machine.path(folder, op.directory) + "/pyproject.toml", names

    def printed_sources(self, output: str) -> Iterable[str]:
        return _FETCHED_FROM.findall(output) if "://" in output else ()

    def is_pinned(self, op: Operation, machine: Machine) -> bool:
        """True when requirements files fix every version, as a lock file does."""
        paths = [machine.path(name, op.directory) for name in self.requirement_files(op)]
        if not all(map(is_path, op.targets)) or not paths or op.kind is not Kind.INSTALL:
            return False
        if op.arguments.has("--require-hashes") or all("pylock." in path for path in paths):
            return True
        specs = [line for line in self.all_lines(op, machine) if not line.startswith(("-", "."))]
        return bool(specs) and all(re.match(r"[^;*]*(?:==|@)[^;*]*(?:;|$)", s) for s in specs)

    def all_lines(self, op: Operation, machine: Machine) -> Iterator[str]:
        """The lines of the requirements files, and of those that they include."""
        paths = [machine.path(name, op.directory) for name in self.requirement_files(op)]
        for path in paths:
            for line in requirement_lines(path):
                yield line
                for name in (
                    line_options(line).values("-r", "--requirement") if line[0] == "-" else ()
                ):
                    if (included := machine.path(name, os.path.dirname(path))) not in paths:
                        paths.append(included)

    def is_public(self, url: str, op: Operation, machine: Machine) -> bool:
        wanted = files.origin(url)
        if not wanted.startswith("https://"):
            return False
        if wanted == files.origin(self.default_index(op, machine)):
            return True
        return (
            wanted == machine.ask([sys.executable, "-I", "-c", _FILE_HOST], pristine=True).strip()
        )

    def default_index(self, op: Operation, machine: Machine) -> str:
        raise NotImplementedError

    def identify(self, mark: str) -> Iterable[Package]:
        return [distribution(mark.partition(" ")[2])]
