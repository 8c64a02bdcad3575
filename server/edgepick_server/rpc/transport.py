"""Carries the service over grpcio, with the standard health and reflection services beside it."""

import asyncio
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from edgepick.serving.addresses import Address, check_bindable
from edgepick.serving.file_watch import Watched
from edgepick.serving.security import Security, Tls
from edgepick_server.auth.access import identify
from edgepick_server.limits import (
    FULL_PENDING_CALLS,
    MAX_CONNECTION_CALLS,
    MAX_MESSAGE_BYTES,
    MAX_PENDING_CALLS,
)
from edgepick_server.refusals import Refusal, StatusCode
from edgepick_server.rpc.drain import Drain, Draining
from edgepick_server.rpc.service import Handler, Service
from edgepick_server.telemetry.metrics import SERVICE_NAME, MethodMetrics, Metrics

Context = grpc.aio.ServicerContext[bytes, bytes]

_GRACE_SECONDS = 5.0  # for running calls at shutdown: half of what `docker stop` allows
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently take half of the connections
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", MAX_CONNECTION_CALLS),
    ("grpc.http.overload_protection", 0),  # or calls within that limit are refused as UNAVAILABLE
    ("grpc.server.max_pending_requests", FULL_PENDING_CALLS),
    ("grpc.server.max_pending_requests_hard_limit", MAX_PENDING_CALLS),
]

# Looked up once, as reading an enum's name is slow.
_OK, _CANCELLED, _UNKNOWN = StatusCode.OK.name, StatusCode.CANCELLED.name, StatusCode.UNKNOWN.name
_GRPC_CODES = {code.name: grpc.StatusCode[code.name] for code in StatusCode}


class GrpcTransport:
    """Build, start and stop it on one event loop."""

    def __init__(self, service: Service, security: Security, metrics: Metrics, idle_seconds: float) -> None:
        """A connection with no call for `idle_seconds` is closed."""
        self._security = security
        self._drain = service.drain
        self._health = _Health(service.drain)
        idle = ("grpc.max_connection_idle_ms", int(1000 * idle_seconds / 2))  # gRPC waits up to two of these
        self._server = server = grpc.aio.server(options=[*_OPTIONS, idle])

        handlers: dict[str, Any] = {}
        for name, handle in service.unary_methods.items():
            call = partial(self._call, metrics.add_method(name, "unary"), handle)
            handlers[name] = grpc.unary_unary_rpc_method_handler(call)
        for name, handle in service.stream_methods.items():
            call = partial(self._call, metrics.add_method(name, "bidi_stream"), handle)
            handlers[name] = grpc.stream_stream_rpc_method_handler(call)
        # gRPC keeps a backlog for each registered method, so a flood of one leaves room for the others.
        server.add_registered_method_handlers(SERVICE_NAME, handlers)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        services = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, server)

    def bind(self, address: Address) -> Address:
        """Gives the address with the port that was bound. Raises OSError or UnicodeError."""
        check_bindable(address)
        try:
            if tls := self._security.tls:
                self._credentials = _credentials(tls)  # gRPC calls back into it, and keeps no reference
                port = self._server.add_secure_port(str(address), self._credentials)
            else:
                port = self._server.add_insecure_port(str(address))
        except RuntimeError as error:  # how grpcio reports any failure to bind
            raise OSError(None, str(error)) from None
        return address._replace(port=port)

    async def start(self) -> None:
        await self._health.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        await self._server.start()

    async def stop(self) -> None:
        """Refuses new calls, lets running ones finish, and ends each stream after its current query."""
        await self._health.enter_graceful_shutdown()
        self._drain.begin()
        await self._server.stop(_GRACE_SECONDS)

    async def _call(
        self, calls: MethodMetrics, handle: Handler, data: bytes, context: Context
    ) -> bytes | None:
        started_at, code = calls.start(), _UNKNOWN
        try:
            caller = identify(context.invocation_metadata() or (), self._security)
            response = await handle(data, context, caller)
            code = _OK
            return response
        except (Refusal, Draining) as refusal:
            code = refusal.code.name
            context.set_code(_GRPC_CODES[code])  # cheaper than `abort`, and safe if the caller has gone
            context.set_details(str(refusal))
        except asyncio.CancelledError:
            code = _CANCELLED
            raise
        except grpc.aio.InternalError:  # how a write fails when the client has gone
            code = _CANCELLED
        finally:
            calls.finish(started_at, code)
        return None


def _credentials(tls: Watched[Tls]) -> grpc.ServerCredentials:
    """gRPC asks for newer files before each handshake."""
    given = tls.value

    def configuration() -> grpc.ServerCertificateConfiguration:
        pair = given.private_key, given.certificate_chain
        return grpc.ssl_server_certificate_configuration([pair], given.client_authorities)

    def renewal() -> Any:  # None keeps the configuration, though gRPC's type stubs do not say so
        nonlocal given
        previous, given = given, tls.value
        return None if given is previous else configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), renewal, given.client_authorities is not None)


class _Health(health.aio.HealthServicer):  # type: ignore[misc]
    """The standard health service, except that a watcher does not hold up the shutdown."""

    def __init__(self, drain: Drain) -> None:
        super().__init__()
        self._drain = drain

    async def Watch(self, request: health_pb2.HealthCheckRequest, context: Context) -> None:
        watch = super().Watch
        try:
            await self._drain.interrupt(lambda: watch(request, context))
        except Draining as draining:
            await context.abort(_GRPC_CODES[draining.code.name], str(draining))
