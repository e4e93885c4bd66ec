"""Finds sfw, builds its environment, runs it and reads its report."""
