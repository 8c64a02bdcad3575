"""One request and its answer, as the two programs see them in either protocol."""

from collections.abc import Awaitable, Callable, Iterable
from enum import Enum, auto
from http import HTTPStatus
from typing import Protocol

from edgepick_client.http.body import Body
from edgepick_client.http.upstream import Upstream

OWN_PREFIX = "edgepick-"  # of the headers that go no further than the next hop
TOKEN, PLACEMENT, EDGE, REASON = (f"Edgepick-{name}" for name in ("Token", "Placement", "Edge", "Reason"))
TIMING = "Server-Timing"


class Verdict(Enum):
    SUCCESS = auto()
    CALLERS_FAULT = auto()  # such as a 4xx, which any other place would give too
    NOT_HERE = auto()  # such as a 404, for a model that another place may have
    FAILURE = auto()


class Refusal(Exception):
    """An answer of edgepick's own. `reason` is one word, for programs."""

    def __init__(self, status: HTTPStatus, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class Unreachable(Refusal):
    """The next hop gave no whole answer."""

    def __init__(self, message: str) -> None:
        super().__init__(HTTPStatus.BAD_GATEWAY, "unreachable", message)


class Reply(Protocol):
    """The next hop's answer."""

    verdict: Verdict
    was_shed: bool  # with 429 or its like, which is no fault of the caller or of the server
    size_bytes: int  # so far
    is_whole: bool  # or else the rest comes while it is delivered

    def header(self, name: str) -> str:
        """Its last value, or an empty one."""

    async def deliver(self, headers: dict[str, str]) -> None:
        """To the caller, with those headers added. Raises Unreachable if the rest breaks off."""


class Exchange(Protocol):
    is_grpc: bool
    method: str
    path: str  # decoded, with no query
    body: Body
    seconds_left: float | None  # if the caller has said how long it will wait

    def headers(self) -> Iterable[tuple[str, str]]: ...

    async def forward(self, upstream: Upstream, headers: dict[str, str]) -> Reply:
        """With those headers in place of its own `Edgepick-` ones. Raises Unreachable."""

    def answer(self, text: str) -> None:
        """With a success of edgepick's own."""


Handler = Callable[[Exchange], Awaitable[None]]  # it delivers a reply, answers, or raises a Refusal


def is_own(header: str) -> bool:
    return header[: len(OWN_PREFIX)].lower() == OWN_PREFIX


def timing_header(**seconds: float) -> str:
    return ", ".join([f"{OWN_PREFIX}{name};dur={1e3 * each:.3f}" for name, each in seconds.items()])


def read_timing(header: str) -> dict[str, float]:
    """What `timing_header` was given. Raises ValueError for any other header."""
    pairs = (part.strip().removeprefix(OWN_PREFIX).split(";dur=") for part in header.split(","))
    return {name: float(milliseconds) / 1e3 for name, milliseconds in pairs}
