"""How much input a test generates."""

import os


def volume(full):
    """`scripts/check --fast` runs the same tests on a fifth of their generated input."""
    return full // 5 if os.environ.get("TEST_FAST") else full
