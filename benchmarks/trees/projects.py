"""The projects of the benchmark, and what an agent types in each."""

from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "projects"
MOCHA = "mocha@11.7.5"


@dataclass(frozen=True)
class Tree:
    """A folder of SOURCES, and how its dependencies are saved."""

    name: str
    saver: str  # a key of save.SAVERS
    also: tuple[str, ...] = ()  # what the saver cannot read from the project's files
    lock: str = ""  # writes the lock file through the stand-in, unless the saver leaves one

    @property
    def source(self):
        return SOURCES / self.name


@dataclass(frozen=True)
class Project:
    tree: Tree
    install: str
    test: str
    malware: str  # the indirect dependency that the stand-in is told to refuse
    at_least: int  # archives in a cold install
    without: tuple[str, ...] = ()  # files of the saved project that are left out


NPM = Tree("npm", "npm")
PNPM = Tree("pnpm", "pnpm")
NPX = Tree("npx", "npx", also=(MOCHA,))
UV = Tree("uv", "pypi", also=("editables~=0.3",), lock="uv lock")
PIP = Tree("pip", "pypi")
CARGO = Tree("cargo", "cargo", lock="cargo generate-lockfile")

PROJECTS = {
    "npm": Project(NPM, "npm ci", "npm test", "ee-first", 200),
    "npm-unlocked": Project(
        NPM, "npm install", "npm test", "ee-first", 200, without=("package-lock.json",)
    ),
    "pnpm": Project(PNPM, "pnpm install", "pnpm -r test", "fast-uri", 50),
    "npx": Project(NPX, f"npx --yes {MOCHA} --version", f"npx --yes {MOCHA}", "y18n", 50),
    "uv": Project(UV, "uv sync", "uv run pytest", "h11", 20),
    "pip": Project(PIP, "make install", "make test", "markupsafe", 15),
    "cargo": Project(CARGO, "cargo build", "cargo test", "itoa", 10),
}
