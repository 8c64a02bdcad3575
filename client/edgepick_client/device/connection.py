"""A device's connection to the service. No method but `close` waits for the network."""

import logging
from collections import deque
from concurrent.futures import Future, wait
from math import inf
from random import SystemRandom
from threading import Event, Lock, Thread
from time import monotonic, sleep
from typing import Protocol

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.device.calls import BUSY_GAP_SECONDS, Calls
from edgepick_client.errors import CredentialError, InvalidQuery
from edgepick_client.estimates.service_time import ServiceTime
from edgepick_client.transport.interface import Answer, CallError, Cause, Channel, Dialer
from edgepick_client.transport.line import Line
from edgepick_client.transport.outage_log import OutageLog
from edgepick_client.values import Fallback

MAX_WAITING_OUTCOMES = 4096  # bounds the memory that an outage takes
_MAX_BATCH = 1024  # the most outcomes that the service takes in one call
_REPORT_PERIOD_SECONDS = 0.5  # so that a busy device's outcomes share a call
_SHORTEST_TURN_SECONDS = 0.02  # so that a burst of urgent outcomes shares one too
_LIST_RETRY_SECONDS = 2.0
_LAST_ANSWER_SECONDS = 0.5  # that `close` waits for the answers that outcomes are held for
_CALL_SECONDS = 2.0  # for probes, reports and lists, which no task waits for
# Between probes: short enough to miss few tasks after a blip, and to notice a restart soon.
_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS = 0.02, 1.5
_LEAST_JITTER = 0.5  # of the backoff, so that a site's devices do not all probe at once
_SETTLING_SECONDS = 2.0  # for edges to find a restarted service
_BUDGET_MARGIN = 2.0  # a slow service is asked again with a budget this many times one that was too short
_FAIR_WAIT_SHARE = 0.5  # of the budget: a service that was given less is not to blame for being slow
_log = logging.getLogger("edgepick")
_jitter = SystemRandom()  # an application may seed `random` alike on every device

_Ended = tuple[pb.Outcome, float]  # and the monotonic time at which its task ended


class Directory(Protocol):
    """Keeps a device's list of edges. The connection's thread calls it, with the monotonic time."""

    def wanted(self, now: float) -> pb.ListEdgesRequest | None:
        """The request to make now, if any. After a call that failed, it is asked again a little later."""

    def take(self, request: pb.ListEdgesRequest, response: pb.ListEdgesResponse, now: float) -> None: ...


