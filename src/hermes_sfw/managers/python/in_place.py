"""Has a manager that is written in Python save its files in place.

pdm and pipenv write a draft beside a file and rename it. The inner ring can be given a file, but
not the right to add one beside it: that right would hold for all of the project.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

_HOOK = """\
import os, shutil, tempfile

def is_the_project(folder):
    return os.path.realpath(folder or ".") == PROJECT

def elsewhere(make):
    def made(*args, **more):
        if more.get("dir") and is_the_project(more["dir"]):
            del more["dir"]
        return make(*args, **more)
    return made

def by_copy(rename):
    def renamed(source, target, **more):
        if more or not is_the_project(os.path.dirname(target)):
            return rename(source, target, **more)
        shutil.copyfile(source, target)
        os.remove(source)
    return renamed

tempfile.mkstemp = elsewhere(tempfile.mkstemp)
tempfile.NamedTemporaryFile = elsewhere(tempfile.NamedTemporaryFile)
os.rename, os.replace = by_copy(os.rename), by_copy(os.replace)
"""


def variables(project: str, env: Mapping[str, str], folder: str) -> dict[str, str]:
    """Write the hook into a new `folder`, and give the variable that loads it."""
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/sitecustomize.py", "w") as file:
        file.write(f"PROJECT = {os.path.realpath(project)!a}\n{_HOOK}")
    return {"PYTHONPATH": ":".join(filter(None, (folder, env.get("PYTHONPATH"))))}
