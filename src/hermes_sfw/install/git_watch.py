"""Tells what an install changed in git's hooks and configuration, which run code later."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from ..managers import files
from ..result import Finding

_MAX_NAMED = 10
_LINE = re.compile(r"(?m)^[ \t]*(?:\[([\w.-]*)[^]\n]*\])?[ \t]*([\w-]*)[ \t]*=?(.*)")


class GitWatch:
    """Looks at the repositories around these folders when it is made, and again in `findings`."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._folders = list(folders)
        self._before = self._look()

    def findings(self) -> Iterator[Finding]:
        """One for all that differs. It names settings without their values."""
        after = self._look()
        changed = sorted(
            key for key in {*self._before, *after} if self._before.get(key) != after.get(key)
        )
        if changed:
            more = f" and {len(changed) - _MAX_NAMED} more" if len(changed) > _MAX_NAMED else ""
            yield Finding(
                "git", reason=f"the install changed git's {', '.join(changed[:_MAX_NAMED])}{more}"
            )

    def _look(self) -> dict[str, str]:
        state: dict[str, str] = {}
        for marker in {files.nearest(folder, ".git") for folder in self._folders} - {""}:
            repository = files.git_folder(marker)
            settings = list(_settings(files.text(f"{repository}/config")))
            for key, value in settings:
                state[f"config {key}"] = state.get(f"config {key}", "") + f"{value}\n"
            chosen = [value for key, value in settings if key == "core.hookspath"]
            top = os.path.dirname(marker)
            modules = files.children(f"{repository}/modules")
            folders = [f"{each}/hooks" for each in (repository, *modules)]
            for folder in (*folders, *(os.path.join(top, each) for each in chosen)):
                for hook in files.children(folder):
                    text = f"{os.access(hook, os.X_OK)} {files.text(hook)}"
                    state[f"hook {os.path.relpath(hook, top)}"] = text
        return state


def _settings(text: str) -> Iterator[tuple[str, str]]:
    section = ""
    for header, key, value in _LINE.findall(text):
        section = header or section
        if key:
            yield f"{section}.{key}".lower(), value.strip().strip('"')
