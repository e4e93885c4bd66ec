"""A throwaway certificate authority, kept in a directory so that each certificate is made once."""

import contextlib
import datetime
import os
import ssl
import threading


class Authority:
    def __init__(self, directory):
        self.directory = directory
        self.certificate = directory / "ca.crt"
        self._lock = threading.Lock()

    def create(self):
        self.directory.mkdir(parents=True)
        certificate, key = _issue(None, None)
        self.certificate.write_bytes(certificate)
        (self.directory / "ca.key").write_bytes(key)

    def context(self, host):
        bundle = self.directory / f"{host}.pem"
        with self._lock:
            if not bundle.exists():
                draft = self.directory / f"draft-{os.getpid()}"
                draft.write_bytes(b"".join(_issue(host, (self.directory / "ca.key").read_bytes())))
                with contextlib.suppress(FileExistsError):  # another process may be reading its own
                    os.link(draft, bundle)
                draft.unlink()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(bundle)
        return context


def _issue(host, authority_key):
    """A certificate and its key, as PEM: for the host, or without one for the authority."""
    # Imported late: most runs find their certificates ready, and this is the slowest import.
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    def name(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    key = ec.generate_private_key(ec.SECP256R1())
    signer = serialization.load_pem_private_key(authority_key, None) if host else key
    issuer = name("stand-in firewall CA")
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=name("stand-in host") if host else issuer,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - datetime.timedelta(days=1),
        not_valid_after=now + datetime.timedelta(days=30),
    )
    extensions = [
        (x509.BasicConstraints(ca=not host, path_length=None), True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ]
    if host:
        extensions += [
            (x509.SubjectAlternativeName([x509.DNSName(host)]), False),
            (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), False),
        ]
    else:
        signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)
        extensions.append((signs_certificates, True))
    for extension, critical in extensions:
        builder = builder.add_extension(extension, critical)
    pem = serialization.Encoding.PEM
    return (
        builder.sign(signer, hashes.SHA256()).public_bytes(pem),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )
