"""Which counts to try next. More edges, or fewer devices, usually help, but that is checked, not assumed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from edgepick_simulator.studies.goals import MET, MISSED, excess

NEIGHBOURS = 2  # on each side of an answer


@dataclass
class Search:
    fewest: bool  # whether the answer is the lowest count that meets the goal, or the highest
    lowest: int
    highest: int
    stated: int  # the scenario's own count
    tried: dict[int, Mapping[str, Any]] = field(default_factory=dict)  # each has "verdict" and "goals"

    @property
    def answer(self) -> int | None:
        met = [count for count, point in self.tried.items() if point["verdict"] == MET]
        return (min if self.fewest else max)(met, default=None)

    @property
    def closest(self) -> int:
        """The count that came nearest to the goal. With no edges there is nothing to learn about them."""

        def misses(count: int) -> list[float]:
            """The worst first. Where one goal or kind is hopeless at every count, the others decide."""
            measures = (one for goal in self.tried[count]["goals"] for one in goal.get("kinds", [goal]))
            return sorted((max(1.0, excess([one])) for one in measures), reverse=True)

        counts = sorted(count for count in self.tried if count) or [0]
        return min(counts, key=misses)

    def beyond(self, answer: int) -> list[int]:
        """The counts tried that would have been better answers, nearest first."""
        better = (count for count in self.tried if (count < answer if self.fewest else count > answer))
        return sorted(better, reverse=self.fewest)

    def first_miss(self, answer: int) -> int | None:
        return next((count for count in self.beyond(answer) if self.tried[count]["verdict"] == MISSED), None)

    @property
    def limit(self) -> int | None:
        """The count that shows why there is no better answer, if the search met one."""
        if (answer := self.answer) is None:
            return self.closest
        return self.first_miss(answer) or next(iter(self.beyond(answer)), None)

    def exceptions(self, answer: int) -> list[int]:
        """The counts that should have been easier than the answer, and yet missed the goal."""
        easier = self.tried.keys() - set(self.beyond(answer))
        return sorted(count for count in easier if self.tried[count]["verdict"] == MISSED)

    def next_counts(self) -> list[int]:
        """Empty once the search is over."""
        if not self.tried:
            return [self.lowest]
        answer, top = self.answer, max(self.tried)
        if top < self.highest and self._should_climb(answer, top):
            return [min(self.highest, max(1, 2 * top))]
        if answer is None:
            return self._around_dip(top)
        # Bisect towards the better answers, and then across any counts that are too close to call.
        beyond, miss = self.beyond(answer), self.first_miss(answer)
        gaps = [(answer, beyond[0])] if beyond else []
        if miss is not None and miss != beyond[0]:
            gaps.append((miss, beyond[beyond.index(miss) - 1]))
        near = range(max(self.lowest, answer - NEIGHBOURS), min(self.highest, answer + NEIGHBOURS) + 1)
        return _middles(gaps) or [count for count in near if count not in self.tried]

    def _should_climb(self, answer: int | None, top: int) -> bool:
        if self.fewest:
            return answer is None
        return top < self.stated or self.tried[top]["verdict"] != MISSED

    def _around_dip(self, top: int) -> list[int]:
        """Where the results get better and then worse again, an answer may lie between two counts."""
        best = self.closest
        if excess(self.tried[best]["goals"], "_high") >= excess(self.tried[top]["goals"], "_low"):
            return []
        below = max((count for count in self.tried if count < best), default=best)
        above = min((count for count in self.tried if count > best), default=best)
        return _middles([(below, best), (best, above)])


def _middles(gaps: list[tuple[int, int]]) -> list[int]:
    return [(one + other) // 2 for one, other in gaps if abs(one - other) > 1]
