"""Takes a terminal command to the firewall where it stands: prefixes, `exec`, shims and the net."""

import os

# The file that starts our command line with any Python, whatever is on its path.
ENTRY = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "__main__.py")
