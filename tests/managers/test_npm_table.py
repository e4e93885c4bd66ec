"""Our reading of npm's command line, against the tables inside the real npm."""

import json
import subprocess

import pytest

from hermes_sfw.managers import recognise
from hermes_sfw.managers.model import Kind
from tests.support import tools

DUMP = """
const { commands, aliases, deref } = require('./lib/utils/cmd-list.js')
const { definitions } = require('./node_modules/@npmcli/config/lib/definitions')
const verbs = {}, valued = {}
for (const name of [...commands, ...Object.keys(aliases)])
  for (const word of [name, name.replace(/-(.)/g, (_, c) => c.toUpperCase())])
    for (let end = 1; end <= word.length; end++)
      verbs[word.slice(0, end)] = deref(word.slice(0, end)) || ''
for (const { key, type } of Object.values(definitions))
  valued[key] = ![].concat(type).includes(Boolean)
console.log(JSON.stringify({ verbs, valued }))
"""
INSTALLS = "install ci install-test install-ci-test update uninstall dedupe link pack prune".split()
INSTALLS += ["rebuild", "diff"]
DOWNLOADS = {**dict.fromkeys(INSTALLS, Kind.INSTALL), "exec": Kind.RUNNER, "init": Kind.RUNNER}
DOWNLOADS["patch"] = Kind.TASK
VERSIONS = ("npm", "npm12")


def kind(*arguments):
    op = recognise(["npm", *arguments])
    return op.kind if op and op.kind in DOWNLOADS.values() else None


def dump(npm, table):
    programs = {path.name: path for path in (*tools.programs("node"), *tools.programs(npm))}
    node, root = programs["node"], programs["npm"].resolve().parents[1]
    return json.loads(subprocess.check_output([node, "-e", DUMP], cwd=root))[table]


@pytest.mark.parametrize("npm", VERSIONS)
def test_every_verb_alias_and_abbreviation(npm):
    verbs = {word: verb for word, verb in dump(npm, "verbs").items() if verb}

    assert (verbs["upd"], verbs["installT"]) == ("update", "install-test")
    for word, command in verbs.items():
        op = recognise(["npm", word, "x"])
        is_ambiguous = op and op.is_unlisted and word != command  # among the verbs of all versions
        assert is_ambiguous or kind(word, "x") == DOWNLOADS.get(command), word


@pytest.mark.parametrize("npm", VERSIONS)
def test_no_option_hides_the_verb(npm):
    hiding = {
        key
        for key, takes_value in dump(npm, "valued").items()
        if not kind(f"--{key}", *["value"] * takes_value, "install", "x")
    }

    assert hiding - {"versions", "browser"} == {"usage", "version"}
