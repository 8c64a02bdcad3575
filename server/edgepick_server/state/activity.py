"""How a site's tasks ended in about the last minute, by edge, by kind and by device."""

from collections import Counter, deque
from dataclasses import dataclass, field
from math import ceil, log

from edgepick_policy.jit.draws import id_key

RESULTS = MET, LATE, FAILED, GIVEN_UP, RETRIED = "met", "late", "failed", "given_up", "retried"
OTHER = "other"  # stands for all the names past a limit
MAX_NAMES = 64  # of kinds, and of edges
_MAX_DEVICES = 1000  # in a period. The second half is kept for those that miss deadlines.
_PERIOD_SECONDS, _PERIODS = 10.0, 6
_BUCKET_RATIO, _SHORTEST_SECONDS, _LONGEST_SECONDS = 1.2, 1e-4, 1e5
_TALLY_BYTES, _NAME_BYTES = 1200, 400


@dataclass(slots=True)
class Tally:
    results: Counter[str] = field(default_factory=Counter)
    delay_seconds: float = 0.0  # in all
    delays: Counter[int] = field(default_factory=Counter)  # by the power of _BUCKET_RATIO above each

    @property
    def ended(self) -> int:
        return self.results.total() - self.results[RETRIED]

    @property
    def missed(self) -> int:
        return self.ended - self.results[MET]

    def merge(self, other: "Tally") -> None:
        for result, count in other.results.items():  # several times quicker than `update`
            self.results[result] += count
        for power, count in other.delays.items():
            self.delays[power] += count
        self.delay_seconds += other.delay_seconds

    def delay_at(self, share: float) -> float:
        """The quantile. There must be some delays."""
        left = share * self.delays.total()
        for power in sorted(self.delays):
            if (left := left - self.delays[power]) <= 0:
                break
        return _BUCKET_RATIO ** (power - 0.5)


@dataclass(slots=True)
class Period:
    began_at: float
    places: dict[str | None, Tally] = field(default_factory=dict)  # by edge; "" is the device, None nowhere
    kinds: dict[str, Tally] = field(default_factory=dict)
    devices: dict[str, Tally] = field(default_factory=dict)


class Activity:
    def __init__(self) -> None:
        self.kind_names: dict[int, str] = {}  # by key, as a decision keeps only that
        self.kinds: set[str] = set()
        self._periods: deque[Period] = deque(maxlen=_PERIODS)

    @property
    def size_bytes(self) -> int:
        tallies = sum(len(each.places) + len(each.kinds) + len(each.devices) for each in self._periods)
        return _TALLY_BYTES * tallies + _NAME_BYTES * len(self.kinds)

    @property
    def edge_ids(self) -> set[str]:
        """Those that have had tasks. Another thread may call this."""
        return {place for period in tuple(self._periods) for place in tuple(period.places) if place}

    def note_kind(self, kind: str) -> None:
        if len(self.kinds) < MAX_NAMES:
            self.kinds.add(kind)
            self.kind_names[id_key(kind)] = kind

    def add(
        self, place: str | None, kind: str, device_id: str, result: str, delay: float, now: float
    ) -> None:
        if not self._periods or now - self._periods[-1].began_at >= _PERIOD_SECONDS:
            self._periods.append(Period(now))
        period = self._periods[-1]
        if place and place not in period.places and len(period.places) >= MAX_NAMES:
            place = OTHER
        has_result = result in (MET, LATE)
        power = ceil(log(min(max(delay, _SHORTEST_SECONDS), _LONGEST_SECONDS), _BUCKET_RATIO))
        for tally in (
            period.places.get(place) or period.places.setdefault(place, Tally()),
            period.kinds.get(kind) or period.kinds.setdefault(kind, Tally()),
        ):
            tally.results[result] += 1
            if has_result:
                tally.delay_seconds += delay
                tally.delays[power] += 1
        if device_id in period.devices or len(period.devices) < _MAX_DEVICES // (2 if result == MET else 1):
            (period.devices.get(device_id) or period.devices.setdefault(device_id, Tally())).results[
                result
            ] += 1

    def window(self, now: float) -> Period:
        """All the recent periods as one."""
        recent = [each for each in self._periods if now - each.began_at <= _PERIODS * _PERIOD_SECONDS]
        whole = Period(recent[0].began_at if recent else now)
        for period in recent:
            for part in ("places", "kinds", "devices"):
                merged = getattr(whole, part)
                for name, tally in getattr(period, part).items():
                    (merged.get(name) or merged.setdefault(name, Tally())).merge(tally)
        return whole

    def expire(self, now: float) -> None:
        while self._periods and now - self._periods[0].began_at > _PERIODS * _PERIOD_SECONDS:
            self._periods.popleft()
        if len(self.kinds) == MAX_NAMES:  # those with no tasks make room
            self.kinds = {kind for period in self._periods for kind in period.kinds} & self.kinds
            self.kind_names = {id_key(kind): kind for kind in self.kinds}

    def forget_half(self) -> None:
        for _ in range((len(self._periods) + 1) // 2):
            self._periods.popleft()
        if not self._periods:
            self.kinds, self.kind_names = set(), {}
