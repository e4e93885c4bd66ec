"""Where a task's own connections would go without us: through the user's proxy, or straight."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..firewall.relay import Way

_NAMES = ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")


class WayOut(NamedTuple):
    """What the user's variables say."""

    proxy: tuple[str, int] = ("", 0)
    login: str = ""  # `user:password@`. A client that is given it sends it on through the relay.
    can_be_joined: bool = True  # the relay speaks only to a proxy in plain HTTP

    @classmethod
    def of(cls, env: Mapping[str, str]) -> WayOut:
        """The way out for a program with these variables."""
        url = next(filter(None, map(env.get, _NAMES)), "")
        if not url:
            return cls()
        from urllib.parse import urlsplit

        with suppress(ValueError):
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme == "http" and parts.hostname:
                login = "".join(parts.netloc.rpartition("@")[:2])
                return cls((parts.hostname, parts.port or 80), login)
        return cls(can_be_joined=False)

    def choose(self, *_: object) -> Way:
        """The way for a relay whose next proxy is `proxy`."""
        from ..firewall.relay import Way

        return Way.PROXY if self.proxy[0] else Way.DIRECT
