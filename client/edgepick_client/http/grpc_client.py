"""Makes unary gRPC calls to model servers and edges, with their messages left as bytes."""

from collections import OrderedDict
from typing import Any, NamedTuple

import grpc
from google.protobuf.wrappers_pb2 import BoolValue

from edgepick_client.checks import MAX_EDGES
from edgepick_client.http.dialing import Dialing
from edgepick_client.http.exchange import Unreachable
from edgepick_client.http.limits import Limits
from edgepick_client.http.upstream import Upstream, uses_tls

Metadata = list[tuple[str, Any]]
# The first field of both answers is 1 when the server is ready.
_READINESS_METHODS = "/inference.GRPCInferenceService/ServerReady", "/grpc.health.v1.Health/Check"
_READY = BoolValue(value=True).SerializeToString()
_RECONNECT_MS = 500  # gRPC's own backoff would leave a mended server unused for minutes


class Answer(NamedTuple):
    code: grpc.StatusCode
    details: str
    message: bytes
    initial_metadata: Metadata
    trailing_metadata: Metadata


class GrpcClient:
    def __init__(self, dialing: Dialing, limits: Limits) -> None:
        self._dialing, self._timeout_seconds = dialing, limits.timeout_seconds
        self._channels: OrderedDict[object, grpc.aio.Channel] = OrderedDict()
        self._options = [
            ("grpc.enable_http_proxy", 0),
            ("grpc.max_receive_message_length", limits.max_body_bytes),
            ("grpc.initial_reconnect_backoff_ms", _RECONNECT_MS // 4),
            ("grpc.max_reconnect_backoff_ms", _RECONNECT_MS),
        ]

    async def call(
        self,
        upstream: Upstream,
        method: str,
        message: bytes,
        metadata: Metadata,
        seconds: float | None = None,
    ) -> Answer:
        seconds = self._timeout_seconds if seconds is None else min(seconds, self._timeout_seconds)
        send: Any = self._channel(upstream).unary_unary(method)
        call = send(message, metadata=metadata, timeout=seconds)
        try:
            reply = await call
        except grpc.aio.AioRpcError as error:
            first, last = error.initial_metadata() or (), error.trailing_metadata() or ()
            return Answer(error.code(), error.details() or "", b"", [*first], [*last])
        return Answer(
            grpc.StatusCode.OK, "", reply, [*await call.initial_metadata()], [*await call.trailing_metadata()]
        )

    async def is_ready(self, upstream: Upstream) -> bool:
        """A server that knows no call for that is ready if it says so. Raises Unreachable."""
        for method in _READINESS_METHODS:
            answer = await self.call(upstream, method, b"", [])
            if answer.code == grpc.StatusCode.UNAVAILABLE:
                raise Unreachable(f"no answer from {upstream.grpc}")
            if answer.code == grpc.StatusCode.OK:
                return answer.message.startswith(_READY)
        return True

    async def close(self) -> None:
        for channel in self._channels.values():
            await channel.close()

    def _channel(self, upstream: Upstream) -> grpc.aio.Channel:
        url = upstream.grpc
        files = self._dialing.tls if upstream.is_edge and uses_tls(url) else None
        key = url, files
        if key not in self._channels:
            host = f"[{url.host}]" if ":" in str(url.host) else url.host
            target = f"dns:///{host}:{url.port}"
            self._channels[key] = (
                grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(*files or ()), self._options)
                if uses_tls(url)
                else grpc.aio.insecure_channel(target, self._options)
            )
            if len(self._channels) > MAX_EDGES:
                self._channels.popitem(last=False)  # it closes once its calls have ended
        self._channels.move_to_end(key)
        return self._channels[key]
