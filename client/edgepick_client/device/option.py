"""A place where a task could run."""

from dataclasses import dataclass

from edgepick_client.values import Task

LOCAL = ""  # the device, among edge ids
SHORTEST_SECONDS = 1e-6  # a query states a speed, which must be finite
_INSTANT_BITS_PER_SECOND = 1e30  # the highest rate that the service takes


@dataclass(slots=True)
class Option:
    """A place for one task, and how long it would take there alone."""

    edge_id: str
    run_seconds: float
    bits_per_second: float = _INSTANT_BITS_PER_SECOND
    round_trip_seconds: float = 0.0
    trial: bool = False  # its times are guessed or understated, to have it tried

    def seconds(self, task: Task) -> float:
        transfer = (task.size_bits + task.result_bits) / self.bits_per_second
        return self.run_seconds + self.round_trip_seconds + transfer

    def understate(self, factor: float) -> None:
        self.run_seconds = max(self.run_seconds * factor, SHORTEST_SECONDS)
        self.round_trip_seconds *= factor
        self.bits_per_second = min(self.bits_per_second / factor, _INSTANT_BITS_PER_SECOND)
