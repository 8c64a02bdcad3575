"""The decision log. Callers only queue a record: a thread formats and writes it, or counts it as lost."""

import logging
import os
import threading
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from time import monotonic, time
from typing import Any, NamedTuple

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.errors import UserError
from edgepick_server.limits import MAX_ID_LENGTH
from edgepick_server.notes.decision_lines import PHRASES, decision_page
from edgepick_server.notes.shorthand import Page, Speller, tear_off
from edgepick_server.telemetry.log_files import LogFiles
from edgepick_server.telemetry.log_lines import outcome_line, refusal_line

MAX_QUEUE_BYTES = 32 << 20
MAX_REFUSED_QUERY_BYTES = 16 << 10  # of a larger one, only the ids are kept
_RECORD_BYTES = 500  # Python's memory for each, on top of its bytes
_WRITE_PERIOD_SECONDS = 0.05
_WARNING_PERIOD_SECONDS = 60.0
_CLOSE_SECONDS = 3.0
_FEW_LINES = 16

_logger = logging.getLogger(__name__)


class _Record(NamedTuple):
    site_id: str | None  # None for a refusal, whose caller may have no right to the site that it names
    size: int
    lines: int
    spell: Callable[..., bytes | list[bytes]]
    parts: tuple[Any, ...]


class _Room:
    """The queue's memory. A site may hold no more than is still free, which leaves room for the rest."""

    def __init__(self) -> None:
        self._free = MAX_QUEUE_BYTES
        self._held: Counter[str | None] = Counter()
        self._lock = threading.Lock()

    def take(self, record: _Record) -> bool:
        with self._lock:
            if self._held[record.site_id] + record.size > self._free:
                return False
            self._held[record.site_id] += record.size
            self._free -= record.size
            return True

    def give_back(self, records: list[_Record]) -> None:
        sizes: Counter[str | None] = Counter()
        for record in records:
            sizes[record.site_id] += record.size
        with self._lock:
            self._held -= sizes  # which forgets the sites that hold nothing
            self._free += sizes.total()


class DecisionLog:
    """Call it from one thread. Simulated queries are left out, or a replay would evict the real records.

    Messages are queued as bytes, because one item of a batch would keep the whole batch in memory.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        """Raises UserError if the folder cannot be written to."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot make the decision log's folder {folder}: {error.strerror}") from None
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            raise UserError(f"cannot write the decision log in {folder}: permission denied")
        self._folder = folder
        self._files = LogFiles(folder, max_bytes)
        self._queue: deque[_Record] = deque()
        self._room = _Room()
        self._speller = Speller(PHRASES, decision_page())
        self._not_queued = self._not_written = 0
        self._next_warning = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="decision-log", daemon=True)
        self._thread.start()

    @property
    def written_lines(self) -> int:
        return self._files.written_lines

    @property
    def lost_lines(self) -> int:
        return self._not_queued + self._not_written

    def decisions(self, site_id: str, page: Page) -> None:
        """Empties the page."""
        notes, lines = tear_off(page)
        if lines:
            self._put(site_id, sum(map(len, notes)), lines, self._speller.lines, notes)

    def refusal(self, request: pb.DecideRequest | None, error: pb.Error) -> None:
        if request is not None and request.HasField("simulation"):
            return
        query = None if request is None else _abridged(request)
        reason = error.SerializeToString()
        self._put(None, len(query or b"") + len(reason), 1, refusal_line, time(), query, reason)

    def outcome(self, site_id: str, outcome: pb.Outcome, edge: tuple[float, ...] | None = None) -> None:
        report = outcome.SerializeToString()
        self._put(site_id, len(site_id) + len(report), 1, outcome_line, time(), site_id, report, edge)

    def close(self) -> None:
        """Writes what is queued, but does not wait long for a disk that hangs."""
        self._closing.set()
        self._thread.join(_CLOSE_SECONDS)

    def _put(
        self, site_id: str | None, size: int, lines: int, spell: Callable[..., Any], *parts: Any
    ) -> None:
        record = _Record(site_id, size + _RECORD_BYTES, lines, spell, parts)
        if not self._closing.is_set() and self._room.take(record):
            self._queue.append(record)
        else:
            self._not_queued += lines

    def _run(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_WRITE_PERIOD_SECONDS)
            while self._queue:
                # Each write hands the GIL back, so short turns keep decisions quick. They grow with the
                # backlog, since a busy server is slow to give the next turn.
                self._write(len(self._queue) // 8)
        self._files.close()

    def _write(self, fewest_records: int) -> None:
        records, lines, before = list[_Record](), list[bytes](), self.written_lines
        while self._queue and (len(records) < fewest_records or len(lines) < _FEW_LINES):
            records.append(record := self._queue.popleft())
            spelt = record.spell(*record.parts)
            lines += spelt if isinstance(spelt, list) else [spelt]
        try:
            self._files.append([line for line in lines if len(line) <= self._files.file_bytes])
        except OSError as error:
            if monotonic() >= self._next_warning:
                self._next_warning = monotonic() + _WARNING_PERIOD_SECONDS
                _logger.warning("The decision log in %s is losing lines: %s", self._folder, error.strerror)
        self._not_written += len(lines) - (self.written_lines - before)
        self._room.give_back(records)


def _abridged(request: pb.DecideRequest) -> bytes:
    whole = request.SerializeToString()
    if len(whole) <= MAX_REFUSED_QUERY_BYTES:
        return whole
    ids = pb.DecideRequest(
        site_id=request.site_id[:MAX_ID_LENGTH], device_id=request.device_id[:MAX_ID_LENGTH]
    )
    return ids.SerializeToString()
