"""A stream of queries with one in flight."""

from threading import Event, Thread
from time import monotonic

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.transport.interface import Answer, CallError, Channel

_CHECKS_PER_TIMEOUT = 10  # so that a time-out is noticed at most a tenth late


class DecisionStream:
    """A stream may run for hours, so the time-out is on each answer and not on the whole call."""

    def __init__(self, channel: Channel, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._stream = channel.open_stream()
        self._asked_at: float | None = None
        self._timed_out = False
        self._closed = Event()
        Thread(target=self._watch, daemon=True).start()

    def ask(self, request: pb.DecideRequest) -> Answer:
        """Raises TimeoutError or ConnectionError, after which the stream is of no more use."""
        self._stream.send(request)
        answer = self._receive()
        if answer is None:
            raise ConnectionError("it ended the stream")
        return answer

    def close(self) -> None:
        self._stream.end()
        try:
            if self._asked_at is None:
                self._receive()  # lets the server end the call, so that it counts as OK
        except OSError:
            pass  # every answer is already in hand
        finally:
            self._stream.cancel()
            self._closed.set()

    def _receive(self) -> Answer | None:
        self._asked_at = monotonic()
        try:
            answer = self._stream.receive()
        except CallError as error:
            if self._timed_out:
                raise TimeoutError(f"no answer in {self._timeout_seconds:g} s") from None
            raise ConnectionError(str(error)) from None
        self._asked_at = None
        return answer

    def _watch(self) -> None:
        while not self._closed.wait(self._timeout_seconds / _CHECKS_PER_TIMEOUT):
            asked_at = self._asked_at
            if asked_at is not None and monotonic() - asked_at > self._timeout_seconds:
                self._timed_out = True
                self._stream.cancel()
                return
