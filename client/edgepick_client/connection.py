"""A device's line to the service. No method but `close` waits for the network."""

import logging
from collections import deque
from concurrent.futures import Future
from math import inf
from queue import SimpleQueue
from random import SystemRandom
from threading import Event, Lock, Thread
from time import monotonic

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_client.credentials import Dialer
from edgepick_client.errors import CredentialError, InvalidQuery
from edgepick_client.gate import promise
from edgepick_client.values import Fallback

MAX_WAITING_OUTCOMES = 4096
_MAX_BATCH = 1024
_REPORT_PERIOD_SECONDS = 0.5
_CALL_SECONDS = 2.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 1.5
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_log = logging.getLogger("edgepick")
_jitter = SystemRandom()  # an application may seed `random` alike on every device

Answer = Future[pb.DecideResult]


class _Stream:
    """One StreamDecide call. Every query gets a result: if the call ends, one with the call's error."""

    def __init__(self, stub: OffloadingServiceStub, dialer: Dialer) -> None:
        self._requests: SimpleQueue[pb.DecideRequest | None] = SimpleQueue()
        self._answers: deque[Answer] = deque()
        self._lock = Lock()
        self._ending: pb.DecideResult | None = None
        self._call = stub.StreamDecide(iter(self._requests.get, None), metadata=dialer.metadata)
        Thread(target=self._read, name="edgepick-answers", daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._ending is not None

    def ask(self, request: pb.DecideRequest) -> Answer:
        answer = promise()
        with self._lock:
            if self._ending is None:
                self._answers.append(answer)
                self._requests.put(request)
            else:
                answer.set_result(self._ending)
        return answer

    def end(self) -> None:
        self._requests.put(None)

    def _read(self) -> None:
        code, details = grpc.StatusCode.UNAVAILABLE, "the service ended the stream"
        try:
            for result in self._call:
                self._answers.popleft().set_result(result)
        except grpc.RpcError as error:
            code, details = error.code(), error.details() or ""
        finally:
            self.end()
            with self._lock:
                self._ending = pb.DecideResult(error=pb.Error(code=code.value[0], message=details))
                while self._answers:
                    self._answers.popleft().set_result(self._ending)


class Connection:
    """Streams queries while the service is well. Otherwise a thread probes it, so that no task has to."""

    def __init__(self, dialer: Dialer, site_id: str) -> None:
        self.lost_outcomes = 0
        self._dialer, self._site_id = dialer, site_id
        self._lock = Lock()
        self._channel = dialer.open()
        self._stub = OffloadingServiceStub(self._channel)
        self._stream: _Stream | None = None
        self._outcomes: deque[pb.Outcome] = deque(maxlen=MAX_WAITING_OUTCOMES)
        self._trouble: Fallback | None = None
        self._too_short_seconds = 0.0  # in trouble, the longest wait that brought no answer
        self._refusal: str | None = None
        self._pause_seconds = 0.0  # before the next probe; it grows until a query is answered
        self._closed = False
        self._wake = Event()
        self._thread = Thread(target=self._tend, name="edgepick-connection", daemon=True)
        self._thread.start()

    def ask(self, request: pb.DecideRequest, budget_seconds: float) -> Answer | Fallback:
        """The answer to come, or why it is not worth waiting for."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the device is closed")
            if self._refusal:
                raise CredentialError(self._refusal)
            # A service too slow for one kind of task may be quick enough for another.
            if self._trouble and budget_seconds <= 2 * self._too_short_seconds:
                return self._trouble
            if self._stream is None or self._stream.ended:
                self._stream = _Stream(self._stub, self._dialer)
            return self._stream.ask(request)

    def collect(
        self, answer: Answer, waited_seconds: float, budget_seconds: float
    ) -> pb.DecideResponse | Fallback:
        """Raises if the query or the credentials are at fault."""
        if not answer.done():
            if waited_seconds < budget_seconds / 2:  # the device itself used the budget up
                return "slow"
            return self._note_trouble("slow", f"no answer in {waited_seconds:.3f} s", budget_seconds)
        result = answer.result()
        if result.HasField("decision"):
            if self._trouble is None:
                self._pause_seconds = 0.0
            return result.decision
        code, details = _CODES.get(result.error.code, grpc.StatusCode.UNKNOWN), result.error.message
        if code == grpc.StatusCode.INVALID_ARGUMENT:
            raise InvalidQuery(details)
        trouble = self._note_failure(code, details)
        if self._dialer.is_refusal(code, details):
            raise CredentialError(self._describe_refusal(code, details))
        return trouble

    def report(self, outcome: pb.Outcome) -> None:
        with self._lock:
            self.lost_outcomes += len(self._outcomes) == MAX_WAITING_OUTCOMES
            self._outcomes.append(outcome)

    def close(self) -> None:
        """Sends the outcomes that are left, unless the service is down."""
        with self._lock:
            self._closed = True
            if self._stream:
                self._stream.end()
        self._wake.set()
        self._thread.join()

    def _describe_refusal(self, code: grpc.StatusCode, details: str | None) -> str:
        return f"the credentials for {self._dialer.target} failed ({self._dialer.describe(code, details)})"

    def _note_failure(self, code: grpc.StatusCode, details: str | None) -> Fallback:
        refused = self._dialer.is_refusal(code, details)
        self._refusal = self._describe_refusal(code, details) if refused else None
        trouble: Fallback = "overloaded" if code == grpc.StatusCode.RESOURCE_EXHAUSTED else "down"
        return self._note_trouble(trouble, self._dialer.describe(code, details), inf)

    def _note_trouble(self, trouble: Fallback, why: str, too_short_seconds: float) -> Fallback:
        with self._lock:
            is_new = self._trouble is None
            self._too_short_seconds = max(too_short_seconds, 0.0 if is_new else self._too_short_seconds)
            self._trouble = trouble
        if is_new:
            self._wake.set()
            if not self._refusal:  # which is raised instead
                _log.warning(
                    "deciding locally: the service at %s is %s (%s)", self._dialer.target, trouble, why
                )
        return trouble

    def _tend(self) -> None:
        self._probe()  # connects before the first task needs it
        while not self._closed:
            if self._trouble:
                self._pause_seconds = min(
                    max(2 * self._pause_seconds, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS
                )
                self._sleep(self._pause_seconds * _jitter.uniform(0.5, 1))
                if not self._closed:
                    self._probe()
            else:
                self._sleep(_REPORT_PERIOD_SECONDS)
            if self._trouble in (None, "slow"):
                self._send_outcomes()
        if self._trouble != "down":
            self._send_outcomes()
        self.lost_outcomes += len(self._outcomes)
        self._channel.close()

    def _sleep(self, seconds: float) -> None:
        self._wake.wait(seconds)
        self._wake.clear()

    def _probe(self) -> None:
        began_at = monotonic()
        try:  # an empty batch books nothing
            self._stub.BatchDecide(pb.BatchDecideRequest(), _CALL_SECONDS, self._dialer.metadata)
        except grpc.RpcError as error:
            if self._note_failure(error.code(), error.details()) == "down":
                self._redial()
            return
        with self._lock:
            self._refusal = None
            if monotonic() - began_at <= self._too_short_seconds:
                self._trouble = None
            else:
                self._too_short_seconds = max(self._too_short_seconds, (monotonic() - began_at) / 2)

    def _redial(self) -> None:
        """A new channel connects at once, where the old one would back off or trust a dead connection."""
        channel = self._dialer.open()
        with self._lock:
            old, self._channel = self._channel, channel
            self._stub, self._stream = OffloadingServiceStub(channel), None
        old.close()

    def _send_outcomes(self) -> None:
        """A batch is sent once: if its call fails, the service may have counted it all the same."""
        for _ in range(0, len(self._outcomes), _MAX_BATCH):
            with self._lock:
                batch = [self._outcomes.popleft() for _ in range(min(len(self._outcomes), _MAX_BATCH))]
            request = pb.ReportOutcomesRequest(site_id=self._site_id, outcomes=batch)
            try:
                lost = len(self._stub.ReportOutcomes(request, _CALL_SECONDS, self._dialer.metadata).errors)
            except grpc.RpcError:
                lost = len(batch)
            with self._lock:
                self.lost_outcomes += lost
            if lost == len(batch):
                return
