"""Puts a terminal command behind the firewall where it stands: prefixes, tickets and `exec`."""
