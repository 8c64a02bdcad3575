"""What a transport must provide. It carries the proto's messages, and fails with CallError."""

from enum import Enum, auto
from typing import Protocol

from edgepick.v1 import offloading_pb2 as pb


class Cause(Enum):
    """The failures that a caller tells apart."""

    UNREACHABLE = auto()
    TIMED_OUT = auto()
    OVERLOADED = auto()
    INVALID_REQUEST = auto()
    TOKEN_REFUSED = auto()
    TLS_FAILED = auto()  # a certificate, a captive portal or a wrong clock, which all look alike
    OTHER = auto()


class CallError(Exception):
    """A call that failed. `status` is the transport's own name for the failure, to show to people."""

    def __init__(self, cause: Cause, status: str, details: str) -> None:
        super().__init__(f"{status}: {details}")
        self.cause, self.details = cause, details

    @property
    def is_refusal(self) -> bool:
        """Whether it is over the token, which waiting will not mend."""
        return self.cause is Cause.TOKEN_REFUSED

    @property
    def is_connection_failure(self) -> bool:
        """Whether no call at all can get through on this channel."""
        return self.cause in (Cause.UNREACHABLE, Cause.TLS_FAILED)


Answer = pb.DecideResponse | CallError  # to one query


class Stream(Protocol):
    """Many queries on one call, answered in order. Only `receive` waits, and with no time limit."""

    def send(self, request: pb.DecideRequest) -> None: ...

    def receive(self) -> Answer | None:
        """None once the service has ended the stream. Raises CallError only if the whole stream broke."""

    def end(self) -> None:
        """Says that no more queries follow. Those already sent are still answered."""

    def cancel(self) -> None:
        """Breaks the stream, which wakes a `receive` in another thread."""


class Channel(Protocol):
    """One connection, which threads may share. A call waits for its reply, or raises CallError."""

    def decide(self, request: pb.DecideRequest, timeout_seconds: float) -> pb.DecideResponse: ...

    def decide_all(self, requests: list[pb.DecideRequest], timeout_seconds: float) -> list[Answer]:
        """In order, and in one call."""

    def report_outcomes(
        self, request: pb.ReportOutcomesRequest, timeout_seconds: float
    ) -> pb.ReportOutcomesResponse: ...

    def report_load(self, request: pb.ReportLoadRequest, timeout_seconds: float) -> None: ...

    def list_edges(self, request: pb.ListEdgesRequest, timeout_seconds: float) -> pb.ListEdgesResponse: ...

    def get_status(self, request: pb.GetStatusRequest, timeout_seconds: float) -> pb.GetStatusResponse: ...

    def connect(self, timeout_seconds: float) -> None:
        """Waits until the service has been reached, whatever it would say to the token."""

    def probe(self, timeout_seconds: float) -> None:
        """Checks that the service answers and takes the credentials. It books nothing."""

    def open_stream(self) -> Stream:
        """Does not wait. A failure shows in `receive`."""

    def close(self) -> None: ...


class Dialer(Protocol):
    """Holds the service's address and the credentials, and opens any number of channels."""

    target: str

    def dial(self) -> Channel:
        """Does not wait. A new channel connects at once, where an old one may be backing off."""
