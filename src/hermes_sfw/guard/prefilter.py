"""A quick proof that text is idle: all of it fits a small grammar of commands that start nothing.

It is not a search for managers' names, which quoting could defeat. Whatever the grammar does not
know goes to the parser. Every repetition is atomic, so matching takes linear time.
"""

from __future__ import annotations

import re
from functools import cache
from itertools import count

from ..ecosystems.uncovered import ARCHIVE
from ..shell.walk import STARTERS
from .names import CAN_START, unquoted
from .scan import WANTED

_MAX_LENGTH = 20_000
_KEYWORDS = "case function select coproc for if then elif else while until do"
_PLAIN = r"""[^\s;&|()<>'"\\$`]"""
_END = r"(?=[ \t\n;&|)]|\Z)"
_GAP = r"(?:[ \t]|\\\n)"
_VARIABLE = r"""\$(?:\{[\w#%/:*.,@=+-]*\}|(?![({['"\\]))"""
# These start a download only with certain arguments.
_HARMLESS = (
    r"git(?: -C [\w./-]+| -c [\w.=]+)* (?!clone|submodule)[a-z][a-z-]*"
    r"|command -v|curl|wget|go (?:build|test|vet|fmt|list|doc|version|env)"
    r"|find(?>(?: 2>/dev/null| -exec (?:grep|rm|wc|cat|ls)(?= )| (?!-exec|-ok)[\w./~*{}+@-]+| !"
    r"""| '(?!-)[^']*'| "(?:\$\w+/|(?!-))[^"$`\\]*"| \\[();])*)(?= *(?:[\n;|)]|&&|\Z))"""
    r"|python3? (?:-c|-m json\.tool)|python3?(?: -)?(?= <<(?!<))"
    r"|node (?:-[ep]|--version|(?!-|\S*(?:np[mx]|yarn))[\w./-]+)"
)
_CARRIER = r"(?:xargs(?: -0| -r| -I ?\{\}| -n ?\d+)*|timeout \d+|nohup) (?!-)"
_DEFINES = re.compile(r"\$[({]|\$\w+[\"$]+[\w$]|[\w.]\"?\$")
_TELLING = re.compile(f"{CAN_START}|{ARCHIVE}")


def _commands(nesting: int, groups: count[int]) -> str:
    def word() -> str:
        nested = rf"|\$\((?!\(){_commands(nesting - 1, groups)}\)" if nesting else ""
        quoted = rf'"(?>(?:[^"\\$`]+|\\.|{_VARIABLE}|\$(?="){nested})*)"'
        nested = rf"|\$\((?!\(){_commands(nesting - 1, groups)}\)" if nesting else ""
        return rf"(?>(?:{_PLAIN}+|'[^']*'|{quoted}|\\.|{_VARIABLE}{nested})+)"

    name = f"d{next(groups)}"
    heredoc = (
        rf"""<< ?['"](?P<{name}>\w+)['"](?: >>? ?[\w./-]+)?\n"""
        rf"(?>(?:(?!(?P={name})(?:[\n)]|\Z))[^\n]*\n)*)(?P={name})(?=\n|\Z)"
        r"""|<< ?EOF(?: >>? ?[\w./-]+)?\n(?>(?:(?!EOF)(?:[^\n`\\$]|\$[\w ])*\n)*)EOF(?=\n|\Z)"""
    )
    names = {*STARTERS, *WANTED, *_KEYWORDS.split()}
    program = rf"(?!(?:{'|'.join(map(re.escape, sorted(names)))})\b|pip|py|yarn)[a-z][\w-]*|\[|:"
    start = rf"(?:{_HARMLESS}|(?:{_CARRIER})?(?:{program})|for \w+ in){_END}"
    arguments = rf"(?:(?!#|\\\n){word()}|(?>{_GAP}+)(?!#)|[<>]&|&>|>\|?|<<<|<(?!<))*"
    assignment = rf"(?=[A-Za-z_]\w*=){word()}{_END}"
    between = r"[ \t\n;&|]+|\\\n|#[^\n]*|(?:if|then|elif|else|while|until|do|!)(?=[ \n])"
    between += r"|\((?![ \t]*[()])|\)(?: 2>&1| 2>/dev/null)?" if nesting else ""
    ends = r"(?:[ \t]*(?=[\n;&|)]|\Z)|[ \t]+(?=#))"
    return rf"(?>(?:{between}|(?>{start})(?>{arguments})(?:{heredoc})?{ends}|{assignment})*)"


@cache
def _grammar() -> re.Pattern[str]:
    return re.compile(_commands(1, count()), re.S)


def is_idle(text: str) -> bool:
    if len(text) > _MAX_LENGTH or "\0" in text or not _grammar().fullmatch(text):
        return False
    if not ("python" in text or "curl" in text or "wget" in text):
        return True
    # Their arguments decide, and an expansion could spell those.
    first = min(at for name in ("python", "curl", "wget") if (at := text.find(name)) >= 0)
    if "$" in text[first:] and _DEFINES.search(text):
        return False
    return not _TELLING.search(unquoted(text))
