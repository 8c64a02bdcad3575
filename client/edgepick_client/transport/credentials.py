"""A client's token and TLS files, read and checked in the same way for any transport."""

import re
import ssl
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from edgepick_client.errors import CredentialError


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """Any of the three PEM files turns TLS on."""

    token: str | None = field(default=None, repr=False)
    token_file: str | Path | None = None  # holds the token alone
    tls: bool = False  # with no ca_file, the public authorities are trusted
    ca_file: str | Path | None = None  # the authority that signed the server's certificate
    cert_file: str | Path | None = None  # this client's certificate and key, for mutual TLS
    key_file: str | Path | None = None
    allow_cleartext_token: bool = False  # beyond loopback, where something else encrypts the traffic


class TlsFiles(NamedTuple):
    """The contents of the PEM files."""

    ca: bytes | None
    key: bytes | None
    cert: bytes | None


def read_credentials(credentials: Credentials, target: str) -> tuple[TlsFiles | None, str | None]:
    """The TLS files, or None with TLS off, and the token. Raises CredentialError if they are unusable."""
    tls, token = _read_tls(credentials), _read_token(credentials)
    if token and not (tls or credentials.allow_cleartext_token or _is_loopback(target)):
        raise CredentialError(f"a token would go to {target} in the clear: turn TLS on")
    return tls, token


def _read_token(credentials: Credentials) -> str | None:
    token = credentials.token
    if credentials.token_file is not None:
        if token is not None:
            raise CredentialError("give a token or a token file, not both")
        token = _read("token", credentials.token_file).decode("latin-1").strip()
    # A transport may quote an illegal header in its own error.
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise CredentialError("a token must be one word of printable ASCII")
    return token


def _read_tls(credentials: Credentials) -> TlsFiles | None:
    ca, cert, key = credentials.ca_file, credentials.cert_file, credentials.key_file
    if not (credentials.tls or ca or cert or key):
        return None
    if bool(cert) != bool(key):
        raise CredentialError("a client certificate and its key go together")
    pems = [_read(name, path) if path else None for name, path in [("CA", ca), ("key", key), ("cert", cert)]]
    try:  # a transport may report unusable files as a server that is down
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if ca:
            context.load_verify_locations(ca)
        if cert:
            context.load_cert_chain(cert, key, password="")
    except ssl.SSLError as error:
        raise CredentialError(f"the TLS files are not PEM, or the key does not fit ({error})") from None
    return TlsFiles(*pems)


def _read(name: str, path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:  # the path is left out, in case it is a secret given in the wrong place
        raise CredentialError(f"cannot read the {name} file: {error.strerror}") from None


def _is_loopback(target: str) -> bool:
    if target.startswith(("unix:", "unix-abstract:")):
        return True
    host = target.rpartition(":")[0].strip("[]")
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
