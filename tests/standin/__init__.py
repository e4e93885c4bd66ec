"""A stand-in for Socket Firewall: a real intercepting proxy that serves made-up packages."""
