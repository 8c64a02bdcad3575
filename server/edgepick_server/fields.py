"""Checks of single fields. Each gives the value back, or raises BadRequest.

NaN fails every comparison, so the range checks refuse it too.
"""

from collections.abc import Sized

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.limits import LARGEST, MAX_ID_LENGTH, SMALLEST_DIVISOR
from edgepick_server.refusals import BadRequest

_IS_FIFO = {pb.SHARING_UNSPECIFIED: False, pb.SHARING_EQUAL: False, pb.SHARING_FIFO: True}


def amount(value: float, field: str) -> float:
    if 0.0 <= value <= LARGEST:
        return value
    raise BadRequest(field, f"must be from 0 to {LARGEST}, but is {value}")


def positive(value: float, field: str) -> float:
    if SMALLEST_DIVISOR <= value <= LARGEST:
        return value
    found = "0 or missing" if value == 0 else value
    raise BadRequest(field, f"must be above 0 (from {SMALLEST_DIVISOR} to {LARGEST}), but is {found}")


def rate(value: float, field: str) -> float:
    if SMALLEST_DIVISOR <= value <= LARGEST or value == 0:
        return value
    raise BadRequest(field, f"must be 0, or from {SMALLEST_DIVISOR} to {LARGEST}, but is {value}")


def worker_count(value: float) -> float:
    if 1.0 <= value <= LARGEST and value.is_integer():
        return value
    raise BadRequest("workers", f"must be a whole number from 1 to {LARGEST}, but is {value}")


def any_id(value: str, field: str) -> str:
    if len(value) <= MAX_ID_LENGTH:
        return value
    raise BadRequest(field, f"takes at most {MAX_ID_LENGTH} characters, but has {len(value)}")


def required_id(value: str, field: str) -> str:
    if not value:
        raise BadRequest(field, "is required")
    return any_id(value, field)


def is_fifo(sharing: pb.Sharing.ValueType) -> bool:
    fifo = _IS_FIFO.get(sharing)
    if fifo is None:
        raise BadRequest("sharing", f"must be SHARING_EQUAL or SHARING_FIFO, but is {sharing}")
    return fifo


def check_length(items: Sized, field: str, limit: int) -> None:
    if len(items) > limit:
        raise BadRequest(field, f"takes at most {limit}, but has {len(items)}")
