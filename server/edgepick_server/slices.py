"""Work that pauses between its slices, so that a small call can pass a long one."""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")
Sliced = Generator[None, None, T]

SLICE_ITEMS = 64  # queries or outcomes: about half a millisecond


def whole(work: Sliced[T]) -> T:
    """Does it with no pause."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result
