"""Carries a device's queries: by single calls while they are few, and on a stream while they are many.

A server has room for only so many streams. A stream is just a saving, so when one is refused or ends, its
unanswered queries go again by single calls. Their task ids keep them from being booked twice.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from queue import SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import NamedTuple

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_client.promise import Promise
from edgepick_client.transport.credentials import Dialer, Failure, Metadata

BUSY_GAP_SECONDS = 2.0  # between queries, for a stream to be opened or kept
_STREAM_RETRY_SECONDS = 10.0
_LONGEST_CALL_SECONDS = 3600.0
_CODES = {code.value[0]: code for code in grpc.StatusCode}

Answer = Promise[pb.DecideResponse | Failure]


class _Query(NamedTuple):
    request: pb.DecideRequest
    decide_by: float
    answer: Answer


class _Stream:
    def __init__(
        self, stub: OffloadingServiceStub, metadata: Metadata, ask_singly: Callable[[_Query], None]
    ) -> None:
        self.ended_at = inf
        self._requests: SimpleQueue[pb.DecideRequest | None] = SimpleQueue()
        self._unanswered: deque[_Query] = deque()
        self._lock = Lock()
        self._ask_singly = ask_singly
        self._call = stub.StreamDecide(iter(self._requests.get, None), metadata=metadata)
        Thread(target=self._read, name="edgepick-answers", daemon=True).start()

    def take(self, query: _Query) -> bool:
        with self._lock:
            if is_open := self.ended_at == inf:
                self._unanswered.append(query)
                self._requests.put(query.request)
        return is_open

    def end(self) -> None:
        self._requests.put(None)

    def _read(self) -> None:
        with suppress(grpc.RpcError):
            for result in self._call:
                self._unanswered.popleft().answer.keep(_answer_in(result))
        self.end()
        with self._lock:
            self.ended_at = monotonic()
        for query in self._unanswered:
            self._ask_singly(query)


def _answer_in(result: pb.DecideResult) -> pb.DecideResponse | Failure:
    if result.HasField("decision"):
        return result.decision
    return Failure(_CODES.get(result.error.code, grpc.StatusCode.UNKNOWN), result.error.message)


class Calls:
    """One channel. No method waits for the network, and the caller holds a lock."""

    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._channel = dialer.open()
        self.stub = OffloadingServiceStub(self._channel)
        self._stream: _Stream | None = None
        self._asked_at = -inf

    def ask(self, request: pb.DecideRequest, decide_by: float) -> Answer:
        query, now = _Query(request, decide_by, Promise()), monotonic()
        if self._stream and now - self._stream.ended_at > _STREAM_RETRY_SECONDS:
            self._stream = None
        if self._stream is None and now - self._asked_at < BUSY_GAP_SECONDS:
            self._stream = _Stream(self.stub, self._dialer.metadata, self._ask_singly)
        self._asked_at = now
        if not (self._stream and self._stream.take(query)):
            Thread(target=self._ask_singly, args=[query], name="edgepick-query", daemon=True).start()
        return query.answer

    def end_stream(self, if_idle_seconds: float = 0.0) -> None:
        if self._stream and monotonic() - self._asked_at >= if_idle_seconds:
            self._stream.end()
            self._stream = None

    def close(self) -> None:
        self._channel.close()

    def _ask_singly(self, query: _Query) -> None:
        if (seconds := min(query.decide_by - monotonic(), _LONGEST_CALL_SECONDS)) <= 0:
            return  # its task has fallen back
        answer: pb.DecideResponse | Failure
        try:
            answer = self.stub.Decide(query.request, seconds, self._dialer.metadata)
        except grpc.RpcError as error:
            answer = self._dialer.diagnose(error)
        except ValueError:
            answer = Failure(grpc.StatusCode.UNAVAILABLE, "the channel was closed")
        query.answer.keep(answer)
