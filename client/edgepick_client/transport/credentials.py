"""A client's token and TLS files, read and checked in the same way for any transport."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from edgepick.serving.credential_files import File, fingerprint, read_authorities, read_identity
from edgepick.serving.errors import BadSetting
from edgepick_client.errors import CredentialError

T = TypeVar("T")
_log = logging.getLogger("edgepick")


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """Any of the three PEM files turns TLS on. Files that change are read again."""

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


class _Renewed(Generic[T]):
    """What was read from files, and is read again once they change. Threads may share it."""

    def __init__(self, read: Callable[[], T], *paths: str | Path | None) -> None:
        self._read, self._paths = read, [path for path in paths if path]
        self._lock = Lock()
        self._seen = self._fingerprints()
        self._refused: list[object] = []
        self._value = read()

    def get(self) -> T:
        """New files that are unusable, as half-written ones are, leave the old value."""
        with self._lock:
            now = self._fingerprints()
            if now != self._seen and None not in now:
                try:
                    value = self._read()
                except (BadSetting, CredentialError) as error:
                    if now != self._refused:
                        _log.warning("keeping the old credentials: %s", error)
                    self._refused = now
                else:
                    if self._fingerprints() == now:
                        self._value, self._seen = value, now
            return self._value

    def _fingerprints(self) -> list[object]:
        return [fingerprint(path) for path in self._paths]


class CredentialFiles:
    """`tls` gives None with TLS off, and `token` gives None if there is none."""

    def __init__(self, credentials: Credentials, target: str) -> None:
        """Raises CredentialError if they are unusable."""
        pems = credentials.ca_file, credentials.cert_file, credentials.key_file
        try:
            self.tls = _Renewed(lambda: _read_tls(credentials), *pems).get
            self.token = _Renewed(lambda: _read_token(credentials), credentials.token_file).get
        except BadSetting as error:
            raise CredentialError(str(error)) from None
        if self.token() and not (self.tls() or credentials.allow_cleartext_token or is_loopback(target)):
            raise CredentialError(f"a token would go to {target} in the clear: turn TLS on")


def _read_token(credentials: Credentials) -> str | None:
    token = credentials.token
    if credentials.token_file is not None:
        if token is not None:
            raise CredentialError("give a token or a token file, not both")
        token = File("the token file", credentials.token_file, True).read().decode("latin-1").strip()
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
    chain = private_key = None
    if cert and key:
        chain, private_key, _ = read_identity(
            File("the cert file", cert, True), File("the key file", key, True)
        )
    return TlsFiles(read_authorities(File("the CA file", ca, True)) if ca else None, private_key, chain)


def is_loopback(target: str) -> bool:
    if target.startswith(("unix:", "unix-abstract:")):
        return True
    host = target.rpartition(":")[0].strip("[]")
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
