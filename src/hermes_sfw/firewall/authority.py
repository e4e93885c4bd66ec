"""The certificates with which the relay ends TLS. `openssl` makes them, anew for each run.

The keys stay in this process's memory, and travel only through pipes.
"""

from __future__ import annotations

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..profile import Profile
from ..result import Unusable
from ..runtime import process

if TYPE_CHECKING:
    import ssl

INSTALL = (
    "Install the `openssl` package of your system (`apt install openssl`, `apk add openssl` or"
    " `brew install openssl`), so that it is on Hermes's PATH."
)
_DAYS = "30"  # a task may run for long
_NEW_KEY = (
    *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
    *("-pkeyopt", "ec_param_enc:named_curve", "-nodes", "-keyout", "/dev/stdout", "-sha256"),
)
_SETTINGS = """
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:true, pathlen:0
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
"""
_FOR_A_HOST = """
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
subjectAltName = {kind}:{host}
"""
_BLOCK = re.compile(r"(?s)-----BEGIN .*?-----END [A-Z ]+-----\n")


def find_openssl(profile: Profile) -> str:
    """The program's path. Raises Unusable."""
    if found := shutil.which("openssl", path=os.pathsep.join(profile.folders())):
        return found
    cause = "the relay needs the `openssl` program, which was not found."
    raise Unusable(f"{cause} {INSTALL} Nothing is downloaded without it.")


class Authority:
    """`certificate` is the file for a command to trust. Making one raises Unusable."""

    def __init__(self, openssl: str, folder: str) -> None:
        self._openssl, self._folder = openssl, folder
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        self._settings = self._write("openssl.cnf", _SETTINGS)
        self._key, certificate = self._new_key(
            "hermes-sfw, for one run", "-x509", "-days", _DAYS, "-extensions", "authority"
        )
        self.certificate = self._write("relay.crt", certificate)
        self._host_key = self._request = ""  # one for all hosts, made when the first needs it

    def context(self, host: str) -> ssl.SSLContext:
        """What a server for this host needs. Raises Unusable."""
        import ssl

        with self._lock:
            if not self._host_key:
                self._host_key, request = self._new_key("hermes-sfw relay")
                self._request = self._write("relay.csr", request)
            if host not in self._contexts:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                chain = self._write("host.crt", self._signed_for(host))
                with _as_a_file(self._host_key) as key:
                    context.load_cert_chain(chain, key)
                self._contexts[host] = context
            return self._contexts[host]

    def _new_key(self, name: str, *options: str) -> tuple[str, str]:
        """A key, and its certificate or its request for one."""
        made = self._run(
            "req", "-new", *_NEW_KEY, "-config", self._settings, "-subj", f"/CN={name}", *options
        )
        blocks = sorted(_BLOCK.findall(made), key=lambda block: "PRIVATE KEY" not in block)
        if len(blocks) != 2:
            raise Unusable(f"{self._openssl} made no certificate for the relay. {INSTALL}")
        return blocks[0], blocks[1]

    def _signed_for(self, host: str) -> str:
        """LibreSSL's `req` cannot sign, so `x509` does."""
        kind = "IP" if re.fullmatch(r"[\d.]+|.*:.*", host) else "DNS"
        extensions = self._write("host.cnf", _FOR_A_HOST.format(kind=kind, host=host))
        return self._run(
            *("x509", "-req", "-in", self._request, "-extfile", extensions, "-sha256"),
            *("-CA", self.certificate, "-CAkey", "/dev/stdin", "-days", _DAYS),
            *("-set_serial", str(int.from_bytes(os.urandom(8)))),
            given=self._key,
        )

    def _run(self, *arguments: str, given: str = "") -> str:
        env = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
        env["SSL_CERT_FILE"] = os.devnull  # or it would first read all of the machine's roots
        answer = process.piped([self._openssl, *arguments], env, given)
        if answer.exit_code:
            said = " ".join(answer.stderr.split())[:300]
            raise Unusable(f"{self._openssl} made no certificate for the relay: {said}. {INSTALL}")
        return answer.stdout

    def _write(self, name: str, text: str) -> str:
        with open(path := f"{self._folder}/{name}", "w") as file:
            file.write(text)
        return path


@contextmanager
def _as_a_file(text: str) -> Iterator[str]:
    """A path from which a short text can be read once."""
    read_end, write_end = os.pipe()
    try:
        with open(write_end, "w") as pipe:
            pipe.write(text)
        yield f"/dev/fd/{read_end}"
    finally:
        os.close(read_end)
