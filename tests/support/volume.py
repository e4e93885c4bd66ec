"""How much input a test generates."""

import os

IS_FAST = bool(os.environ.get("TEST_FAST"))


def volume(full):
    """`scripts/check --fast` runs the same tests on a fifth of their generated input."""
    return full // 5 if IS_FAST else full