class Connection:
    """Sends queries while the service is well. Otherwise a thread probes it, so that no task has to."""

    def __init__(self, dialer: Dialer, site_id: str, directory: Directory | None = None) -> None:
        self.lost_outcomes = 0
        self._dialer, self._site_id, self._directory = dialer, site_id, directory
        self._lock = Lock()
        self._line = Line(dialer, self._use)
        self._calls = Calls(self._line.channel)
        self._outcomes: deque[_Ended] = deque(maxlen=MAX_WAITING_OUTCOMES)
        self._held: dict[Future[Answer], tuple[_Ended, bool]] = {}  # for an answer, and whether urgent
        self._report_after = self._list_after = -inf  # a call that failed is not made again at once
        self._outage: Fallback | None = None  # why tasks fall back without asking, if they do
        self._too_short_seconds = 0.0  # in an outage, the longest wait that brought no answer
        self._outage_log = OutageLog()
        self._refusal: str | None = None
        self._failed_probe_seconds = 0.0  # it counts towards the backoff
        self._backoff_seconds = 0.0  # before the next probe; it grows until a query is answered
        self._round_trip = ServiceTime()
        self._returned_at = -inf
        self._closed = False
        self._sends_no_more = False  # once `close` has made its last try
        self._wake = Event()
        self._thread = Thread(target=self._probe_and_report, name="edgepick-connection", daemon=True)
        self._thread.start()

    @property
    def round_trip_seconds(self) -> float:
        """The usual wait for an answer, or 0 before the first."""
        return self._round_trip.seconds or 0.0

    @property
    def is_well(self) -> bool:
        return not (self._outage or self._refusal or self._closed)

    def note_round_trip(self, seconds: float) -> None:
        with self._lock:
            self._round_trip.add(seconds)

    def has_just_returned(self, now: float) -> bool:
        """Whether the service was down a moment ago."""
        return now - self._returned_at < _SETTLING_SECONDS

    def ask(
        self, request: pb.DecideRequest, budget_seconds: float, decide_by: float
    ) -> Future[Answer] | Fallback:
        """The answer to come, or why it is not worth waiting for."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the device is closed")
            if self._refusal:
                raise CredentialError(self._refusal)
            # A service too slow for one kind of task may be quick enough for another.
            if self._outage and budget_seconds <= _BUDGET_MARGIN * self._too_short_seconds:
                return self._outage
            return self._calls.ask(request, decide_by)

    def collect(
        self, answer: Answer | None, waited_seconds: float, budget_seconds: float
    ) -> pb.DecideResponse | Fallback:
        """`answer` is None if none came in time. Raises if the query or the credentials are at fault."""
        if isinstance(answer, pb.DecideResponse):
            if self._outage is None:
                self._backoff_seconds = 0.0
            return answer
        if refusal := self._refusal:  # found by a probe meanwhile
            raise CredentialError(refusal)
        if answer is None or answer.cause is Cause.TIMED_OUT:
            if waited_seconds < budget_seconds * _FAIR_WAIT_SHARE:  # the device itself used the budget up
                return "slow"
            silence = CallError(Cause.TIMED_OUT, "no answer", f"waited {waited_seconds:.3f} s")
            return self._note_outage("slow", silence, budget_seconds)
        if answer.cause is Cause.INVALID_REQUEST:
            raise InvalidQuery(answer.details)
        outage = self._note_failure(answer)
        if answer.is_refusal:
            raise CredentialError(self._describe_refusal(answer))
        return outage

    def report(self, outcome: pb.Outcome, *, urgent: bool = False) -> None:
        """An urgent outcome is sent at once, with any that are waiting."""
        with self._lock:
            self._keep((outcome, monotonic()))
        self._pass_on(urgent)

    def report_after(self, answer: Future[Answer], outcome: pb.Outcome, *, urgent: bool = False) -> None:
        """For a query that may be on its way. If the outcome overtook it, its booking would never end."""
        with self._lock:
            self._held[answer] = (outcome, monotonic()), urgent
        answer.add_done_callback(self._stop_holding)

    def wake(self) -> None:
        """Has the thread send outcomes and ask the directory now. It does not hurry an outage's probes."""
        if self._outage is None:
            self._wake.set()

    def close(self) -> None:
        """Sends the outcomes that are left, unless the service is down. Counts and logs any that it loses."""
        with self._lock:
            held = [*self._held]
        wait(held, 0 if self._outage == "down" else _LAST_ANSWER_SECONDS)
        for answer in held:
            self._stop_holding(answer)
        with self._lock:
            self._closed = True
            self._calls.end_stream()
        self._wake.set()
        self._thread.join()
        self._line.close()
        self._sends_no_more = True
        self._abandon_outcomes()

    def _keep(self, ended: _Ended) -> None:
        self.lost_outcomes += len(self._outcomes) == MAX_WAITING_OUTCOMES
        self._outcomes.append(ended)

    def _pass_on(self, urgent: bool) -> None:
        if self._sends_no_more:
            self._abandon_outcomes()
        elif urgent:
            self.wake()

    def _stop_holding(self, answer: Future[Answer]) -> None:
        with self._lock:
            if answer not in self._held:
                return
            ended, urgent = self._held.pop(answer)
            if answer.done() and isinstance(response := answer.result(), pb.DecideResponse):
                ended[0].decision_id = response.decision_id
            self._keep(ended)
        self._pass_on(urgent)

    def _abandon_outcomes(self) -> None:
        with self._lock:
            unsent = len(self._outcomes)
            self.lost_outcomes += unsent
            self._outcomes.clear()
        if unsent:
            _log.warning(
                "outcomes unsent as the device closed: %d (%d lost in all)", unsent, self.lost_outcomes
            )

    def _describe_refusal(self, failure: CallError) -> str:
        return f"the credentials for {self._dialer.target} failed ({failure})"

    def _note_failure(self, failure: CallError) -> Fallback:
        refusal = self._describe_refusal(failure) if failure.is_refusal else None
        outage: Fallback = "overloaded" if failure.cause is Cause.OVERLOADED else "down"
        return self._note_outage(outage, failure, inf, refusal)

    def _note_outage(
        self, outage: Fallback, why: CallError, too_short_seconds: float, refusal: str | None = None
    ) -> Fallback:
        with self._lock:
            is_new = self._outage is None
            self._too_short_seconds = max(too_short_seconds, 0.0 if is_new else self._too_short_seconds)
            self._outage, self._refusal = outage, refusal or self._refusal
        if is_new:
            self._wake.set()
        if not refusal:  # which is raised instead
            message = f"deciding locally: the service at {self._dialer.target} is {outage} ({why})"
            self._outage_log.note(message, why.cause)
        return outage

    def _probe_and_report(self) -> None:
        self._probe()  # connects before the first task needs it
        while not self._closed:
            if self._outage in (None, "slow") and monotonic() >= self._report_after:
                self._send_outcomes()
            if self._outage in (None, "slow") and monotonic() >= self._list_after:
                self._list_edges()
            if self._outage:
                self._backoff_seconds = min(
                    max(2 * self._backoff_seconds, _FIRST_BACKOFF_SECONDS), _LONGEST_BACKOFF_SECONDS
                )
                gap_seconds = self._backoff_seconds * _jitter.uniform(_LEAST_JITTER, 1)
                self._sleep(max(0.0, gap_seconds - self._failed_probe_seconds))
                if not self._closed:
                    self._probe()
            else:
                began_at = monotonic()
                self._sleep(_REPORT_PERIOD_SECONDS)
                sleep(max(0.0, began_at + _SHORTEST_TURN_SECONDS - monotonic()))
            with self._lock:
                self._calls.end_stream(if_idle_seconds=BUSY_GAP_SECONDS)
        if self._outage != "down":
            self._send_outcomes()

    def _sleep(self, seconds: float) -> None:
        self._wake.wait(seconds)
        self._wake.clear()

    def _probe(self) -> None:
        began_at, self._failed_probe_seconds = monotonic(), 0.0
        try:
            self._line.call(lambda channel: channel.probe(_CALL_SECONDS))
        except CallError as failure:
            self._failed_probe_seconds = monotonic() - began_at
            if not failure.is_refusal:
                self._refusal = None
            self._note_failure(failure)
            return
        with self._lock:
            self._refusal = None
            if self._outage == "slow":  # few queries are answered, and asking ahead needs the round trip
                self._round_trip.add(monotonic() - began_at)
            if monotonic() - began_at <= self._too_short_seconds:
                if self._outage == "down":
                    self._returned_at = monotonic()
                self._outage = None
                self._outage_log.end()
                self._report_after = self._list_after = -inf  # a restarted service relearns from the backlog
            else:
                self._too_short_seconds = max(
                    self._too_short_seconds, (monotonic() - began_at) / _BUDGET_MARGIN
                )

    def _use(self, channel: Channel) -> None:
        with self._lock:
            self._calls.end_stream()
            self._calls = Calls(channel)

    def _list_edges(self) -> None:
        if self._directory is None or (request := self._directory.wanted(monotonic())) is None:
            return
        try:
            response = self._line.channel.list_edges(request, _CALL_SECONDS)
        except CallError as failure:  # no outage by itself
            if failure.is_connection_failure or failure.cause is Cause.TIMED_OUT:
                self._probe()  # or the next task would be the one to find the channel broken
            self._list_after = monotonic() + _LIST_RETRY_SECONDS
        else:
            self._directory.take(request, response, monotonic())

    def _send_outcomes(self) -> None:
        """A batch that fails is kept for later: the service ignores an outcome that it has had before."""
        for _ in range(0, len(self._outcomes), _MAX_BATCH):
            with self._lock:
                batch = [self._outcomes.popleft() for _ in range(min(len(self._outcomes), _MAX_BATCH))]
            request, now = pb.ReportOutcomesRequest(site_id=self._site_id), monotonic()
            for outcome, ended_at in batch:
                request.outcomes.append(outcome)
                request.outcomes[-1].age_seconds = now - ended_at
            try:
                response = self._line.channel.report_outcomes(request, _CALL_SECONDS)
            except CallError as failure:
                self._put_back(batch)
                if failure.is_connection_failure:
                    self._note_failure(failure)
                else:
                    self._report_after = monotonic() + _REPORT_PERIOD_SECONDS
                return
            with self._lock:
                self.lost_outcomes += len(response.errors)

    def _put_back(self, batch: list[_Ended]) -> None:
        with self._lock:
            self.lost_outcomes += max(0, len(batch) + len(self._outcomes) - MAX_WAITING_OUTCOMES)
            self._outcomes = deque([*batch, *self._outcomes], MAX_WAITING_OUTCOMES)
