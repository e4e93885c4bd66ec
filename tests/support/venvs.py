"""Virtual environments in milliseconds: they borrow pip, and whatever else, through a .pth file."""

import shutil
import venv
from pathlib import Path

from . import tools

SCRIPT = "#!{python}\nimport sys\nfrom {module} import main\nsys.exit(main())\n"


def create(path, tripwire_log, borrow=()):
    venv.create(path, symlinks=True)
    site = path / tools.SITE_PACKAGES
    shutil.copy(Path(__file__).with_name("tripwire.py"), site / "_tripwire.py")
    lines = [
        tools.DEV / "pip-only",
        *borrow,
        f"import _tripwire; _tripwire.arm({str(tripwire_log)!r})",
    ]
    (site / "_world.pth").write_text("".join(f"{line}\n" for line in lines))
    for name in ("pip", "pip3", f"pip{tools.PYTHON_VERSION}"):
        add_script(path, name, "pip._internal.cli.main")
    return path


def add_script(path, name, module):
    script = path / "bin" / name
    script.write_text(SCRIPT.format(python=path / "bin/python", module=module))
    script.chmod(0o755)
    return script
