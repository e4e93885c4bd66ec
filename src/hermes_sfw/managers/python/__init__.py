"""The managers that install from PyPI: pip, uv and pipx."""
