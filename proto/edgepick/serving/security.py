"""Who may call a program: TLS, client certificates and bearer tokens."""

import socket
import ssl
from dataclasses import dataclass, field
from datetime import datetime, timezone
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from typing_extensions import Self

from edgepick.serving.credential_files import File, read_authorities, read_identity
from edgepick.serving.errors import BadSetting
from edgepick.serving.file_watch import Watched
from edgepick.serving.tokens import Grants, parse_tokens


@dataclass(frozen=True)
class Tls:
    """The contents of PEM files, once checked."""

    certificate_chain: bytes
    private_key: bytes = field(repr=False)
    client_authorities: bytes | None  # with these, every client must show a certificate
    expires_at: datetime
    context: ssl.SSLContext = field(compare=False)  # the same, for a listener that is not gRPC's


@dataclass(frozen=True)
class Security:
    tls: Watched[Tls] | None
    grants: Watched[Grants] | None
    allow_unauthenticated: bool
    prefix: str = "--"  # of the options that name the files

    @classmethod
    def from_options(
        cls,
        tls_cert: Path | None,
        tls_key: Path | None,
        tls_client_ca: Path | None,
        token_file: Path | None,
        allow_unauthenticated: bool,
        prefix: str = "--",
    ) -> Self:
        if (tls_cert or tls_key or tls_client_ca) and not (tls_cert and tls_key):
            raise BadSetting(f"TLS needs both {prefix}tls-cert and {prefix}tls-key")
        tls = _watch_tls(tls_cert, tls_key, tls_client_ca, prefix) if tls_cert and tls_key else None
        return cls(
            tls, _watch_tokens(token_file, prefix) if token_file else None, allow_unauthenticated, prefix
        )

    @property
    def watched(self) -> list[Watched[Any]]:
        return [each for each in (self.tls, self.grants) if each]

    def check_listen(self, host: str) -> None:
        """Raises BadSetting if listening there would expose the service or its tokens."""
        is_protected = self.tls and (self.grants or self.tls.value.client_authorities)
        if self.allow_unauthenticated or is_protected or _is_loopback(host):
            return
        prefix = self.prefix
        raise BadSetting(
            f"will not listen on {host}, which is beyond loopback, without TLS and a credential: give "
            f"{prefix}tls-cert and {prefix}tls-key, with {prefix}token-file or {prefix}tls-client-ca. "
            "On a network that you trust, give --allow-unauthenticated."
        )


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise BadSetting(
            f"cannot listen on {host}: no address has that name. Choose another address with --listen."
        ) from None
    return all(ip_address(socket_address[0]).is_loopback for *_, socket_address in found)


def _watch_tokens(path: Path, prefix: str) -> Watched[Grants]:
    file = File(f"{prefix}token-file", path)

    def load() -> Grants:
        try:
            return parse_tokens(file.read().decode("utf-8-sig"), str(file))
        except UnicodeDecodeError:
            raise BadSetting(f"{file} is not UTF-8 text") from None

    watched = Watched("token file", [path], load, lambda grants: f"a token file of {len(grants)} tokens")
    if not watched.value:  # only at the start: later it means that the last token has been revoked
        raise BadSetting(f"{file} has no tokens: write ROLE SITE TOKEN on a line for each")
    return watched


def _watch_tls(cert: Path, key: Path, client_ca: Path | None, prefix: str) -> Watched[Tls]:
    def load() -> Tls:
        chain, private_key, expires_at = read_identity(
            File(f"{prefix}tls-cert", cert), File(f"{prefix}tls-key", key)
        )
        if expires_at < datetime.now(timezone.utc):
            raise BadSetting(f"{prefix}tls-cert {cert} expired at {expires_at}")
        authorities = read_authorities(File(f"{prefix}tls-client-ca", client_ca)) if client_ca else None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key)
        context.set_alpn_protocols(
            ["http/1.1", "h2"]
        )  # so that only gRPC, which offers no other, gets HTTP/2
        if authorities:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(cadata=authorities.decode())
        return Tls(chain, private_key, authorities, expires_at, context)

    paths = [path for path in (cert, key, client_ca) if path]
    return Watched("TLS files", paths, load, lambda tls: f"a certificate that expires at {tls.expires_at}")
