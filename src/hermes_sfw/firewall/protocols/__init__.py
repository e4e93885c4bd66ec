"""How each registry names its archives and writes its index."""

from __future__ import annotations

from .cargo import CARGO
from .npm import NPM
from .pypi import PYPI

# For a host that may serve any of them, the one with the most telling addresses comes first.
PROTOCOLS = {each.registry.name: each for each in (CARGO, PYPI, NPM)}
