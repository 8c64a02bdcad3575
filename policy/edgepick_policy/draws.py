"""Repeatable random draws, made by hashing ids."""

from functools import lru_cache
from hashlib import blake2b

import numpy as np

from edgepick_policy.compiled import compiled


def id_key(text: str) -> int:
    """A 63-bit number for an id. A number stands for itself, so simulated tasks need no strings."""
    if len(text) < 19 and text.isdecimal() and text[0] != "0":
        return int(text)
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


lasting_id_key = lru_cache(maxsize=4096)(id_key)
NO_TASK_KEY = id_key("")


@compiled
def mix(first: int, second: int) -> int:
    """A well-spread 63-bit number from two others, by SplitMix64's finaliser."""
    bits = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@compiled
def uniform(first: int, second: int) -> float:
    """A draw strictly between 0 and 1."""
    return ((mix(first, second) >> 11) + 0.5) / 2.0**52
