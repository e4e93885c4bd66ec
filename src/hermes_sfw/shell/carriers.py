"""Programs whose job is to run the command in their arguments."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from .call import BUILTIN, ELSEWHERE, PLAIN, PRIVILEGED

_ASSIGNMENT = re.compile(r"[\w.-]++=")
SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"})
CONTAINER_TOOLS = ("docker", "docker-compose", "podman", "podman-compose", "nerdctl", "buildah")


class Carrier(NamedTuple):
    """How a carrier's arguments are laid out; each list is one string, split at blanks."""

    valued: str = ""  # options that take a value
    operands: int = 0  # words between the options and the command
    verbs: str = ""  # it carries only behind one of these; a slash joins two in a row
    skips: str = ""  # words that only some programs of this name take before the command
    inert: str = ""  # options with which it runs nothing
    code: str = ""  # options whose value is shell text
    chdir: str = ""  # options whose value is the directory to run in
    joins: bool = False  # it hands its words to a shell as one text
    role: str = PLAIN  # see `Call.role`
    logs_in: bool = False  # with no command, it starts a shell


class Carried(NamedTuple):
    """The command that a carrier runs."""

    start: int  # of the command's first word
    is_code: bool = False  # it is shell text, and not a program with arguments
    directory: str = ""  # where it runs, if the carrier changes that


_ROOT = Carrier(
    "-u -g -h -p -r -t -U -C -T -R --user --group --prompt --host",
    inert="-l",
    chdir="-D --chdir",
    role=PRIVILEGED,
    logs_in=True,
)
_SWITCH_USER = Carrier("-s -g -G -u --shell", 1, code="-c --command", role=PRIVILEGED, logs_in=True)
_CONDA = Carrier("-n -p --name --prefix", verbs="run", chdir="--cwd")
_RUN = Carrier(
    "-e -p -P --environment --project --manifest-path", verbs="run", chdir="-C --directory"
)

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
        "parallel": Carrier("-j -n -N -a -I -P --jobs --halt --joblog", joins=True, logs_in=True),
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
        "dotenv": Carrier("-c -e -f -v --file", skips="run always never auto"),
        "direnv": Carrier(operands=1, verbs="exec"),
        "git": Carrier("-C -c", verbs="submodule/foreach", joins=True),
        "lerna": Carrier("--scope --ignore --concurrency", verbs="exec", joins=True),
        "rustup": Carrier(operands=1, verbs="run"),
        "fnm": Carrier("--using", verbs="exec"),
        "volta": Carrier("--node --npm --yarn --pnpm --env", verbs="run"),
        "ssh": Carrier(
            "-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W",
            1,
            joins=True,
            role=ELSEWHERE,
            logs_in=True,
        ),
        **dict.fromkeys(("timeout", "gtimeout"), Carrier("-k -s --kill-after --signal", 1)),
        **dict.fromkeys(("chrt", "taskset"), Carrier(operands=1, inert="-p")),
        **dict.fromkeys(
            ("nohup", "setsid", "unbuffer", "busybox", "arch", "chronic", "cross-env"), Carrier()
        ),
        **dict.fromkeys(("pyenv", "asdf", "nodenv", "bundle"), Carrier(verbs="exec")),
        **dict.fromkeys(("conda", "mamba", "micromamba"), _CONDA),
        **dict.fromkeys(("hatch", "rye", "pixi"), _RUN),
        **dict.fromkeys(("sudo", "doas", "pkexec"), _ROOT),
        **dict.fromkeys(("su", "runuser"), _SWITCH_USER),
        **dict.fromkeys(("gosu", "su-exec", "chroot"), Carrier(operands=1, role=PRIVILEGED)),
    }
)

