"""The stand-in `sfw` command: run a program behind the proxy, then report."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from . import report
from .authority import Authority
from .detours import Detour
from .registry import Registry
from .saved import SavedRegistry
from .server import Response, Server
from .settings import Settings

UNCHECKED_HOSTS = (".example", ".test")
TUNNELLED_HOST = "tunnelled.example"  # it shows a certificate of its own, and not the stand-in's


def proxy_variables(url, certificate):
    """What sfw sets for its command."""
    proxies = "HTTP_PROXY HTTPS_PROXY CARGO_HTTP_PROXY YARN_HTTP_PROXY YARN_HTTPS_PROXY"
    trust = (
        "NODE_EXTRA_CA_CERTS SSL_CERT_FILE PIP_CERT GIT_SSL_CAINFO "
        "CARGO_HTTP_CAINFO CARGO_HTTP_PROXY_CAINFO YARN_HTTPS_CA_FILE_PATH"
    )
    return {
        **dict.fromkeys(proxies.split(), url),
        **dict.fromkeys(trust.split(), str(certificate)),
        "SSL_CERT_DIR": str(certificate.parent),
    }


class Firewall:
    def __init__(self, settings, verbose):
        self.settings, self.verbose = settings, verbose
        self.state = Path(settings.state)
        self.registry = Registry(settings.packages, self.state / "markers", settings.index_caching)
        if settings.saved:
            self.registry = SavedRegistry(settings)
        if settings.passes_to:
            from .passing import PassingRegistry  # its HTTP client is slow to import

            self.registry = PassingRegistry(settings.passes_to)
        self.blocked, self.fetched, self.hosts = {}, {}, {}
        self.crashed = False
        self.detour = Detour(settings.detour)

    def run(self, command):
        fault = self.settings.fault
        if self.verbose:
            self.say(report.BANNER)
        code = self._supervise(command)
        if fault == "hang":
            self._crash()
        if fault in report.COMPLAINTS:
            self.say(report.COMPLAINTS[fault])
        if not self.crashed:
            self._report()
        return code if self.settings.exit_code is None else self.settings.exit_code

    def answer(self, request):
        response = self.detour(request) or self._decide(request)
        seen = {"method": request.method, "host": request.host, "path": request.path}
        package = self.registry.download(request)
        is_judged = self.settings.fault not in report.API_ERRORS and not request.host.endswith(
            UNCHECKED_HOSTS
        )
        seen["was_checked"] = bool(is_judged and package and package.path in self.fetched)
        seen["has_login"] = "authorization" in request.headers
        seen["is_of_a_manager"] = "user-agent" in request.headers
        log(self.state / "requests.jsonl", {**seen, "status": response and response.status})
        return response

    def say(self, *lines):
        if _enabled("SFW_SILENT"):
            return
        layout = "\x1b[31m{}\x1b[0m\r\n" if self.settings.colour else "{}\n"
        text = "".join(layout.format(part) for line in lines for part in line.split("\n"))
        for descriptor in {"stdout": [1], "stderr": [2], "both": [1, 2]}[self.settings.stream]:
            os.write(descriptor, text.encode())

    def _supervise(self, command):
        authority = Authority(self.state / "authority")
        outside = Authority(self.state / "outside")

        def tls(host):
            return (outside if host == TUNNELLED_HOST else authority).context(host)

        server = Server(self.answer, tls)
        with tempfile.TemporaryDirectory(prefix="sfw-") as directory:
            trusted = authority
            if self.settings.fault == "untrusted_ca":
                trusted = Authority(Path(directory, "stranger"))
                trusted.create()
            certificate = Path(directory, "socketFirewallCa.crt")
            shutil.copy(trusted.certificate, certificate)
            environment = os.environ | proxy_variables(server.url, certificate)
            try:
                code = subprocess.call(command, env=environment)
            except OSError:
                sys.exit(1)
        return code if code >= 0 else 128 - code

    def _decide(self, request):
        if not request.origin.startswith("https:"):
            return Response(405, b"Method Not Allowed")
        package, fault = self.registry.download(request), self.settings.fault
        custom = os.environ.get("SFW_CUSTOM_REGISTRIES", "").split(",")
        passes = request.host.endswith(UNCHECKED_HOSTS) or f"bypass:{request.host}" in custom
        is_ignored = fault == "managers_only" and "user-agent" not in request.headers
        if passes or is_ignored or not package:
            return self.registry.answer(request)
        if fault in ("crash", "hang"):
            return self._crash()
        if fault == "bare_403":
            return Response(403)
        if fault in report.API_ERRORS:
            if self.verbose:
                self.say(report.api_error(fault, package))
        elif package.verdict == "malicious":
            self.blocked[package.path], self.hosts[package.path] = package, request.host
            return Response(403, b"Forbidden")
        self.fetched[package.path] = package
        return self.registry.answer(request)

    def _crash(self):
        if not self.crashed:
            self.crashed = True
            self.say(f"downloading...{report.CRASH}")
        if self.settings.fault == "hang":
            threading.Event().wait()

    def _report(self):
        blocked, fetched = list(self.blocked.values()), list(self.fetched.values())
        fetched = fetched[self.settings.fault == "miscount" :]
        checked = [] if self.settings.fault in report.API_ERRORS else fetched
        suspected = [each for each in checked if each.verdict == "suspected"]
        self.say(*report.summary(self.settings, blocked, suspected, fetched, self.verbose))
        path = os.environ.get("SFW_JSON_REPORT_PATH")
        if not (path and self.settings.json_report):
            return
        sections = {
            "blocked": [
                {"purlString": report.purl(each), "registryFqdn": self.hosts[each.path]}
                for each in blocked
            ],
            "parseFail": [report.UNPARSED_URL] if self.settings.fault == "parse_failure" else [],
        }
        Path(path).write_text(json.dumps({key: rows for key, rows in sections.items() if rows}))
        print(f"sfw report written to: {path}")


def log(path, record):
    with open(path, "ab", buffering=0) as file:
        file.write(json.dumps(record).encode() + b"\n")


def _enabled(variable):
    return os.environ.get(variable, "").lower() in ("1", "true")


def main(executable):
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings = Settings.load(Path(executable).resolve().with_name("sfw.json"))
    argv = sys.argv[1:]
    call = {"argv": argv, "cwd": os.getcwd(), "env": dict(os.environ), "pid": os.getpid()}
    log(Path(settings.state, "calls.jsonl"), call)
    if settings.fault in report.LAUNCH_FAILURES:
        sys.stderr.write(report.LAUNCH_FAILURES[settings.fault])
        return 1
    if argv[:1] == ["--version"]:
        print(f"Socket Firewall Free, version {settings.version}")
        return 0
    verbose = argv[:1] == ["--verbose"]
    command = argv[1:] if verbose else argv
    if not command:
        return "usage: sfw [--verbose] COMMAND... (a stand-in for Socket Firewall)"
    return Firewall(settings, verbose or _enabled("SFW_VERBOSE")).run(command)
