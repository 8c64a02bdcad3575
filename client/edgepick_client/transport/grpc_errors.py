"""Turns gRPC's errors into the interface's."""

import re

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.transport.interface import CallError, Cause

_STATUS_BY_NUMBER = {status.value[0]: status for status in grpc.StatusCode}
_CAUSES = {
    grpc.StatusCode.UNAVAILABLE: Cause.UNREACHABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED: Cause.TIMED_OUT,
    grpc.StatusCode.RESOURCE_EXHAUSTED: Cause.OVERLOADED,
    grpc.StatusCode.INVALID_ARGUMENT: Cause.INVALID_REQUEST,
    grpc.StatusCode.UNAUTHENTICATED: Cause.TOKEN_REFUSED,
    grpc.StatusCode.PERMISSION_DENIED: Cause.TOKEN_REFUSED,
}
# gRPC gives a failed handshake the same status as a server that is down. Only the text differs.
_TLS_FAILURE = re.compile(
    r"CERTIFICATE_|UNKNOWN_CA|WRONG_VERSION_NUMBER|[Vv]erification [Cc]heck|peer certificate"
)
# A gRPC server does not say why it rejects a handshake. A proxy with nothing behind it looks the same.
_HUNG_UP = re.compile(
    r"failed to connect.*(Socket closed|reset by peer|Broken pipe|End of TCP stream|[Hh]andshake"
    r"|Unwrap failed)"  # a TLS alert, as HAProxy sends
)
# A server's gRPC cancels the calls that its backlog has no room for. These are the client's own doing.
_CANCELLED_HERE = re.compile(r"Channel (closed|deallocated)|Locally cancelled|garbage collection")


def from_status(status: grpc.StatusCode, details: str) -> CallError:
    return CallError(_CAUSES.get(status, Cause.OTHER), status.name, details)


def from_message(error: pb.Error) -> CallError:
    """For one query of a stream."""
    return from_status(_STATUS_BY_NUMBER.get(error.code, grpc.StatusCode.UNKNOWN), error.message)


class ErrorTranslator:
    def __init__(self, token: str | None, *, uses_tls: bool) -> None:
        self._token, self._uses_tls = token, uses_tls

    def translate(self, error: grpc.RpcError) -> CallError:
        details = error.details() or ""
        if self._token:
            details = details.replace(self._token, "<token>")  # a proxy may echo headers
        if error.code() is grpc.StatusCode.UNAVAILABLE and (problem := self._tls_problem(details)):
            return CallError(Cause.TLS_FAILED, problem, details)
        if error.code() is grpc.StatusCode.CANCELLED and not _CANCELLED_HERE.search(details):
            return CallError(Cause.OVERLOADED, error.code().name, details)
        return from_status(error.code(), details)

    def _tls_problem(self, details: str) -> str | None:
        if self._uses_tls and _TLS_FAILURE.search(details):
            return "TLS failed"
        if not _HUNG_UP.search(details):
            return None
        if self._uses_tls:
            return "the server hung up, and may want another client certificate, or no TLS"
        return "the server hung up, and may want TLS"
