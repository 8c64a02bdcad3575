"""How an edge's server batches, as stated or as its batches show. The caller holds the lock."""

from collections import deque

from edgepick_client.edge.batch import Batch
from edgepick_client.edge.run_time import RunTime

_USUAL_INCREMENT = 0.25  # as the service takes it to be
_NEW_SHARE = 0.1  # of a batch's kind, in the edge's one increment
# Any server may cut a batch in two, by starting before all of it has arrived.
_TELLING_ENDS = 3
_RECENT_BATCHES = 5  # most of which must have ended apart


class Batching:
    def __init__(self, increment: float | None) -> None:
        self.increment = increment  # over the kinds that ran lately. None: not known yet.
        self.is_continuous = False  # tasks join and leave a running batch, as in vLLM
        self._is_stated = increment is not None
        self._ended_apart: deque[bool] = deque(maxlen=_RECENT_BATCHES)

    def increment_of(self, run_time: RunTime) -> float:
        if run_time.increment.share is not None:
            return run_time.increment.share
        return _USUAL_INCREMENT if self.increment is None else self.increment

    def note_time(self, run_time: RunTime, size: float, unit_seconds: float) -> None:
        if self._is_stated:
            return
        run_time.increment.add(size, unit_seconds)
        if (share := run_time.increment.share) is not None:
            before = share if self.increment is None else self.increment
            self.increment = before + _NEW_SHARE * (share - before)

    def note_ends(self, batch: Batch) -> None:
        if batch.finished > 1:
            self._ended_apart.append(batch.separate_ends >= min(batch.finished, _TELLING_ENDS))
            self.is_continuous = sum(self._ended_apart) > _RECENT_BATCHES / 2
