"""Shims for the project's own install code, by which the managers that it names come to us."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from ..firewall.relay import Relay
from ..sandbox.errands import Errand, offer


class OwnShims:
    """They lie in `folder`, and reach us through the `outer` ring's relay."""

    def __init__(self, folder: str, outer: Relay) -> None:
        self._folder, self._outer = folder, outer

    def add(self, name: str, answer: Callable[[Errand], None]) -> None:
        """`answer` gets each call, with a PATH on which that name is the real program."""

        def past_the_shims(errand: Errand) -> None:
            folders = errand.env.get("PATH", os.defpath).split(":")
            errand.env["PATH"] = ":".join(each for each in folders if each != self._folder)
            answer(errand)

        offer(f"{self._folder}/{name}", self._outer, past_the_shims, name)

    def first_on_path(self, env: Mapping[str, str]) -> dict[str, str]:
        """The change to `env` that leads to them."""
        return {"PATH": f"{self._folder}:{env.get('PATH', os.defpath)}"}
