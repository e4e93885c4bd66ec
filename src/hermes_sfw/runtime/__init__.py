"""Plumbing: processes, signals, output, variables, temporary folders and caches."""
