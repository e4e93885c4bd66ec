"""`python -m hermes_sfw`. Also runs as a file, since a directory plugin is not on `sys.path`."""

import os
import sys
from importlib import import_module, util

if __name__ == "__main__":
    if not __package__:
        init = os.path.join(os.path.dirname(os.path.realpath(__file__)), "__init__.py")
        spec = util.spec_from_file_location("hermes_sfw", init)
        assert spec is not None and spec.loader is not None
        sys.modules[spec.name] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    code = import_module(".cli", __package__ or "hermes_sfw").main()
    if sys.argv[1:2] == ["exec"]:  # a command waits for us, and Python takes long to clear up
        os._exit(code)
    sys.exit(code)
