"""The made-up packages. The "malicious" ones are harmless: their code only leaves a marker."""

import time
from dataclasses import dataclass, field

ECOSYSTEMS = ("npm", "pypi", "cargo")
LONG_AGO = 1_600_000_000
BENCHMARK = tuple(f"standin-bench-{number:02}" for number in range(20))


@dataclass(frozen=True)
class Package:
    """One release.

    `script` adds code that runs on installation: a postinstall script, an sdist's build backend
    in place of a wheel, or build.rs. It prints `prints`, and then fails if `fails` is set.
    In an sdist, the text of `files["before.py"]` runs first.
    `program` adds an executable named after the package. It prints its arguments, copies its
    input when given `--stdin`, and exits with 3 when given `--fail`.
    Both write their environment to the package's marker file.
    """

    ecosystem: str
    name: str
    version: str = "1.0.0"
    verdict: str = "fine"  # or "malicious", "suspected", or on PyPI "quarantined"
    needs: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)  # npm only; `name==version` pins one
    script: bool = False
    prints: str = ""
    fails: bool = False
    program: bool = False
    padding: int = 0  # bytes that are added to a wheel
    published: float = LONG_AGO
    hosts: list[str] = field(default_factory=list)  # the only ones that have it, if not all do
    files: dict[str, str] = field(default_factory=dict)  # added to, or replacing, the generated

    @property
    def module(self):
        return self.name.replace("-", "_").replace(".", "_").lower()

    @property
    def basename(self):
        return self.name.rpartition("/")[2]

    @property
    def wheel_name(self):
        return f"{self.module}-{self.version}-py3-none-any.whl"

    @property
    def path(self):
        """Where a registry keeps the archive."""
        if self.ecosystem == "npm":
            return f"/{self.name}/-/{self.basename}-{self.version}.tgz"
        if self.ecosystem == "cargo":
            return f"/crates/{self.name}/{self.version}/download"
        sdist_name = f"{self.module}-{self.version}.tar.gz"
        return f"/packages/{sdist_name if self.script else self.wheel_name}"


def marker_name(name):
    return name.replace("/", "+")


def default_packages():
    packages = [
        Package("npm", "@standin/scoped"),
        Package("npm", "@standin/malicious", verdict="malicious", script=True),
        Package("npm", "standin-optional", optional=["standin-malicious"]),
        Package("npm", "create-standin", program=True),
        Package("npm", "create-standin-malicious", verdict="malicious", program=True),
        Package("pypi", "standin-sdist", script=True),
        *(Package("npm", name) for name in BENCHMARK),
    ]
    for ecosystem in ECOSYSTEMS:
        packages += [
            Package(ecosystem, "standin-good"),
            Package(ecosystem, "standin-leaf"),
            Package(ecosystem, "standin-parent", needs=["standin-leaf"]),
            Package(ecosystem, "standin-malicious", verdict="malicious", script=True),
            Package(ecosystem, "standin-carrier", needs=["standin-malicious"]),
            Package(ecosystem, "standin-suspect", verdict="suspected"),
            Package(ecosystem, "standin-mended", verdict="malicious", script=True),
            Package(ecosystem, "standin-mended", "2.0.0"),
            Package(ecosystem, "standin-fresh"),
            Package(ecosystem, "standin-fresh", "1.1.0", published=time.time() - 3600),
            Package(ecosystem, "standin-tool", program=True),
            Package(ecosystem, "standin-malicious-tool", verdict="malicious", program=True),
            Package(ecosystem, "standin-snoop", script=True),
            Package(ecosystem, "standin-noisy", script=True, prints="noise from a package"),
        ]
    return packages
