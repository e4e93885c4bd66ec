"""Stand-ins for ssh and scp: the "remote machine" is another world on this one."""

import shlex

SSH = """#!/bin/bash
# A stand-in for ssh. It connects to nothing.
while [[ $1 == -* ]]; do shift 2; done
shift
cd {home} && exec env -i {variables} bash -c "$*"
"""
SCP = """#!/bin/bash
# A stand-in for scp. It connects to nothing.
while [[ $1 == -* ]]; do shift 2; done
exec cp "$1" "${2#*:}"
"""


def connect(local, remote):
    """Make `ssh` in one world run its command in the other, as that world is now."""
    environment = {name: value for name, value in remote.env.items() if name != "HERMES_HOME"}
    script = SSH.format(
        home=shlex.quote(str(remote.home)),
        variables=shlex.join(f"{name}={value}" for name, value in environment.items()),
    )
    remote.keep_path_on_login()
    local.write(local.bin / "ssh", script, executable=True)
    local.write(local.bin / "scp", SCP, executable=True)
