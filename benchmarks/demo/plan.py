"""The demo's machines, its tasks, and when they arrive."""

import random
from collections.abc import Iterator
from typing import NamedTuple


class Machine(NamedTuple):
    workers: int
    sentence_ms: float


class Kind(NamedTuple):
    tokens: int
    work: int  # in sentences
    share: float  # of all tasks
    deadline_ms: int


class Phase(NamedTuple):
    name: str
    start: int
    end: int
    demand: float  # the work on offer, over what all the edges can serve
    frozen: bool = False


class Arrival(NamedTuple):
    seconds: float
    device: str
    kind: str


EDGES = {"fast": Machine(2, 60), "middling": Machine(2, 120), "slow": Machine(1, 180)}
ROBOTS = {f"robot-{number}": Machine(1, 300) for number in range(3)}
DEVICES = [*ROBOTS, *(f"camera-{number}" for number in range(3))]  # a camera has no model server
KINDS = {"sentence": Kind(12, 1, 0.75, 500), "passage": Kind(48, 4, 0.25, 1500)}
FROZEN_EDGE = "fast"

WARM_UP = Phase("warm-up", -4, 0, 0.6)  # not counted
PHASES = [
    Phase("normal", 0, 8, 0.6),
    Phase("overload", 8, 22, 1.75),
    Phase("normal", 22, 26, 0.6),
    Phase("fastest edge frozen", 26, 40, 0.6, frozen=True),
    Phase("edge back", 40, 46, 0.6),
]


def run_ms(machine: Machine) -> dict[str, float]:
    return {name: kind.work * machine.sentence_ms for name, kind in KINDS.items()}


def arrivals() -> Iterator[Arrival]:
    """A Poisson process, and the same one each time."""
    draw, shares = random.Random(0), [kind.share for kind in KINDS.values()]
    sentences_per_second = sum(1e3 * edge.workers / edge.sentence_ms for edge in EDGES.values())
    capacity = sentences_per_second / sum(kind.share * kind.work for kind in KINDS.values())
    for phase in WARM_UP, *PHASES:
        seconds = float(phase.start)
        while (seconds := seconds + draw.expovariate(phase.demand * capacity)) < phase.end:
            yield Arrival(seconds, draw.choice(DEVICES), draw.choices(list(KINDS), shares)[0])
