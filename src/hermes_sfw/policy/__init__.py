"""May this run? The tool's allowlist, the user's denials, and locked packages."""
