"""Keeps the delays of finished tasks, and sums them up."""

from collections.abc import Iterable
from tempfile import TemporaryFile

import numpy as np

from edgepick_policy.jit.compiled import Array

MOST_DELAYS_IN_MEMORY = 1_000_000  # of one episode


def _on_disk(values: Array) -> Array:
    """Takes no memory until it is read, so that ten policies on a long trace need no more than one."""
    with TemporaryFile() as file:
        values.tofile(file)
        return np.memmap(file, values.dtype, "r")


def split_by_kind(delays: Array, kinds: Array, kind_count: int) -> list[Array]:
    """An array for each kind, to be kept until the last episode is played."""
    grouped = delays[kinds.argsort(kind="stable")] if kind_count > 1 else delays
    kept = grouped if len(grouped) <= MOST_DELAYS_IN_MEMORY else _on_disk(grouped)
    return np.split(kept, np.bincount(kinds, minlength=kind_count).cumsum()[:-1])


def percentiles(values: Array, name: str, ranks: tuple[int, ...] = (50, 95, 99)) -> dict[str, float | None]:
    found = np.percentile(values, ranks).tolist() if len(values) else [None] * len(ranks)
    return {f"p{rank}_{name}_seconds": value for rank, value in zip(ranks, found, strict=True)}


def delay_summary(parts: Iterable[Array]) -> dict[str, float | None]:
    delays = np.concatenate([np.zeros(0), *parts])
    return {"mean_delay_seconds": float(delays.mean()) if len(delays) else None} | percentiles(
        delays, "delay"
    )
