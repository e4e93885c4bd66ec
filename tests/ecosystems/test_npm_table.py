"""Our reading of npm's command line, against the tables inside the real npm."""

import json
import subprocess

from hermes_sfw.ecosystems import recognise
from hermes_sfw.ecosystems.model import Kind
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
INSTALLS.append("rebuild")
DOWNLOADS = {**dict.fromkeys(INSTALLS, Kind.INSTALL), "exec": Kind.RUNNER, "init": Kind.RUNNER}


def kind(*arguments):
    op = recognise(["npm", *arguments])
    return op.kind if op and op.kind in DOWNLOADS.values() else None


def dump(table):
    (node,), root = tools.programs("node"), tools.programs("npm")[0].resolve().parents[1]
    return json.loads(subprocess.check_output([node, "-e", DUMP], cwd=root))[table]


def test_every_verb_alias_and_abbreviation():
    verbs = dump("verbs")

    assert (verbs["upd"], verbs["installT"]) == ("update", "install-test")
    assert {word: kind(word, "x") for word in verbs} == {
        word: DOWNLOADS.get(command) for word, command in verbs.items()
    }


def test_no_option_hides_the_verb():
    hiding = {
        key
        for key, takes_value in dump("valued").items()
        if not kind(f"--{key}", *["value"] * takes_value, "install", "x")
    }

    assert hiding - {"versions", "browser"} == {"usage", "version"}
