"""How long each kind of task runs on this edge. The caller holds the lock."""

from collections import OrderedDict

from edgepick_client.estimates.batch_increment import BatchIncrement
from edgepick_client.estimates.service_time import ServiceTime

MAX_KINDS = 256  # for each handler: bounds the memory, as kinds come from the network
# Tasks passed over in a row before a trial. The gap doubles while trials bear the estimate out.
_FIRST_TRIAL_GAP, _LONGEST_TRIAL_GAP = 4, 128


class RunTime:
    """One kind's. An estimate that is too high would stop the runs that correct it, so it is put on trial."""

    def __init__(self) -> None:
        self.increment = BatchIncrement()
        self._service_time = ServiceTime()
        self._passed_over = 0  # since the last run or trial
        self._trial_gap = _FIRST_TRIAL_GAP

    def seconds(self, work: float) -> float | None:
        unit_seconds = self._service_time.seconds
        return None if unit_seconds is None else unit_seconds * work

    def note_passed_over(self) -> None:
        self._passed_over += 1

    def take_trial(self) -> bool:
        """Whether the task that has just arrived is to have the benefit of the doubt."""
        if is_due := self._passed_over >= self._trial_gap:
            self._passed_over = 0
        return is_due

    def add(self, seconds: float, work: float) -> None:
        self._service_time.add(seconds / work)
        self._passed_over = 0

    def end_trial(self, *, was_too_high: bool) -> None:
        if was_too_high:
            self._service_time.forget()
        self._trial_gap = _FIRST_TRIAL_GAP if was_too_high else min(2 * self._trial_gap, _LONGEST_TRIAL_GAP)


class RunTimes:
    """One handler's, for the kinds and splits that it saw last. None is the kind of tasks with no context."""

    def __init__(self) -> None:
        self._kinds: OrderedDict[tuple[str | None, str], RunTime] = OrderedDict()

    def of(self, kind: str | None, split: str = "") -> RunTime:
        if (key := (kind, split)) not in self._kinds:
            self._kinds[key] = RunTime()
            if len(self._kinds) > MAX_KINDS:
                self._kinds.popitem(last=False)
        self._kinds.move_to_end(key)
        return self._kinds[key]
