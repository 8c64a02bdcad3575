"""A device's line to the service. No method but `close` waits for the network."""

import logging
from collections import deque
from math import inf
from random import SystemRandom
from threading import Event, Lock, Thread
from time import monotonic

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.errors import CredentialError, InvalidQuery
from edgepick_client.transport.calls import BUSY_GAP_SECONDS, Answer, Calls
from edgepick_client.transport.credentials import Dialer, Failure
from edgepick_client.values import Fallback

MAX_WAITING_OUTCOMES = 4096
_MAX_BATCH = 1024
_REPORT_PERIOD_SECONDS = 0.5
_CALL_SECONDS = 2.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 1.5
_log = logging.getLogger("edgepick")
_jitter = SystemRandom()  # an application may seed `random` alike on every device


class Connection:
    """Sends queries while the service is well. Otherwise a thread probes it, so that no task has to."""

    def __init__(self, dialer: Dialer, site_id: str) -> None:
        self.lost_outcomes = 0
        self._dialer, self._site_id = dialer, site_id
        self._lock = Lock()
        self._calls = Calls(dialer)
        self._outcomes: deque[pb.Outcome] = deque(maxlen=MAX_WAITING_OUTCOMES)
        self._trouble: Fallback | None = None
        self._too_short_seconds = 0.0  # in trouble, the longest wait that brought no answer
        self._refusal: str | None = None
        self._pause_seconds = 0.0  # before the next probe; it grows until a query is answered
        self._closed = False
        self._wake = Event()
        self._thread = Thread(target=self._tend, name="edgepick-connection", daemon=True)
        self._thread.start()

    def ask(self, request: pb.DecideRequest, budget_seconds: float, decide_by: float) -> Answer | Fallback:
        """The answer to come, or why it is not worth waiting for."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the device is closed")
            if self._refusal:
                raise CredentialError(self._refusal)
            # A service too slow for one kind of task may be quick enough for another.
            if self._trouble and budget_seconds <= 2 * self._too_short_seconds:
                return self._trouble
            return self._calls.ask(request, decide_by)

    def collect(
        self, answer: Answer, waited_seconds: float, budget_seconds: float
    ) -> pb.DecideResponse | Fallback:
        """Raises if the query or the credentials are at fault."""
        result = answer.value
        if isinstance(result, pb.DecideResponse):
            if self._trouble is None:
                self._pause_seconds = 0.0
            return result
        if refusal := self._refusal:  # found by a probe meanwhile
            raise CredentialError(refusal)
        if result is None or result.code == grpc.StatusCode.DEADLINE_EXCEEDED:
            if waited_seconds < budget_seconds / 2:  # the device itself used the budget up
                return "slow"
            return self._note_trouble("slow", f"no answer in {waited_seconds:.3f} s", budget_seconds)
        if result.code == grpc.StatusCode.INVALID_ARGUMENT:
            raise InvalidQuery(result.details)
        trouble = self._note_failure(result)
        if result.is_refusal:
            raise CredentialError(self._describe_refusal(result))
        return trouble

    def report(self, outcome: pb.Outcome) -> None:
        with self._lock:
            self.lost_outcomes += len(self._outcomes) == MAX_WAITING_OUTCOMES
            self._outcomes.append(outcome)

    def close(self) -> None:
        """Sends the outcomes that are left, unless the service is down."""
        with self._lock:
            self._closed = True
            self._calls.end_stream()
        self._wake.set()
        self._thread.join()

    def _describe_refusal(self, failure: Failure) -> str:
        return f"the credentials for {self._dialer.target} failed ({failure})"

    def _note_failure(self, failure: Failure) -> Fallback:
        refusal = self._describe_refusal(failure) if failure.is_refusal else None
        trouble: Fallback = "overloaded" if failure.code == grpc.StatusCode.RESOURCE_EXHAUSTED else "down"
        return self._note_trouble(trouble, str(failure), inf, refusal)

    def _note_trouble(
        self, trouble: Fallback, why: str, too_short_seconds: float, refusal: str | None = None
    ) -> Fallback:
        with self._lock:
            is_new = self._trouble is None
            self._too_short_seconds = max(too_short_seconds, 0.0 if is_new else self._too_short_seconds)
            self._trouble, self._refusal = trouble, refusal or self._refusal
        if is_new:
            self._wake.set()
            if not refusal:  # which is raised instead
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
            with self._lock:
                self._calls.end_stream(if_idle_seconds=BUSY_GAP_SECONDS)
            if self._trouble in (None, "slow"):
                self._send_outcomes()
        if self._trouble != "down":
            self._send_outcomes()
        self.lost_outcomes += len(self._outcomes)
        self._calls.close()

    def _sleep(self, seconds: float) -> None:
        self._wake.wait(seconds)
        self._wake.clear()

    def _probe(self) -> None:
        began_at = monotonic()
        try:  # an empty batch books nothing
            self._calls.stub.BatchDecide(pb.BatchDecideRequest(), _CALL_SECONDS, self._dialer.metadata)
        except grpc.RpcError as error:
            failure = self._dialer.diagnose(error)
            if not failure.is_refusal:
                self._refusal = None
            if self._note_failure(failure) == "down":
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
        calls = Calls(self._dialer)
        with self._lock:
            old, self._calls = self._calls, calls
        old.close()

    def _send_outcomes(self) -> None:
        """A batch that fails is kept for later: the service ignores an outcome that it has had before."""
        for _ in range(0, len(self._outcomes), _MAX_BATCH):
            with self._lock:
                batch = [self._outcomes.popleft() for _ in range(min(len(self._outcomes), _MAX_BATCH))]
            request = pb.ReportOutcomesRequest(site_id=self._site_id, outcomes=batch)
            try:
                response = self._calls.stub.ReportOutcomes(request, _CALL_SECONDS, self._dialer.metadata)
            except grpc.RpcError as error:
                self._put_back(batch)
                if error.code() == grpc.StatusCode.UNAVAILABLE:
                    self._note_failure(self._dialer.diagnose(error))
                return
            with self._lock:
                self.lost_outcomes += len(response.errors)

    def _put_back(self, batch: list[pb.Outcome]) -> None:
        with self._lock:
            self.lost_outcomes += max(0, len(batch) + len(self._outcomes) - MAX_WAITING_OUTCOMES)
            self._outcomes = deque([*batch, *self._outcomes], MAX_WAITING_OUTCOMES)
