"""The tab's two routes. Hermes loads this file by its path, outside any package.

Any local process can get the dashboard's token, so nothing here may change anything.
"""

import json
import os
import sys
from importlib import import_module, util
from types import ModuleType
from typing import Any

_PACKAGE = "hermes_sfw_in_dashboard"

_fastapi = import_module("fastapi")  # which Hermes brings
router = _fastapi.APIRouter()


def _views() -> ModuleType:
    if _PACKAGE not in sys.modules:
        folder = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
        spec = util.spec_from_file_location(_PACKAGE, f"{folder}/__init__.py")
        assert spec is not None and spec.loader is not None
        sys.modules[_PACKAGE] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_PACKAGE])
    return import_module(f"{_PACKAGE}.dashboard.views")


def _answer(view: str, *arguments: object) -> Any:
    try:
        value = getattr(_views(), view)(*arguments)
    except (OSError, ValueError) as error:
        value = {"error": str(error)}
    # A path in the log need not be valid UTF-8, which FastAPI's own encoder insists on.
    return _fastapi.Response(json.dumps(value), media_type="application/json")


def report(days: int = 1, profile: str = "") -> Any:
    """The same as `report --json`."""
    return _answer("report", days, profile)


def search(package: str = "", profile: str = "") -> Any:
    """Where a package is, or was."""
    return _answer("search", package, profile)


router.add_api_route("/report", report)
router.add_api_route("/search", search)
