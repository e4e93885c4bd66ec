"""The four ways to run a project. Each gets a new machine, so its first install is cold."""

import shutil
import tempfile
from contextlib import closing, contextmanager

from tests.standin.firewall import proxy_variables
from tests.standin.saved import SavedRegistry
from tests.standin.server import Server
from tests.support.hermes import Hermes
from tests.support.world import World

from . import save
from .agent import converse


def plain(project):
    """No plugin and no firewall: the install, the install again, and the tests."""
    with _machine(project, with_plugin=False) as hermes:
        standin = hermes.world.sfw
        registry = SavedRegistry(standin.settings)
        with closing(Server(registry.answer, standin.authority.context)) as proxy:
            hermes.world.env |= proxy_variables(proxy.url, standin.authority.certificate)
            return converse(hermes, [project.install, project.install, project.test])


def bare(project):
    """No plugin: the install behind the stand-in, twice."""
    with _machine(project, with_plugin=False) as hermes:
        return converse(hermes, [f"sfw {project.install}"] * 2)[0]


def guarded(project, with_tests):
    """The plugin with its default settings: the install twice, and perhaps the tests."""
    with _machine(project, with_plugin=True) as hermes:
        tests = [project.test] if with_tests else []
        return converse(hermes, [project.install, project.install, *tests])


def poisoned(project):
    """The plugin, and a stand-in that refuses one package: the install, and where that one is."""
    with _machine(project, with_plugin=True) as hermes:
        hermes.world.sfw.configure(saved_malware=(project.malware,))
        (outcome,), _ = converse(hermes, [project.install])
        return outcome, hermes.world.find(project.malware)


@contextmanager
def _machine(project, with_plugin):
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        shutil.copytree(save.project_of(project.tree), world.project, dirs_exist_ok=True)
        for name in project.without:
            (world.project / name).unlink()
        if (world.bin / "rustc").exists():
            world.link((world.bin / "rustc").resolve().with_name("rustdoc"))  # for `cargo test`
        world.run(["git", "init", "--quiet"], check=True)
        world.sfw.configure(saved=str(save.registry_of(project.tree)))
        yield Hermes(world, with_plugin)
