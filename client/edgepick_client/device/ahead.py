"""Asks about tasks just before they come, on a thread of its own. A caller holds the device's lock."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from threading import TIMEOUT_MAX, Condition, Lock, Thread
from time import monotonic

from edgepick_client.device.asking import Asker, Query, budget_of
from edgepick_client.device.recent import Recent
from edgepick_client.errors import CredentialError, InvalidQuery
from edgepick_client.estimates.period import TOLERANCE, Period
from edgepick_client.transport.interface import Answer

MAX_ANNOUNCED = 256
_MOST_PERIODS_AHEAD = 32  # for a period that is far shorter than the round trip
# A query leads its task by this many round trips and jitters, and by the time that a thread may oversleep.
_ROUND_TRIPS, _JITTERS, _WAKING_SECONDS = 1.1, 3.0, 0.002
_LEAST_TOLERANCE_SECONDS = 0.005  # a busy machine holds a task up this long, however short its period
# After that the answer is stale, and the service might blame its place for an outcome that is overdue.
_MOST_TOLERANCE_SECONDS = 0.25
_DEADLINE_SHARE, _SIZE_FACTOR = 0.2, 1.5  # by which a task may differ from the one that was asked about


@dataclass(eq=False, slots=True)
class Booking:
    query: Query
    comes_at: float
    tolerance_seconds: float
    is_announced: bool  # by the application
    answer: Future[Answer] | None = None  # None until it is sent
    asked_at: float = inf
    edge_ids: frozenset[str] | None = None  # in reach when it was sent


class Ahead:
    def __init__(self, asker: Asker, lock: Lock, task_ids: Iterator[str]) -> None:
        self._asker, self._task_ids, self._changed = asker, task_ids, Condition(lock)
        self._periods: Recent[Period] = Recent()  # by kind, as are the next two
        self._steady: dict[str, tuple[Period, Query]] = {}  # with the last task
        self._bookings: dict[str, list[Booking]] = {}
        self._thread: Thread | None = None
        self._wakes_at = inf
        self._closed = False

    @property
    def has_unanswered(self) -> bool:
        return bool(self._bookings) and any(each.answer and not each.answer.done() for each in self._all())

    def expect(self, query: Query, in_seconds: float) -> None:
        """What the application announces replaces what was foreseen for that kind."""
        if self._closed:
            raise RuntimeError("the device is closed")
        if sum(each.is_announced for each in self._all()) >= MAX_ANNOUNCED:
            raise InvalidQuery(f"expect: takes at most {MAX_ANNOUNCED} tasks that have yet to come")
        kind = query.task.kind
        self._steady.pop(kind, None)
        for booking in [each for each in self._bookings.get(kind, ()) if not each.is_announced]:
            self._release(booking)
        booking = Booking(query, monotonic() + in_seconds, _tolerance(in_seconds), is_announced=True)
        self._bookings.setdefault(kind, []).append(booking)
        self._wake_by(self._next_step_at(booking))

    def take(self, query: Query, now: float) -> Booking | None:
        """Notes that a task has come. Gives the booking whose answer it can use, if there is one."""
        kind = query.task.kind
        period = self._periods.use(kind, Period)
        period.add(now)
        bookings = self._bookings.get(kind, [])
        is_announced, taken = False, None
        if bookings:
            is_announced = bookings[0].is_announced  # a kind's are all of one sort
            due = [each for each in bookings if abs(now - each.comes_at) <= each.tolerance_seconds]
            if taken := next((each for each in due if self._suits(each, query)), None):
                self._remove(taken)
            else:  # the later ones are of use while the period holds
                for booking in due[:1] if is_announced or period.is_steady else [*bookings]:
                    self._release(booking)
        if period.is_steady and not is_announced:
            self._steady[kind] = period, query
            self._wake_by(self._next_foreseen(kind, period)[0])
        else:
            self._steady.pop(kind, None)
        return taken

    def close(self) -> None:
        self._closed = True
        for booking in self._all():
            self._release(booking)
        self._changed.notify()

    def _suits(self, booking: Booking, query: Query) -> bool:
        if booking.answer is None or booking.edge_ids != self._asker.writer().edge_ids:
            return False
        # In an outage no task waits.
        return (self._asker.connection.is_well or booking.answer.done()) and _is_like(booking.query, query)

    def _all(self) -> list[Booking]:
        return [booking for bookings in self._bookings.values() for booking in bookings]

    def _remove(self, booking: Booking) -> None:
        kind = booking.query.task.kind
        self._bookings[kind].remove(booking)
        if not self._bookings[kind]:
            del self._bookings[kind]

    def _release(self, booking: Booking) -> None:
        self._remove(booking)
        if booking.answer:
            self._asker.release(booking.query, booking.answer)

    def _lead_seconds(self, margin_seconds: float) -> float:
        return _ROUND_TRIPS * self._asker.connection.round_trip_seconds + margin_seconds + _WAKING_SECONDS

    def _next_step_at(self, booking: Booking) -> float:
        """When to send it, or else when to release it."""
        if booking.answer:
            return booking.comes_at + booking.tolerance_seconds
        return booking.comes_at - self._lead_seconds(_LEAST_TOLERANCE_SECONDS)

    def _next_foreseen(self, kind: str, period: Period) -> tuple[float, float]:
        """When to ask about the first task that has no booking, and when that will come."""
        bookings = self._bookings.get(kind, [])
        if len(bookings) >= _MOST_PERIODS_AHEAD:
            return inf, inf
        booked = round((bookings[-1].comes_at - period.last_at) / period.seconds) if bookings else 0
        comes_at = period.last_at + (max(booked, 0) + 1) * period.seconds
        margin = min(_JITTERS * period.jitter_seconds, _tolerance(period.seconds))
        return comes_at - self._lead_seconds(margin), comes_at

    def _wake_by(self, moment: float) -> None:
        """Waking the thread would hold the task up, and it is usually about to wake by itself."""
        if self._thread is None:
            self._thread = Thread(target=self._keep_time, name="edgepick-ahead", daemon=True)
            self._thread.start()
        elif moment < self._wakes_at - _WAKING_SECONDS / 2:
            self._wakes_at = moment
            self._changed.notify()

    def _keep_time(self) -> None:
        with self._changed:
            while not self._closed:
                self._step(monotonic())
                foreseen = [self._next_foreseen(kind, each)[0] for kind, (each, _) in self._steady.items()]
                self._wakes_at = min([*foreseen, *map(self._next_step_at, self._all())], default=inf)
                self._changed.wait(min(self._wakes_at - monotonic(), TIMEOUT_MAX))

    def _step(self, now: float) -> None:
        for booking in sorted(self._all(), key=lambda each: each.comes_at):
            if now >= booking.comes_at + booking.tolerance_seconds:
                self._release(booking)
                self._steady.pop(booking.query.task.kind, None)  # until its next task
            elif now >= self._next_step_at(booking):
                self._send(booking, now)
        for kind, (period, last) in list(self._steady.items()):
            ask_at, comes_at = self._next_foreseen(kind, period)
            if now >= ask_at:
                query = replace(last, task_id=next(self._task_ids))
                booking = Booking(query, comes_at, _tolerance(period.seconds), is_announced=False)
                self._bookings.setdefault(kind, []).append(booking)
                self._send(booking, now)

    def _send(self, booking: Booking, now: float) -> None:
        asker, query = self._asker, booking.query
        # The device's waits leave out a booking until its task has come, even if it has been answered.
        has_unanswered = asker.turns.is_taken or any(each.answer for each in self._all())
        ahead = max(0.0, booking.comes_at - now)
        budget = ahead + booking.tolerance_seconds + budget_of(query.task)
        with suppress(CredentialError):  # which the task itself will meet
            answer = asker.send(query, now, budget, has_unanswered=has_unanswered, ahead_seconds=ahead)
            if not isinstance(answer, str):
                booking.answer, booking.asked_at, booking.edge_ids = answer, now, asker.writer().edge_ids
                return
        self._remove(booking)
        self._steady.pop(query.task.kind, None)


def _tolerance(period_seconds: float) -> float:
    return min(max(TOLERANCE * period_seconds, _LEAST_TOLERANCE_SECONDS), _MOST_TOLERANCE_SECONDS)


def _is_like(asked: Query, query: Query) -> bool:
    if asked.ruled_out != query.ruled_out or asked.has_outcome != query.has_outcome:
        return False
    one, other = asked.task, query.task
    return one is other or (
        abs(other.deadline_seconds - one.deadline_seconds) <= _DEADLINE_SHARE * one.deadline_seconds
        and (one.importance, one.drop_late, one.splits) == (other.importance, other.drop_late, other.splits)
        and one.local_penalty_seconds == other.local_penalty_seconds
        and one.size_bits / _SIZE_FACTOR <= other.size_bits <= one.size_bits * _SIZE_FACTOR
        and one.work / _SIZE_FACTOR <= other.work <= one.work * _SIZE_FACTOR
    )
