"""What a command runs in: its process, output, environment and caches."""
