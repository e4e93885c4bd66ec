"""How each registry names its archives and writes its index."""

from __future__ import annotations

from .cargo import CARGO
from .npm import NPM
from .pypi import PYPI

__all__ = ["CARGO", "NPM", "PROTOCOLS", "PYPI"]

# On a mirror, the first that knows a path has it. So those with the most telling paths come first.
PROTOCOLS = {each.registry.name: each for each in (CARGO, PYPI, NPM)}
