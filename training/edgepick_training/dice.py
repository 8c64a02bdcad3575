"""The draws that random fleets are made of."""

from typing import Any

import numpy as np

Table = dict[str, Any]


class Dice:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def chance(self, share: float) -> bool:
        return bool(self._rng.random() < share)

    def scale(self, low: float, high: float) -> float:
        """Evenly on a log scale."""
        return float(low * (high / low) ** self._rng.random())

    def mostly(self, usual: tuple[float, float], widest: tuple[float, float]) -> float:
        return self.scale(*(usual if self.chance(0.7) else widest))

    def whole(self, low: int, high: int) -> int:
        return int(self.scale(low, high + 1))

    def one_of(self, *options: Any) -> Any:
        return options[self._rng.integers(len(options))]

    def around(self, mean: float, widest: float, share: float = 0.5) -> list[float]:
        """A quantity with this mean, which varies in `share` of the draws."""
        spread = widest * self._rng.random() if self.chance(share) else 0.0
        return [mean * (1 - spread), mean * (1 + spread)]
