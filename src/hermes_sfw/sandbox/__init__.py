"""Keeps an install and its scripts from the machine's keys. SECURITY.md says what holds where."""
