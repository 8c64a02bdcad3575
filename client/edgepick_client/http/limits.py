"""Bounds the requests that a program holds, so that its memory stays flat in overload."""

from http import HTTPStatus

from edgepick_client.http.exchange import Refusal

BYTES_PER_MB = 1 << 20
MAX_HEADER_BYTES = 32 << 10  # for each one
WHOLE_REPLY_BYTES = 1 << 20  # a longer answer, or one of unknown length, is passed on as it comes
IDLE_SECONDS = 75.0  # for a caller's connection, and for each piece of its request
_BODIES_HELD = 4  # of the largest size, in all


class Limits:
    def __init__(self, max_body_mb: float, max_requests: int, timeout_seconds: float) -> None:
        self.max_body_bytes, self.max_requests = int(max_body_mb * BYTES_PER_MB), max_requests
        self.timeout_seconds = timeout_seconds  # for the next hop to say anything
        self.requests = self.held_bytes = 0

    def check_body(self, size: int) -> None:
        if size > self.max_body_bytes:
            message = f"the body is over {self.max_body_bytes / BYTES_PER_MB:g} MB: raise --max-body-mb"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", message)


class Reservation:
    """One request's share of the limits, for `with`. Both it and `grow` raise a Refusal."""

    __slots__ = ("_bytes", "_limits")

    def __init__(self, limits: Limits) -> None:
        self._limits, self._bytes = limits, 0

    def __enter__(self) -> "Reservation":
        if self._limits.requests >= self._limits.max_requests:
            raise _full(f"{self._limits.max_requests} requests: raise --max-requests")
        self._limits.requests += 1
        return self

    def grow(self, size: int) -> None:
        limits = self._limits
        limits.check_body(self._bytes + size)
        if limits.held_bytes + size > _BODIES_HELD * limits.max_body_bytes:
            raise _full(f"bodies of {_BODIES_HELD} times --max-body-mb")
        self._bytes += size
        limits.held_bytes += size

    def __exit__(self, *_: object) -> None:
        self._limits.requests -= 1
        self._limits.held_bytes -= self._bytes


def _full(what: str) -> Refusal:
    return Refusal(HTTPStatus.TOO_MANY_REQUESTS, "full", f"edgepick already holds {what}")
