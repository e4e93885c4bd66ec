"""A read-only tab for Hermes's dashboard."""