# Their options are too many to list, so the command is found by its name. With `joins`, an
# argument with blanks in it is shell text.
LOOSE_CARRIERS: Mapping[str, Carrier] = MappingProxyType(
    {
        **dict.fromkeys((*CONTAINER_TOOLS, "kubectl"), Carrier(verbs="run exec", role=ELSEWHERE)),
        **dict.fromkeys(
            ("sshpass", "vagrant", "limactl", "multipass", "lxc", "distrobox", "devcontainer"),
            Carrier(joins=True, role=ELSEWHERE),
        ),
        **dict.fromkeys(
            "mise rtx op doppler infisical aws-vault dotenvx devbox flox".split(),
            Carrier(verbs="exec x run activate", joins=True),
        ),
        **dict.fromkeys(
            "retry rtk fakeroot unshare proxychains proxychains4 env-cmd firejail bwrap prlimit"
            " numactl eatmydata faketime systemd-run sandbox-exec tini dumb-init entr".split(),
            Carrier(),
        ),
        **dict.fromkeys(("screen", "hyperfine", "concurrently", "conc"), Carrier(joins=True)),
        **dict.fromkeys(("fd", "fdfind"), Carrier(verbs="-x -X --exec --exec-batch")),
        "nix": Carrier(verbs="-c --command"),
        "nix-shell": Carrier(verbs="--run --command", joins=True),
        "nvm": Carrier(verbs="exec", role=BUILTIN),
        "tmux": Carrier(
            verbs="new new-session neww new-window splitw split-window send send-keys", joins=True
        ),
    }
)


def carried(carrier: Carrier, argv: Sequence[str]) -> Carried | None:
    """Where the carried command starts in `argv`, if there is one."""
    verbs, operands, directory = carrier.verbs.split(), carrier.operands, ""
    index = 1
    while index < len(argv):
        word = argv[index]
        if word.startswith("-"):
            option, value, index = _read_option(carrier, argv, index)
            if option in carrier.inert.split():
                return None
            if option in carrier.code.split():
                return Carried(index, is_code=True) if index < len(argv) else None
            if option in carrier.chdir.split():
                directory = value
        elif verbs:
            remaining = _verbs_after(word, verbs)
            if remaining is None:
                return None
            verbs = remaining
        elif operands and not (carrier.role == PRIVILEGED and argv[index - 1] == "--"):
            operands -= 1
        elif word not in carrier.skips.split() and not _ASSIGNMENT.match(word):
            return Carried(index, carrier.joins, directory)
        index += 1
    return None


def _read_option(carrier: Carrier, argv: Sequence[str], index: int) -> tuple[str, str, int]:
    """The option at `index`, its value, and the index of the last word that it takes."""
    valued = f"{carrier.valued} {carrier.chdir} {carrier.code}".split()
    option, value = _last_option(argv[index], valued)
    if option in valued and not value:
        index += 1
        value = argv[index] if index < len(argv) else ""
    return option, value, index


def _verbs_after(word: str, verbs: Sequence[str]) -> list[str] | None:
    """The verbs of which one must still follow `word`; None if `word` is not among `verbs`."""
    following = [verb.partition("/")[2] for verb in verbs if verb.split("/")[0] == word]
    if not following:
        return None
    return [verb for verb in following if verb]


def shell_options(argv: Sequence[str]) -> tuple[str, int]:
    """A shell's one-letter flags, and the index of its first operand. With `n`, nothing runs."""
    index, flags = 1, []
    while index < len(argv) and argv[index].startswith(("-", "+")):
        option = argv[index]
        index += 1
        if option in ("-", "--"):
            break
        if option in ("--rcfile", "--init-file"):
            index += 1
        elif option in ("--version", "--help"):
            flags.append("n")
        elif not option.startswith("--"):
            index += option.lower().count("o")  # each -o or -O takes a value
            if option.startswith("-"):
                flags.append(option[1:])
    return "".join(flags), index


def _last_option(word: str, valued: Sequence[str]) -> tuple[str, str]:
    """The option in `word` that decides what follows, and the value attached to it."""
    if word.startswith("--"):
        name, _, value = word.partition("=")
        return name, value
    for index, letter in enumerate(word[1:], 2):
        if "-" + letter in valued:
            return "-" + letter, word[index:]
    return "-" + word[-1], ""
