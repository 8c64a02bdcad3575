"""Turns gRPC's errors into the interface's."""

import re

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.transport.credentials import Credentials
from edgepick_client.transport.handshake import shake_hands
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
_TLS_REFUSAL = re.compile(
    r"CERTIFICATE_|UNKNOWN_CA|WRONG_VERSION_NUMBER|[Vv]erification [Cc]heck|peer certificate"
)
_HUNG_UP = re.compile(
    r"failed to connect.*(Socket closed|reset by peer|Broken pipe|End of TCP stream|[Hh]andshake"
    r"|Unwrap failed)"  # a TLS alert, as HAProxy sends
)


def from_status(status: grpc.StatusCode, details: str) -> CallError:
    return CallError(_CAUSES.get(status, Cause.OTHER), status.name, details)


def from_message(error: pb.Error) -> CallError:
    """For one query of a stream."""
    return from_status(_STATUS_BY_NUMBER.get(error.code, grpc.StatusCode.UNKNOWN), error.message)


class ErrorTranslator:
    """For calls to one target. `tls` is None if this client does not use TLS."""

    def __init__(self, target: str, tls: Credentials | None, token: str | None) -> None:
        self._target, self._token, self._uses_tls = target, token, tls is not None
        files = (tls.cert_file, tls.key_file, tls.ca_file) if tls else (None, None, None)
        self._tls_files = [str(path) if path else None for path in files]

    def translate(self, error: grpc.RpcError) -> CallError:
        details = error.details() or ""
        if self._token:
            details = details.replace(self._token, "<token>")  # a proxy may echo headers
        return from_status(error.code(), details)

    def diagnose(self, error: grpc.RpcError) -> CallError:
        """As `translate`, but it tells a refusal by TLS from an outage, which may wait for the network."""
        translated = self.translate(error)
        if translated.cause is Cause.UNREACHABLE and (refusal := self._tls_refusal(translated.details)):
            return CallError(Cause.TLS_REFUSED, grpc.StatusCode.UNAUTHENTICATED.name, refusal)
        return translated

    def _tls_refusal(self, details: str) -> str | None:
        if self._uses_tls and _TLS_REFUSAL.search(details):
            return details
        if not _HUNG_UP.search(details):
            return None
        progress = shake_hands(self._target, *self._tls_files)
        if not self._uses_tls:
            return None if progress == "unknown" else "the server speaks TLS, which is off in this client"
        # A server that died in the midst of one handshake cannot begin another.
        if progress == "rejected" == shake_hands(self._target, *self._tls_files):
            return "the server needs a client certificate, and was shown none that it accepts"
        return None
