"""Who may call the server: TLS, client certificates and bearer tokens."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Self

from edgepick.credential_files import BadFile, File, read_certificates, read_identity
from edgepick_policy.errors import UserError
from edgepick_server.auth.tokens import Grant, Grants, digest, parse_tokens
from edgepick_server.file_watch import Watched
from edgepick_server.refusals import Unidentified

Headers = Iterable[tuple[str, Any]]  # a call's, with keys in lower case; read more than once


@dataclass(frozen=True)
class Tls:
    """The contents of PEM files, once checked."""

    certificate_chain: bytes
    private_key: bytes = field(repr=False)
    client_authorities: bytes | None  # with these, every client must show a certificate
    expires_at: datetime


@dataclass(frozen=True)
class Token:
    """One that a call came with."""

    digest: bytes = field(repr=False)
    grants: Watched[Grants]

    def grant(self) -> Grant:
        """By the file as it is now, since a stream may outlive its token. Raises Unidentified."""
        if grant := self.grants.value.get(self.digest):
            return grant
        raise Unidentified("", "the token is not in the server's token file")


@dataclass(frozen=True)
class Security:
    tls: Watched[Tls] | None
    grants: Watched[Grants] | None
    allow_unauthenticated: bool

    @classmethod
    def from_options(
        cls,
        tls_cert: Path | None,
        tls_key: Path | None,
        tls_client_ca: Path | None,
        token_file: Path | None,
        allow_unauthenticated: bool,
    ) -> Self:
        if (tls_cert or tls_key or tls_client_ca) and not (tls_cert and tls_key):
            raise UserError("TLS needs both --tls-cert and --tls-key")
        try:
            tls = _watch_tls(tls_cert, tls_key, tls_client_ca) if tls_cert and tls_key else None
            return cls(tls, _watch_tokens(token_file) if token_file else None, allow_unauthenticated)
        except BadFile as error:
            raise UserError(str(error)) from None

    @property
    def watched(self) -> list[Watched[Any]]:
        return [each for each in (self.tls, self.grants) if each]

    def check_listen(self, host: str) -> None:
        """Raises UserError if listening there would expose the service or its tokens."""
        is_protected = self.tls and (self.grants or self.tls.value.client_authorities)
        if self.allow_unauthenticated or is_protected or _is_loopback(host):
            return
        raise UserError(
            f"will not listen on {host}, which is beyond loopback, without TLS and a credential: give "
            "--tls-cert and --tls-key, with --token-file or --tls-client-ca. On a network that you trust, "
            "give --allow-unauthenticated."
        )

    def authenticate(self, headers: Headers) -> Token | None:
        """None if no token is needed. Raises Unidentified if there is none.

        A client certificate has already been checked, in the handshake, and limits neither role nor site.
        """
        if self.grants is None:
            return None
        for key, value in headers:
            if key == "authorization":
                scheme, _, token = str(value).partition(" ")
                if scheme.lower() != "bearer":
                    break
                return Token(digest(token.strip()), self.grants)
        raise Unidentified("", "this server needs a token: send the metadata 'authorization: Bearer TOKEN'")


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UserError(
            f"cannot listen on {host}: no address has that name. Choose another address with --listen."
        ) from None
    return all(ip_address(socket_address[0]).is_loopback for *_, socket_address in found)


def _watch_tokens(path: Path) -> Watched[Grants]:
    file = File("--token-file", path)

    def load() -> Grants:
        try:
            return parse_tokens(file.read().decode("utf-8-sig"), str(file))
        except UnicodeDecodeError:
            raise BadFile(f"{file} is not UTF-8 text") from None

    return Watched("token file", [path], load, lambda grants: f"a token file of {len(grants)} tokens")


def _watch_tls(cert: Path, key: Path, client_ca: Path | None) -> Watched[Tls]:
    def load() -> Tls:
        chain, private_key, expires_at = read_identity(File("--tls-cert", cert), File("--tls-key", key))
        if expires_at < datetime.now(UTC):
            raise BadFile(f"--tls-cert {cert} expired at {expires_at}")
        authorities = read_certificates(File("--tls-client-ca", client_ca)) if client_ca else None
        return Tls(chain, private_key, authorities, expires_at)

    paths = [path for path in (cert, key, client_ca) if path]
    return Watched("TLS files", paths, load, lambda tls: f"a certificate that expires at {tls.expires_at}")
