"""What a single field may hold. Compiled code and Python share the one definition."""

from collections.abc import Sized

from edgepick.v1.offloading_pb2 import SHARING_FIFO
from edgepick_policy.jit.compiled import compiled
from edgepick_server.limits import LARGEST, MAX_ID_LENGTH, SMALLEST_DIVISOR
from edgepick_server.refusals import BadRequest

ANY, AMOUNT, POSITIVE, RATE, WORKERS, SHARING, ID = range(7)
_WANTED = {
    AMOUNT: f"must be from 0 to {LARGEST}, but is {{}}",
    POSITIVE: f"must be above 0 (from {SMALLEST_DIVISOR} to {LARGEST}), but is {{}}",
    RATE: f"must be 0, or from {SMALLEST_DIVISOR} to {LARGEST}, but is {{}}",
    WORKERS: f"must be a whole number from 1 to {LARGEST}, but is {{}}",
    SHARING: "must be SHARING_EQUAL or SHARING_FIFO, but is {:.0f}",
    ID: f"takes at most {MAX_ID_LENGTH} characters, but has {{:.0f}}",
}


def _fits(kind: int, value: float) -> bool:
    """An id's value is its length. NaN fails every comparison, and so is refused too."""
    if kind == AMOUNT:
        return 0.0 <= value <= LARGEST
    if kind in (POSITIVE, RATE):
        return SMALLEST_DIVISOR <= value <= LARGEST or (kind == RATE and value == 0)
    if kind == WORKERS:
        return 1.0 <= value <= LARGEST and value % 1 == 0
    if kind == SHARING:
        return 0 <= value <= SHARING_FIFO
    return kind == ANY or value <= MAX_ID_LENGTH


fits = compiled(_fits)


def misfit(kind: int, value: float, field: str) -> BadRequest:
    return BadRequest(field, _WANTED[kind].format(value))


def check(kind: int, value: float, field: str) -> float:
    if _fits(kind, value):
        return value
    raise misfit(kind, value, field)


def any_id(value: str, field: str) -> str:
    check(ID, len(value), field)
    return value


def required_id(value: str, field: str) -> str:
    if not value:
        raise BadRequest(field, "is required")
    return any_id(value, field)


def check_length(items: Sized, field: str, limit: int) -> None:
    if len(items) > limit:
        raise BadRequest(field, f"takes at most {limit}, but has {len(items)}")
