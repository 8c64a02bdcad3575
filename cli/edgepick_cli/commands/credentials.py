"""The options with which a command reaches a secured service."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

if TYPE_CHECKING:
    from edgepick_client import Credentials


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CredentialOptions:
    """Each command says whose token it needs, under `credentials.token_file`.

    Parameters
    ----------
    tls
        Use TLS, and trust the public authorities.
    tls_ca
        Use TLS, and trust the authority in this PEM file.
    tls_cert
        This client's certificate, for mutual TLS.
    tls_key
        Its key.
    """

    token_file: Path | None = None
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @property
    def files(self) -> list[Path | None]:
        return [self.token_file, self.tls_ca, self.tls_cert, self.tls_key]

    def for_sdk(self) -> "Credentials":
        from edgepick_client import Credentials

        return Credentials(
            token_file=self.token_file,
            tls=self.tls,
            ca_file=self.tls_ca,
            cert_file=self.tls_cert,
            key_file=self.tls_key,
        )


NO_CREDENTIALS = CredentialOptions()
