"""Opens gRPC channels, with TLS and a token if there are any."""

from collections.abc import Callable
from time import monotonic
from typing import TypeVar
from urllib.parse import quote

import grpc

from edgepick_client.transport.credentials import CredentialFiles, Credentials
from edgepick_client.transport.grpc_channel import GrpcChannel, GrpcStream, Metadata
from edgepick_client.transport.grpc_errors import ErrorTranslator
from edgepick_client.transport.interface import Answer, CallError

_Request = TypeVar("_Request")
_Response = TypeVar("_Response")

SITE_HEADER = "edgepick-site"  # lets a proxy send a whole site to one replica
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    # Or a new channel would inherit an old one's dead connection, and its reconnect backoff of up to 120 s.
    ("grpc.use_local_subchannel_pool", 1),
]


class GrpcDialer:
    """A Dialer. Each channel gets the credentials that the files hold at the time."""

    def __init__(self, target: str, credentials: Credentials | None = None, site_id: str = "") -> None:
        self.target = target
        self._files = CredentialFiles(credentials or Credentials(), target)
        self._site: Metadata = ((SITE_HEADER, quote(site_id, safe="")),) if site_id else ()

    @property
    def metadata(self) -> Metadata:
        return self._call_settings()[0]

    def dial(self) -> GrpcChannel:
        return _RenewingChannel(self.open(), self._call_settings)

    def open(self) -> grpc.Channel:
        """The bare channel, whose calls must each be given `metadata`."""
        if (tls := self._files.tls()) is None:
            return grpc.insecure_channel(self.target, _OPTIONS)
        return grpc.secure_channel(self.target, grpc.ssl_channel_credentials(*tls), _OPTIONS)

    def _call_settings(self) -> tuple[Metadata, ErrorTranslator]:
        token = self._files.token()
        bearer = (("authorization", f"Bearer {token}"),) if token else ()
        return self._site + bearer, ErrorTranslator(token, uses_tls=self._files.tls() is not None)


class _RenewingChannel(GrpcChannel):
    """A call that is refused, which books nothing, is made again if the token has been renewed since."""

    def __init__(
        self, channel: grpc.Channel, settings: Callable[[], tuple[Metadata, ErrorTranslator]]
    ) -> None:
        super().__init__(channel, *settings())
        self._settings = settings

    def open_stream(self) -> GrpcStream:
        return _RenewingStream(self)

    def is_mended(self, failure: CallError, sent: Metadata) -> bool:
        """Whether it was over a token that later calls no longer send."""
        if not failure.is_refusal:
            return False
        self._metadata, self._errors = self._settings()
        return self._metadata != sent

    def _call(
        self, method: Callable[[_Request, float, Metadata], _Response], request: _Request, seconds: float
    ) -> _Response:
        sent, give_up_at = self._metadata, monotonic() + seconds
        try:
            return super()._call(method, request, seconds)
        except CallError as failure:
            if not self.is_mended(failure, sent):
                raise
        return super()._call(method, request, give_up_at - monotonic())


class _RenewingStream(GrpcStream):
    """A stream cannot change its token. So it breaks, and its queries are asked again in another way."""

    def __init__(self, channel: _RenewingChannel) -> None:
        self._channel, self._sent = channel, channel._metadata
        super().__init__(channel._stub, self._sent, channel._errors)

    def receive(self) -> Answer | None:
        answer = super().receive()
        if isinstance(answer, CallError) and self._channel.is_mended(answer, self._sent):
            self.cancel()
            raise answer
        return answer
