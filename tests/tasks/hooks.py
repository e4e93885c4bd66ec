"""What pre-commit and `python -m build` need in order to work against the stand-in."""

HOOK = """repos:
- repo: local
  hooks:
  - {id: a, name: a, entry: "true", language: python, additional_dependencies: [NAME]}
"""
BACKEND = """import os, zipfile
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    name = "%(name)s-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, name), "w") as wheel:
        info = "%(name)s-1.dist-info/"
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: %(name)s\\nVersion: 1\\n")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""


def allow_hooks(world, tool):
    """A hook runner builds a placeholder project, for which it gets a minimal setuptools."""
    world.use(tool)
    backend = BACKEND % {"name": "pre_commit_placeholder_package"}
    backend += "import sys\n__legacy__ = sys.modules[__name__]\n"
    world.sfw.add("pypi", "setuptools", "99.0.0", files={"setuptools/build_meta.py": backend})
    world.sfw.add("pypi", "wheel", "99.0.0")
    world.run("git init -q && touch a && git add a", check=True)
