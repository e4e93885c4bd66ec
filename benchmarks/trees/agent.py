"""A scripted agent that types commands in real Hermes, and what each one cost it."""

import json
import re
import shlex
import time
from dataclasses import dataclass

from tests.support.hermes import sfw, terminal

from . import cpu

PATIENCE = 600  # seconds for one command


@dataclass(frozen=True)
class Outcome:
    """One command, from the agent's first call to its last result."""

    texts: list[str]  # what the model read
    seconds: float
    own_cpu: float  # seconds of processor time in this process, and so in its servers
    cpu: float  # the same in Hermes and all that it started
    requests: list[dict]  # what the stand-in was asked meanwhile

    @property
    def result(self):
        return _json(self.texts[-1])

    @property
    def exit_code(self):
        return self.result.get("exit_code")

    @property
    def report(self):
        """The plugin's part of the result: all of the tool's, or a key of the terminal's."""
        return self.result if "verdict" in self.result else self.result.get("sfw", {})

    @property
    def characters(self):
        return sum(map(len, self.texts))


def converse(hermes, commands):
    """The outcome of each command, and the conversation."""
    # The first call starts the terminal's shell, which is no part of an install.
    steps, outcomes = [terminal("true")], []
    for command in commands:
        steps += _steps(command, hermes.world.sfw, outcomes)
    return outcomes, hermes.run(*steps, timeout=PATIENCE * len(commands))


def _steps(command, standin, outcomes):
    before = {}

    def start(texts):
        before.update(texts=len(texts), requests=len(standin.requests), cpu=cpu.of_descendants())
        before.update(time=time.perf_counter(), own_cpu=time.process_time())
        return terminal(command, timeout=PATIENCE)

    def follow_redirect(texts):
        call = re.search(r"^sfw action=run (.+)", _json(texts[-1]).get("error") or "", re.MULTILINE)
        return call and sfw(**dict(word.split("=", 1) for word in shlex.split(call[1])))

    def finish(texts):
        outcome = Outcome(
            texts=texts[before["texts"] :],
            seconds=time.perf_counter() - before["time"],
            own_cpu=time.process_time() - before["own_cpu"],
            cpu=cpu.of_descendants() - before["cpu"],
            requests=standin.requests[before["requests"] :],
        )
        outcomes.append(outcome)

    return [start, follow_redirect, finish]


def _json(text):
    return json.JSONDecoder().raw_decode(text)[0]
