"""What the stand-in reads from the JSON file next to its executable."""

import json
from dataclasses import dataclass

from .catalogue import Package
from .registry import INDEX_CACHING

FAULTS = (
    "api_error",  # lets everything through, and says so only when verbose
    "api_error_old",  # the same in the older wording
    "crash",  # reports an unexpected error in mid-line and cuts downloads off
    "hang",  # the same, but leaves the downloads waiting and never exits
    "no_binary",  # the npm launcher could not download the binary
    "cache_denied",  # the npm launcher cannot write to its cache
    "spawn_failure",  # exit code 1 and no word
    "bare_403",  # refuses downloads without a verdict
    "parse_failure",  # harmless complaint about a URL
    "socket_error",  # harmless complaint about a client's socket
    "managers_only",  # judges and counts only the requests of clients that name themselves
    "miscount",  # reports one download fewer than it let through
    "untrusted_ca",  # the command is given no CA that fits, so TLS fails
)


@dataclass(frozen=True)
class Settings:
    state: str  # the directory for the CA, the markers and the logs
    packages: list[Package]
    fault: str | None = None
    form: str = "current"  # a key of report.BLOCK_FORMS
    stream: str = "stderr"  # "stdout" as in older releases, or "both"
    colour: bool = False  # ANSI codes and carriage returns
    repeat: int = 1  # how often each blocked package is listed
    json_report: bool = True  # False ignores SFW_JSON_REPORT_PATH
    exit_code: int | None = None  # replaces the command's
    version: str = "1.16.0"
    detour: str | None = None  # a key of detours.DETOURS
    index_caching: str = INDEX_CACHING  # the Cache-Control header of index pages
    saved: str | None = None  # a folder of real packages, served in place of `packages`
    saved_malware: tuple[str, ...] = ()  # the names in that folder to refuse
    passes_to: str | None = None  # the address of a server to ask in place of `packages`

    @classmethod
    def load(cls, path):
        fields = json.loads(path.read_text())
        return cls(**fields | {"packages": [Package(**each) for each in fields["packages"]]})

    def save(self, path):
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(self, default=vars))
        draft.replace(path)
