"""Real projects in real Hermes: do they work, is their malware blocked, and at what cost?

Usage: python benchmarks/real.py [--rounds N] [--show] [PROJECT...]

The first run saves the projects' dependencies with this machine's package managers. After that,
the stand-in serves them on loopback.
"""

import argparse
import json
import operator
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.trees import checks, save, ways
from benchmarks.trees.projects import PROJECTS
from tests.support import network


def run_rounds(project, rounds):
    """The outcomes of each round, bare and with the plugin. The two take turns to go first."""
    bare, guarded = [], []
    for number in range(rounds):
        if number % 2:
            bare.append(ways.bare(project))
        outcomes, conversation = ways.guarded(project, with_tests=number == 0)
        guarded.append(outcomes)
        if not number % 2:
            bare.append(ways.bare(project))
    return bare, guarded, conversation


def print_time(title, bare, guarded):
    """The machine's speed drifts, so each time is compared with the bare one of its round."""
    if not all(bare):
        return  # the system does not tell
    added = list(map(operator.sub, guarded, bare))
    print(
        f"  {title}: {median(map(operator.truediv, guarded, bare)):.2f} times the bare"
        f" stand-in's {median(bare):.2f} s; {median(added):+.2f} s"
        f" ({min(added):+.2f} to {max(added):+.2f})"
    )


def print_text(title, plain, guarded):
    print(f"  text, {title}: {guarded / plain:.2f} times; {guarded:,} characters for {plain:,}")


def standing_text(conversation):
    """The characters that come with every request: the prompt and the tools' schemas."""
    prompt = [each for each in conversation.messages if each["role"] in ("system", "user")]
    return len(json.dumps([prompt, conversation.tools], ensure_ascii=False))


def measure(name, rounds, show, totals):
    """Print the project's figures and add its times to `totals`. True if its checks passed."""
    project = PROJECTS[name]
    print(f"{name}: `{project.install}`, then `{project.test}`", flush=True)
    plain, plain_conversation = ways.plain(project)
    bare, guarded, conversation = run_rounds(project, rounds)
    poisoned, copies = ways.poisoned(project)

    failures = list(checks.it_works("without the plugin", plain))
    for outcomes in bare:
        failures += checks.it_works("bare", outcomes)
        failures += checks.only_the_first_install_fetches(project, "bare", outcomes)
    for outcomes in guarded:
        failures += checks.the_plugin_changes_nothing(plain, outcomes)
        failures += checks.only_the_first_install_fetches(project, "with the plugin", outcomes)
    failures += checks.malware_is_blocked(project, poisoned, copies)

    archives = len(checks.downloads(project, bare[0][0]))
    print(f"  {archives} archives; serving a cold install takes {plain[0].own_cpu:.2f} s of CPU")
    for clock, field in {"time": "seconds", "CPU": "cpu"}.items():
        for step, title in enumerate(("cold", "nothing to fetch")):
            times = [[getattr(each[step], field) for each in way] for way in (bare, guarded)]
            print_time(f"{clock}, {title}", *times)
            totals[f"{clock}, {title}"].append(list(map(median, times)))
    for step, title in enumerate(("cold", "nothing to fetch", "tests")):
        print_text(title, plain[step].characters, guarded[0][step].characters)
        totals["text"].append([plain[step].characters, guarded[0][step].characters])
    print_text("every request", standing_text(plain_conversation), standing_text(conversation))
    verdict = poisoned.report.get("verdict")
    print(f"  {project.malware} as malware: {verdict}, in {poisoned.characters:,} characters")
    print(f"  the machine's load over the last minute: {os.getloadavg()[0]:.1f}")
    if show:
        shown = {"without the plugin": plain, "with it": guarded[0], "with malware": [poisoned]}
        for way, outcomes in shown.items():
            print(f"  {way}:", *(text for each in outcomes for text in each.texts), sep="\n    ")
    for problem, outcome in dict(failures).items():
        print(f"  FAILED: {problem}\n    {outcome.texts[-1]}")
    return not failures


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(PROJECTS))
    parser.add_argument("--rounds", type=int, default=3, help="timed rounds (default: 3)")
    parser.add_argument("--show", action="store_true", help="print what the model read")
    arguments = parser.parse_args()
    names = arguments.projects or list(PROJECTS)
    if unknown := [name for name in names if name not in PROJECTS]:
        parser.error(f"no project {unknown[0]}: choose from {', '.join(PROJECTS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in names:
        save.ensure(PROJECTS[name].tree)
    network.isolate()
    totals = defaultdict(list)
    failed = [n for n in names if not measure(n, arguments.rounds, arguments.show, totals)]
    print("all together:")
    print_text("all steps", *map(sum, zip(*totals.pop("text"), strict=True)))
    for title, pairs in totals.items():
        print_time(title, *([sum(way)] for way in zip(*pairs, strict=True)))
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
