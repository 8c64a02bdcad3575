"""Opens channels to the service, with TLS and a token if there are any."""

import re
import ssl
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import grpc

from edgepick_client.errors import CredentialError
from edgepick_client.transport.handshake import shake_hands

SITE_HEADER = "edgepick-site"  # lets a proxy send a whole site to one replica
Metadata = tuple[tuple[str, str], ...]
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    # Or a new channel would inherit an old one's dead connection, and its reconnect backoff of up to 120 s.
    ("grpc.use_local_subchannel_pool", 1),
]
# gRPC gives a failed handshake the same status as a server that is down. Only the text differs.
_TLS_REFUSAL = re.compile(
    r"CERTIFICATE_|UNKNOWN_CA|WRONG_VERSION_NUMBER|[Vv]erification [Cc]heck|peer certificate"
)
_HUNG_UP = re.compile(
    r"failed to connect.*(Socket closed|reset by peer|Broken pipe|End of TCP stream|[Hh]andshake"
    r"|Unwrap failed)"  # a TLS alert, as HAProxy sends
)
_REFUSALS = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED)


class Failure(NamedTuple):
    code: grpc.StatusCode
    details: str

    def __str__(self) -> str:
        return f"{self.code.name}: {self.details}"

    @property
    def is_refusal(self) -> bool:
        """Whether it is over a credential, which waiting will not mend."""
        return self.code in _REFUSALS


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


class Dialer:
    """Reads and checks the credentials once, and then opens any number of channels."""

    def __init__(self, target: str, credentials: Credentials | None = None, site_id: str = "") -> None:
        credentials = credentials or Credentials()
        self.target = target
        self._tls = _read_tls(credentials)
        files = credentials.cert_file, credentials.key_file, credentials.ca_file
        self._tls_files = [str(path) if path else None for path in files]
        self._token = _read_token(credentials)
        if self._token and not (self._tls or credentials.allow_cleartext_token or _is_loopback(target)):
            raise CredentialError(f"a token would go to {target} in the clear: turn TLS on")
        self.metadata: Metadata = ((SITE_HEADER, quote(site_id, safe="")),) if site_id else ()
        if self._token:
            self.metadata += (("authorization", f"Bearer {self._token}"),)

    def open(self) -> grpc.Channel:
        """Does not wait for the connection."""
        if self._tls is None:
            return grpc.insecure_channel(self.target, _OPTIONS)
        return grpc.secure_channel(self.target, self._tls, _OPTIONS)

    def diagnose(self, error: grpc.RpcError) -> Failure:
        """A refusal by TLS becomes UNAUTHENTICATED. Finding that out may wait for the network."""
        code, details = error.code(), error.details() or ""
        if self._token:
            details = details.replace(self._token, "<token>")  # a proxy may echo headers
        if code == grpc.StatusCode.UNAVAILABLE and (refusal := self._tls_refusal(details)):
            return Failure(grpc.StatusCode.UNAUTHENTICATED, refusal)
        return Failure(code, details)

    def _tls_refusal(self, details: str) -> str | None:
        if self._tls and _TLS_REFUSAL.search(details):
            return details
        if not _HUNG_UP.search(details):
            return None
        progress = shake_hands(self.target, *self._tls_files)
        if self._tls is None:
            return None if progress == "unknown" else "the server speaks TLS, which is off in this client"
        # A server that died in the midst of one handshake cannot begin another.
        if progress == "rejected" == shake_hands(self.target, *self._tls_files):
            return "the server needs a client certificate, and was shown none that it accepts"
        return None


def _read_token(credentials: Credentials) -> str | None:
    token = credentials.token
    if credentials.token_file is not None:
        if token is not None:
            raise CredentialError("give a token or a token file, not both")
        token = _read("token", credentials.token_file).decode("latin-1").strip()
    # gRPC would quote an illegal header in its own error.
    if token is not None and not re.fullmatch(r"[!-~]+", token):
        raise CredentialError("a token must be one word of printable ASCII")
    return token


def _read_tls(credentials: Credentials) -> grpc.ChannelCredentials | None:
    ca, cert, key = credentials.ca_file, credentials.cert_file, credentials.key_file
    if not (credentials.tls or ca or cert or key):
        return None
    if bool(cert) != bool(key):
        raise CredentialError("a client certificate and its key go together")
    pems = [_read(name, path) if path else None for name, path in [("CA", ca), ("key", key), ("cert", cert)]]
    try:  # gRPC would report unusable files as a server that is down
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if ca:
            context.load_verify_locations(ca)
        if cert:
            context.load_cert_chain(cert, key, password="")
    except ssl.SSLError as error:
        raise CredentialError(f"the TLS files are not PEM, or the key does not fit ({error})") from None
    return grpc.ssl_channel_credentials(*pems)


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
