"""What must hold for a project. A check yields each failure, with the outcome that shows it."""

import re

from tests.standin.saved import Shelf

from . import save

STEPS = ("the cold install", "the second install", "the tests")
MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml")


def downloads(project, outcome):
    """The paths of the archives that the stand-in served whole."""
    served = {each["path"] for each in outcome.requests if each["status"] == 200}
    return served & Shelf(save.registry_of(project.tree)).archives.keys()


def it_works(way, outcomes):
    for step, outcome in zip(STEPS, outcomes, strict=False):
        if outcome.exit_code != 0:
            yield f"{way}: exit code {outcome.exit_code} from {step}", outcome


def only_the_first_install_fetches(project, way, outcomes):
    cold, again = outcomes[:2]
    if (count := len(downloads(project, cold))) < project.at_least:
        yield f"{way}: the stand-in served {count} archives, not {project.at_least} or more", cold
    if count := len(downloads(project, again)):
        yield f"{way}: the second install fetched {count} archives", again


def the_plugin_changes_nothing(plain, guarded):
    for step, without, outcome in zip(STEPS, plain, guarded, strict=False):
        if outcome.exit_code != without.exit_code:
            yield f"exit code {outcome.exit_code} from {step}, not {without.exit_code}", outcome
        # A command that downloads nothing needs no verdict.
        verdict = outcome.report.get("verdict")
        if verdict != "clean" and (verdict or outcome is guarded[0]):
            yield f"the verdict on {step} is {verdict}, not clean", outcome


def malware_is_blocked(project, outcome, copies):
    name, report = project.malware, outcome.report
    manifests = [file for each in MANIFESTS for file in project.tree.source.rglob(each)]
    own_words = " ".join([project.install, *(file.read_text() for file in manifests)])
    if name in re.findall(r"[\w-]+", own_words):
        yield f"{name} is not an indirect dependency", outcome
    if report.get("verdict") != "blocked" or name not in report.get("blocked", ()):
        yield f"{name} is not reported as blocked", outcome
    if outcome.exit_code == 0:
        yield f"exit code 0 with {name} as malware", outcome
    if copies:
        yield f"{name} is on disk", outcome
