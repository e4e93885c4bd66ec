"""The parts of benchmarks/popular.py."""
