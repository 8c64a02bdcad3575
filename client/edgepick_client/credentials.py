"""Opens channels to the service, with TLS and a token if there are any."""

import re
import ssl
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import quote

import grpc

from edgepick_client.errors import CredentialError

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
_REFUSALS = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED)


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

    def describe(self, code: grpc.StatusCode, details: str | None) -> str:
        text = f"{code.name}: {details}"
        return text.replace(self._token, "<token>") if self._token else text  # a proxy may echo headers

    def is_refusal(self, code: grpc.StatusCode, details: str | None) -> bool:
        """Whether a call failed over a credential, which waiting will not mend."""
        handshake = self._tls is not None and code == grpc.StatusCode.UNAVAILABLE
        return code in _REFUSALS or (handshake and _TLS_REFUSAL.search(details or "") is not None)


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
