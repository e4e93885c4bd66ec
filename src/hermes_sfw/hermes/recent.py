"""A small memory that cannot grow without end in a Hermes that runs for weeks."""

from __future__ import annotations

import threading
from typing import Generic, TypeVar

_MAX_REMEMBERED = 256
T = TypeVar("T")


class Recent(Generic[T]):
    """Values by name, for any thread. When there are too many, the longest unused is forgotten."""

    def __init__(self) -> None:
        self._values: dict[str, T] = {}
        self._lock = threading.Lock()

    def remember(self, name: str, value: T) -> T:
        """The value that is known by this name. If there is none, `value` becomes it."""
        with self._lock:
            value = self._values[name] = self._values.pop(name, value)
            if len(self._values) > _MAX_REMEMBERED:
                del self._values[next(iter(self._values))]
            return value

    def get(self, name: str) -> T | None:
        """The value that is known by this name, if any."""
        return self._values.get(name)

    def take(self, name: str) -> T | None:
        """The same, and forget it."""
        with self._lock:
            return self._values.pop(name, None)

    def clear(self) -> None:
        """Forget everything."""
        with self._lock:
            self._values.clear()

    def items(self) -> list[tuple[str, T]]:
        """Every name with its value."""
        with self._lock:
            return list(self._values.items())
