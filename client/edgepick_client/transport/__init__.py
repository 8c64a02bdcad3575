"""Carries messages to the service. The rest of the SDK sees only `interface`, and never gRPC."""

from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.grpc_dialer import GrpcDialer
from edgepick_client.transport.interface import Dialer


def make_dialer(target: str, credentials: Credentials | None = None, site_id: str = "") -> Dialer:
    """The one place that picks the transport. Raises CredentialError if the credentials are unusable."""
    return GrpcDialer(target, credentials, site_id)
