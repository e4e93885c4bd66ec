"""The wording of sfw's output."""

import json
from urllib.parse import quote

BANNER = "Protected by Socket Firewall"
CRASH = "Socket Firewall encountered an unexpected error: TypeError: fetch failed"
UNPARSED_URL = "registry.example/-/npm/v1/security/advisories/bulk"

_PREPARE = "[sfw] Failed to prepare firewall binary:"
LAUNCH_FAILURES = {
    "no_binary": f"{_PREPARE} Unable to fetch latest release and no valid cached release found.\n",
    "cache_denied": f"{_PREPARE} EACCES: permission denied, mkdir '.sfw-cache'\n",
    "spawn_failure": "",
}
API_ERRORS = {
    "api_error": "Error occurred: error while fetching package alerts",
    "api_error_old": "Error in Socket Firewall: error while fetching package alerts",
}
COMPLAINTS = {
    "parse_failure": f"failed to parse URL: {UNPARSED_URL}",
    "socket_error": "Error occurred: client socket error for hostname 'registry.example'",
}

_FIELDS = "{ecosystem} package: name: {name}; version: {version}"
BLOCK_FORMS = {
    "current": f" - blocked {_FIELDS}; reason: malware (critical) - {{url}}",
    "no_url": f" - blocked {_FIELDS}; reason: malware (critical)",
    "no_reason": f" - blocked {_FIELDS}",
    "capitalised": f" - Blocked {_FIELDS}",
    "enterprise": "  BLOCKED: {name}@{version}\n    Registry: {ecosystem}",
    "emoji": "🔴 blocked {name}",
    "colon": "blocked: {name}",
}


def purl(package):
    return f"pkg:{package.ecosystem}/{quote(package.name)}@{package.version}"


def api_error(fault, package):
    errors = ["Malformed Socket API response (Invalid input)"]
    detail = json.dumps({"errors": errors, "purlStrings": [purl(package)]}, separators=(",", ":"))
    return f"{API_ERRORS[fault]}\n{detail}"


def summary(settings, blocked, suspected, fetched, verbose):
    """The lines that follow the command's own output."""
    lines = []
    if verbose and fetched:
        lines.append(f" - {len(fetched)} packages fetched successfully")
    for package in blocked * settings.repeat:
        lines.append(BLOCK_FORMS[settings.form].format(**vars(package), url=_url(package)))
    if suspected:
        lines += ["", "Potential malware detected with AI scan. Not blocked by sfw-free:"]
        lines += [f" - {each.name}@{each.version} - {_url(each)}" for each in suspected]
    if blocked:
        lines += ["", "For more information, check https://socket.dev."]
    if lines:
        return ["", "=== Socket Firewall ===", "", *lines]
    return ["Warning: Socket Firewall did not detect any package fetch attempts"] if verbose else []


def _url(package):
    return f"https://socket.dev/{package.ecosystem}/package/{package.name}/alerts/{package.version}"
