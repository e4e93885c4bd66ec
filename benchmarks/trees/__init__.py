"""Real dependency trees: saving them, and running their projects in Hermes."""
