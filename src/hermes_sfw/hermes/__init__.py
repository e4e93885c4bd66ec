"""The only code that imports Hermes."""
