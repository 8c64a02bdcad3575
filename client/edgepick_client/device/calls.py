"""Carries a device's queries in order: by calls while they are few, and on a stream while they are many.

A server has room for only so many streams. A stream is just a saving, so when one is refused or ends, its
unanswered queries go again by calls. Their task ids keep them from being booked twice.
"""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from math import inf
from threading import Lock, Thread
from time import monotonic

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.transport.interface import Answer, CallError, Cause, Channel, Stream

BUSY_GAP_SECONDS = 2.0  # between queries, for a stream to be opened or kept
_STREAM_RETRY_SECONDS = 10.0  # a server that had no room is unlikely to have some at once
_LONGEST_CALL_SECONDS = 3600.0  # a budget may be far longer than a transport's time-outs can be
_MAX_BATCH = 64  # so that a batch is within the service's limits, even with every edge named

# The request, the monotonic time to decide by, and the answer to come.
_Query = tuple[pb.DecideRequest, float, Future[Answer]]


def _give(query: _Query, answer: Answer) -> None:
    with suppress(InvalidStateError):  # it was sent twice
        query[2].set_result(answer)


class _QueryCalls:
    """One call at a time, as calls can overtake each other. Queries that come meanwhile share the next."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._unanswered: list[_Query] = []  # a thread runs while there are any
        self._lock = Lock()

    def unanswered(self) -> list[_Query]:
        with self._lock:
            return [query for query in self._unanswered if not query[2].done()]

    def send(self, queries: Iterable[_Query]) -> None:
        with self._lock:
            was_idle = not self._unanswered
            self._unanswered += queries
            if was_idle and self._unanswered:
                Thread(target=self._keep_calling, name="edgepick-query", daemon=True).start()

    def _keep_calling(self) -> None:
        batch: list[_Query] = []
        while True:
            with self._lock:
                del self._unanswered[: len(batch)]
                if not (batch := self._unanswered[:_MAX_BATCH]):
                    return
            now = monotonic()
            for query in batch:
                if query[1] <= now:  # its task has fallen back
                    _give(query, CallError(Cause.TIMED_OUT, "no answer", "its time had passed"))
            if wanted := [query for query in batch if not query[2].done()]:
                for query, answer in zip(wanted, self._call(wanted, now), strict=False):
                    _give(query, answer)

    def _call(self, queries: list[_Query], now: float) -> list[Answer]:
        seconds = min(max(decide_by for _, decide_by, _ in queries) - now, _LONGEST_CALL_SECONDS)
        try:
            if len(queries) == 1:
                return [self._channel.decide(queries[0][0], seconds)]
            return self._channel.decide_all([request for request, _, _ in queries], seconds)
        except CallError as error:
            return [error] * len(queries)


class _QueryStream:
    """Pairs a stream's answers with their queries, on a thread of its own."""

    def __init__(self, stream: Stream, calls: _QueryCalls) -> None:
        self.ended_at = inf
        self._stream, self._calls = stream, calls
        self._unanswered: deque[_Query] = deque()
        self._lock = Lock()
        Thread(target=self._read, name="edgepick-answers", daemon=True).start()

    def try_send(self, query: _Query) -> bool:
        with self._lock:
            if is_open := self.ended_at == inf:
                self._unanswered.append(query)
                self._stream.send(query[0])
        return is_open

    def end(self) -> None:
        self._stream.end()

    def _read(self) -> None:
        with suppress(CallError):
            while (answer := self._stream.receive()) is not None:
                _give(self._unanswered.popleft(), answer)
        self.end()
        with self._lock:
            self.ended_at = monotonic()
            self._calls.send(self._unanswered)


class Calls:
    """The queries on one channel. No method waits for the network, and the caller holds a lock."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._calls = _QueryCalls(channel)
        self._stream: _QueryStream | None = None
        self._asked_at = -inf

    def ask(self, request: pb.DecideRequest, decide_by: float) -> Future[Answer]:
        future: Future[Answer] = Future()
        query, now = (request, decide_by, future), monotonic()
        if self._stream and now - self._stream.ended_at > _STREAM_RETRY_SECONDS:
            self._stream = None
        if self._stream is None and now - self._asked_at < BUSY_GAP_SECONDS:
            self._stream = _QueryStream(self._channel.open_stream(), self._calls)
            for earlier in self._calls.unanswered():  # once more, so that the stream cannot overtake them
                self._stream.try_send(earlier)
        self._asked_at = now
        if not (self._stream and self._stream.try_send(query)):
            self._calls.send([query])
        return future

    def end_stream(self, if_idle_seconds: float = 0.0) -> None:
        if self._stream and monotonic() - self._asked_at >= if_idle_seconds:
            self._stream.end()
            self._stream = None
