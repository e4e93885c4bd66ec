"""The two rings around an install. SECURITY.md says what holds where."""
