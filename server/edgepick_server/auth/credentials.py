"""Who may call the server: TLS, client certificates and bearer tokens."""

import socket
import ssl
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NoReturn, Self

from edgepick_policy.errors import UserError
from edgepick_server.auth.tokens import Grant, digest, parse_tokens
from edgepick_server.refusals import Unidentified

Headers = Iterable[tuple[str, Any]]  # a call's, with keys in lower case; read more than once


@dataclass(frozen=True)
class Tls:
    """The contents of PEM files, once checked."""

    certificate_chain: bytes
    private_key: bytes = field(repr=False)
    client_authorities: bytes | None  # with these, every client must show a certificate


@dataclass(frozen=True)
class Security:
    tls: Tls | None
    grants: dict[bytes, Grant] | None = field(repr=False)  # by each token's digest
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
        tls = grants = None
        if tls_cert and tls_key:
            tls = _read_tls(tls_cert, tls_key, tls_client_ca)
        elif tls_cert or tls_key or tls_client_ca:
            raise UserError("TLS needs both --tls-cert and --tls-key")
        if token_file:
            grants = parse_tokens(_read(token_file, "--token-file"), f"--token-file {token_file}")
        return cls(tls, grants, allow_unauthenticated)

    def check_listen(self, host: str) -> None:
        """Raises UserError if listening there would expose the service or its tokens."""
        is_protected = self.tls and (self.grants or self.tls.client_authorities)
        if self.allow_unauthenticated or is_protected or _is_loopback(host):
            return
        raise UserError(
            f"will not listen on {host}, which is beyond loopback, without TLS and a credential: give "
            "--tls-cert and --tls-key, with --token-file or --tls-client-ca. On a network that you trust, "
            "give --allow-unauthenticated."
        )

    def authenticate(self, headers: Headers) -> Grant | None:
        """None if no token is needed. Raises Unidentified.

        A client certificate has already been checked, in the handshake, and limits neither role nor site.
        """
        if self.grants is None:
            return None
        for key, value in headers:
            if key == "authorization":
                scheme, _, token = str(value).partition(" ")
                if scheme.lower() != "bearer":
                    break
                if grant := self.grants.get(digest(token.strip())):
                    return grant
                raise Unidentified("", "the token is not in the server's token file")
        raise Unidentified("", "this server needs a token: send the metadata 'authorization: Bearer TOKEN'")


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise UserError(
            f"cannot listen on {host}: no address has that name. Choose another address with --listen."
        ) from None
    return all(ip_address(socket_address[0]).is_loopback for *_, socket_address in found)


def _read(path: Path, option: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {option} {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{option} {path} is not UTF-8 text") from None


def _read_tls(cert: Path, key: Path, client_ca: Path | None) -> Tls:
    """gRPC takes any bytes, and later fails to bind without saying why. So `ssl` checks them first."""
    chain = _certificates(cert, "--tls-cert")
    private_key = _read(key, "--tls-key").encode()

    def refuse_passphrase() -> NoReturn:
        raise UserError(f"--tls-key {key} has a passphrase: remove it with `openssl pkey`")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, refuse_passphrase)
    except OSError as error:
        if getattr(error, "reason", None) == "EE_KEY_TOO_SMALL":
            raise UserError(f"--tls-cert {cert} has a key that is too short to be safe") from None
        raise UserError(f"--tls-key {key} is not the PEM private key of --tls-cert {cert}") from None
    return Tls(chain, private_key, _certificates(client_ca, "--tls-client-ca") if client_ca else None)


def _certificates(path: Path, option: str) -> bytes:
    pem = _read(path, option).encode("ascii", errors="ignore")  # bundles have comments in any language
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(cadata=pem.decode())
    except (ssl.SSLError, ValueError):
        raise UserError(f"{option} {path} is not a PEM certificate") from None
    return pem
