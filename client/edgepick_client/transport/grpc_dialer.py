"""Opens gRPC channels, with TLS and a token if there are any."""

from urllib.parse import quote

import grpc

from edgepick_client.transport.credentials import Credentials, read_credentials
from edgepick_client.transport.grpc_channel import GrpcChannel, Metadata
from edgepick_client.transport.grpc_errors import ErrorTranslator

SITE_HEADER = "edgepick-site"  # lets a proxy send a whole site to one replica
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    # Or a new channel would inherit an old one's dead connection, and its reconnect backoff of up to 120 s.
    ("grpc.use_local_subchannel_pool", 1),
]


class GrpcDialer:
    """A Dialer. It reads and checks the credentials once."""

    def __init__(self, target: str, credentials: Credentials | None = None, site_id: str = "") -> None:
        credentials = credentials or Credentials()
        tls, token = read_credentials(credentials, target)
        self.target = target
        self.metadata: Metadata = ((SITE_HEADER, quote(site_id, safe="")),) if site_id else ()
        if token:
            self.metadata += (("authorization", f"Bearer {token}"),)
        self._tls = grpc.ssl_channel_credentials(tls.ca, tls.key, tls.cert) if tls else None
        self._errors = ErrorTranslator(token, uses_tls=tls is not None)

    def dial(self) -> GrpcChannel:
        return GrpcChannel(self.open(), self.metadata, self._errors)

    def open(self) -> grpc.Channel:
        """The bare channel, whose calls must each be given `metadata`."""
        if self._tls is None:
            return grpc.insecure_channel(self.target, _OPTIONS)
        return grpc.secure_channel(self.target, self._tls, _OPTIONS)
