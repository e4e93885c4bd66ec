"""Sends Hermes Agent's package downloads through Socket Firewall."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .manager import SFWConfig, SFWManager, SFWResult

__version__ = "0.1.0"
__all__ = ["SFWConfig", "SFWManager", "SFWResult", "register"]


def register(ctx: Any) -> None:
    """Hermes's entry point."""
    from . import cli
    from .hermes.plugin import Plugin

    Plugin(ctx, cli.main, cli.chat).register()


def __getattr__(name: str) -> Any:
    # Imported on first use, so that Hermes's start-up does not pay for them.
    if name in __all__:
        return getattr(import_module(".manager", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
