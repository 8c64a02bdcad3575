"""Repeatable random draws, made by hashing ids."""

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled, entry_point

NO_TASK_KEY = 0  # that of the empty id
_ZERO, _MOST_DIGITS = ord("0"), 18


@compiled
def mix(first: int, second: int) -> int:
    """A well-spread 63-bit number from two others, by SplitMix64's finaliser."""
    bits = np.uint64(np.int64(first)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(np.int64(second))
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@entry_point
def key_of_bytes(text: Array, start: int, end: int) -> int:
    """A 63-bit number for an id in UTF-8. A number stands for itself, so simulated tasks need no strings."""
    is_number, number = end - start <= _MOST_DIGITS and (start == end or text[start] != _ZERO), 0
    key, word = end - start, 0
    for at in range(start, end):
        byte = int(text[at])  # or, interpreted, sums would wrap at 8 bits
        digit = byte - _ZERO
        is_number &= 0 <= digit <= 9
        number = number * 10 + digit
        word = word << 8 | byte
        if (end - at) % 7 == 1:
            key, word = mix(key, word), 0
    return number if is_number else key


def id_key(text: str) -> int:
    encoded = text.encode()
    return key_of_bytes(encoded, 0, len(encoded))


@compiled
def uniform(first: int, second: int) -> float:
    """A draw strictly between 0 and 1."""
    return ((mix(first, second) >> 11) + 0.5) / 2.0**52
