"""Programs whose job is to run the command in their arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

PLAIN, BUILTIN, PRIVILEGED, ELSEWHERE = "plain", "builtin", "privileged", "elsewhere"


class Carrier(NamedTuple):
    valued: str = ""  # options that take a value
    operands: int = 0  # words between the options and the command
    verbs: str = ""  # it carries only behind one of these
    inert: str = ""  # options with which it runs nothing
    code: str = ""  # options whose value is shell text
    chdir: str = ""
    joins: bool = False  # it hands its words to a shell as one text
    role: str = PLAIN


class Carried(NamedTuple):
    start: int  # of the command's first word
    is_code: bool = False
    directory: str = ""


_ROOT = Carrier("-u -g -h -p -r -t -U -C -T --user --group --prompt", inert="-l", role=PRIVILEGED)
_SWITCH_USER = Carrier("-s -g -G -u", 1, code="-c --command", role=PRIVILEGED)
_CONDA = Carrier("-n -p --name --prefix", verbs="run", chdir="--cwd")
_RUN = Carrier(verbs="run")

CARRIERS: Mapping[str, Carrier] = MappingProxyType(
    {
        "command": Carrier(inert="-v -V", role=BUILTIN),
        "builtin": Carrier(role=BUILTIN),
        "exec": Carrier("-a", role=BUILTIN),
        "env": Carrier("-u -P -a --unset", code="-S --split-string", chdir="-C --chdir"),
        "xargs": Carrier(
            "-a -d -E -I -J -L -n -P -R -S -s --arg-file --delimiter --max-args --max-procs"
            " --max-chars --process-slot-var"
        ),
        "parallel": Carrier("-j -n -N -a -I --jobs"),
        "time": Carrier("-f -o --format --output"),
        "nice": Carrier("-n --adjustment"),
        "ionice": Carrier("-c -n --class --classdata", inert="-p"),
        "stdbuf": Carrier("-i -o -e"),
        "flock": Carrier("-w -E --timeout --wait", 1, code="-c --command"),
        "script": Carrier(operands=1, code="-c --command"),
        "watch": Carrier("-n --interval", joins=True),
        "strace": Carrier("-o -e -s -p -u -E"),
        "caffeinate": Carrier("-t -w"),
        "xvfb-run": Carrier("-n -s -f -e --server-args"),
        "dotenv": Carrier("-e -f -v"),
        "direnv": Carrier(operands=1, verbs="exec"),
        "rustup": Carrier(operands=1, verbs="run"),
        "fnm": Carrier("--using", verbs="exec"),
        "volta": Carrier("--node --npm --yarn --pnpm --env", verbs="run"),
        "nvm": Carrier(operands=1, verbs="exec", role=BUILTIN),
        "ssh": Carrier(
            "-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W", 1, joins=True, role=ELSEWHERE
        ),
        **dict.fromkeys(("timeout", "gtimeout"), Carrier("-k -s --kill-after --signal", 1)),
        **dict.fromkeys(("chrt", "taskset"), Carrier(operands=1, inert="-p")),
        **dict.fromkeys(
            ("nohup", "setsid", "unbuffer", "busybox", "arch", "chronic", "cross-env"), Carrier()
        ),
        **dict.fromkeys(("pyenv", "asdf", "nodenv", "bundle"), Carrier(verbs="exec")),
        **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
        **dict.fromkeys(("poetry", "pdm", "pipenv", "hatch", "rye", "pixi"), _RUN),
        **dict.fromkeys(("sudo", "doas", "pkexec"), _ROOT),
        **dict.fromkeys(("su", "runuser"), _SWITCH_USER),
    }
)

# Their options are too many to list, so the command is found by its name.
LOOSE_CARRIERS: Mapping[str, Carrier] = MappingProxyType(
    {
        **dict.fromkeys(
            ("docker", "podman", "nerdctl", "docker-compose", "kubectl"),
            Carrier(verbs="run exec", role=ELSEWHERE),
        ),
        **dict.fromkeys(("mise", "rtx", "op", "doppler"), Carrier(verbs="exec x run")),
    }
)


def carried(carrier: Carrier, argv: Sequence[str]) -> Carried | None:
    """Where the carried command starts in `argv`, if there is one."""
    chdir, code = carrier.chdir.split(), carrier.code.split()
    valued = carrier.valued.split() + chdir
    verbs, operands, directory = carrier.verbs.split(), carrier.operands, ""
    index = 1
    while index < len(argv):
        word = argv[index]
        index += 1
        if word.startswith("-"):
            option, value = _last_option(word, valued + code)
            if option in carrier.inert.split():
                return None
            if option in code:
                return (
                    Carried(index - bool(value), True) if index - bool(value) < len(argv) else None
                )
            if option in valued and not value and index < len(argv):
                value, index = argv[index], index + 1
            if option in chdir:
                directory = value
        elif verbs:
            if word not in verbs:
                return None
            verbs = []
        elif operands and not (carrier.role == PRIVILEGED and argv[index - 2] == "--"):
            operands -= 1
        elif not word.partition("=")[0].isidentifier() or "=" not in word:
            return Carried(index - 1, carrier.joins, directory)
    return None


def _last_option(word: str, valued: Sequence[str]) -> tuple[str, str]:
    """The option in `word` that decides what follows, and the value attached to it."""
    if word.startswith("--"):
        name, _, value = word.partition("=")
        return name, value
    for index, letter in enumerate(word[1:], 2):
        if "-" + letter in valued:
            return "-" + letter, word[index:]
    return "-" + word[-1], ""
