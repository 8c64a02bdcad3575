"""A StreamDecide call with one query in flight."""

from queue import SimpleQueue
from threading import Event, Thread
from time import monotonic

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_client.transport.credentials import Metadata


class DecisionStream:
    """gRPC's deadlines cover a whole stream. This one may run for hours, so each answer has its own."""

    def __init__(self, channel: grpc.Channel, timeout_seconds: float, metadata: Metadata = ()) -> None:
        self._timeout_seconds = timeout_seconds
        self._requests: SimpleQueue[pb.DecideRequest | None] = SimpleQueue()
        self._call = OffloadingServiceStub(channel).StreamDecide(
            iter(self._requests.get, None), metadata=metadata
        )
        self._asked_at: float | None = None
        self._timed_out = False
        self._closed = Event()
        Thread(target=self._watch, daemon=True).start()

    def ask(self, request: pb.DecideRequest) -> pb.DecideResult:
        """Raises TimeoutError or ConnectionError, after which the stream is of no more use."""
        self._requests.put(request)
        result = self._receive()
        if result is None:
            raise ConnectionError("it ended the stream")
        return result

    def close(self) -> None:
        self._requests.put(None)
        try:
            if self._asked_at is None:
                self._receive()  # lets the server end the call, so that it counts as OK
        except OSError:
            pass  # every answer is already in hand
        finally:
            self._call.cancel()
            self._closed.set()

    def _receive(self) -> pb.DecideResult | None:
        self._asked_at = monotonic()
        try:
            result = next(self._call, None)
        except grpc.RpcError as error:
            if self._timed_out:
                raise TimeoutError(f"no answer in {self._timeout_seconds:g} s") from None
            raise ConnectionError(describe(error)) from None
        self._asked_at = None
        return result

    def _watch(self) -> None:
        while not self._closed.wait(self._timeout_seconds / 10):
            asked_at = self._asked_at
            if asked_at is not None and monotonic() - asked_at > self._timeout_seconds:
                self._timed_out = True
                self._call.cancel()
                return


def describe(error: grpc.RpcError) -> str:
    return f"{error.code().name}: {error.details()}"
