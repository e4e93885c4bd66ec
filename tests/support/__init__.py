"""Throwaway machines and a scripted Hermes. Nothing in here needs pytest."""
