"""The options that both programs take. Each can also be a variable, such as EDGEPICK_EDGE_TOKEN_FILE."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from edgepick.serving.errors import BadSetting
from edgepick.serving.security import Security
from edgepick_client.http.limits import Limits
from edgepick_client.http.upstream import Upstream
from edgepick_client.transport.credentials import Credentials


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """
    Parameters
    ----------
    target
        HOST:PORT of `edgepick serve`.
    site
        The site's id.
    token_file
        A file that holds this program's token, for the service and for edges.
    tls
        Use TLS to the service, trusting the public authorities.
    tls_ca
        Use TLS to the service, and trust this authority for it and for edges, as PEM.
    tls_cert
        This program's client certificate, as PEM.
    tls_key
        That certificate's private key, as PEM.
    listen_tls_cert
        The certificate chain to show to callers, as PEM. Turns TLS on.
    listen_tls_key
        That certificate's private key, as PEM.
    listen_tls_client_ca
        Require callers' certificates to be signed by one of these authorities, as PEM.
    listen_token_file
        Require a token of this site's devices, in the header Edgepick-Token. The file is as for `serve`.
    allow_unauthenticated
        Listen beyond loopback even without TLS and either client certificates or tokens.
    max_body_mb
        The largest request. All that are held may take four times this together.
    max_requests
        The most requests that are held at once, running or waiting.
    timeout_seconds
        How long the next hop may stay silent.
    drain_seconds
        How long running requests have to end, after SIGTERM.
    """

    target: str = "127.0.0.1:50051"
    site: str = ""
    token_file: Path | None = None
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    listen_tls_cert: Path | None = None
    listen_tls_key: Path | None = None
    listen_tls_client_ca: Path | None = None
    listen_token_file: Path | None = None
    allow_unauthenticated: bool = False
    max_body_mb: Annotated[float, Parameter(validator=Number(gt=0, lt=2048))] = 64
    max_requests: Annotated[int, Parameter(validator=Number(gte=1))] = 1024
    timeout_seconds: Annotated[float, Parameter(validator=Number(gt=0, lte=86_400))] = 600
    drain_seconds: Annotated[float, Parameter(validator=Number(gte=0))] = 30

    @property
    def credentials(self) -> Credentials:
        return Credentials(
            token_file=self.token_file,
            tls=self.tls,
            ca_file=self.tls_ca,
            cert_file=self.tls_cert,
            key_file=self.tls_key,
        )

    def read_security(self) -> Security:
        files = self.listen_tls_cert, self.listen_tls_key, self.listen_tls_client_ca, self.listen_token_file
        return Security.from_options(*files, self.allow_unauthenticated, prefix="--listen-")

    def make_limits(self) -> Limits:
        return Limits(self.max_body_mb, self.max_requests, self.timeout_seconds)


def parse_upstream(urls: list[str], option: str) -> Upstream:
    try:
        upstream = Upstream.parse(urls)
    except ValueError as error:
        raise BadSetting(f"{option} {error}") from None
    if upstream.http.path != "/" and option != "--advertise":
        raise BadSetting(
            f"{option} must have no path, as each request's own is passed on: give {upstream.http.origin()}"
        )
    return upstream
