"""Random production sites to test policies on. They share no code with the fleets that training draws.

Time is continuous, late tasks run on, tasks come in mixed sizes, and their stated work is noisy.

Demand is the work on offer over what the edges can serve, as if no device ran a task itself: the sum, over
kinds, of the rate at which a kind arrives over the rate at which the edges could serve it alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.quality.unseen_fleets import Dice, Table, around
from edgepick_simulator.scenario.loading import Scenario, make_scenario

FLEETS = 200  # in each family
IMPORTANCE = 20
FEWEST_DEADLINES = 15  # an episode lasts this many of its longest, so that its start and end count for little
MOST_WORK = 0.25  # of a kind's deadline, on the fastest edge. With the limits below, an idle site is in time.


class Family(NamedTuple):
    demand: tuple[float, float]
    sharing: str
    important_every: int = 0  # one fleet in this many has an important kind


FAMILIES = {
    "within capacity": Family((0.6, 0.9), "fifo"),
    "overload": Family((1.3, 2.5), "fifo"),
    "overload with importance": Family((1.3, 2.5), "fifo", important_every=1),
    "overload on deadline edges": Family((1.3, 2.5), "deadline", important_every=2),
}


class Kind(NamedTuple):
    share: float  # of all tasks
    deadline: float
    work: float  # seconds on an edge of speed 1
    edge_seconds: list[float]  # on each edge


@dataclass
class Site:
    workers: list[int]  # of each edge
    kinds: list[Kind]  # the lightest first, which has the shortest deadline
    rate: float  # tasks a second, from all devices
    tasks: int

    @property
    def duration(self) -> float:
        return self.tasks / self.rate


def planned_demand(family: str, number: int) -> float:
    return Dice(f"demand of {family} {number}").uniform(*FAMILIES[family].demand)


def production_fleet(family: str, number: int, *, asking_ms: float = 0, may_drop: bool = True) -> Scenario:
    """The keywords change nothing else, so that variants of a fleet meet the same tasks."""
    dice, demand = Dice(f"{family} {number}"), planned_demand(family, number)
    site = _draw_site(dice, demand)
    deadline, uplink_mbps = site.kinds[0].deadline, dice.scale(10, 300)
    devices = _devices(dice, site, uplink_mbps)
    count = sum(group["count"] for group in devices)
    tasks = [
        {"name": f"kind{k}", "may_drop": may_drop}
        | _arrivals(dice, site, kind, count)
        | _payload(dice, kind, uplink_mbps)
        | _work(dice, kind)
        for k, kind in enumerate(site.kinds)
    ]
    _add_local_times(dice, site, devices, tasks)
    tables = {
        "duration_seconds": site.duration,
        "late_tasks": "run",
        "query_round_trip_ms": asking_ms,
        "load_period_seconds": dice.choice((0.1, min(max(deadline * dice.scale(0.1, 1), 0.01), 1))),
        "devices": devices,
        "edges": _edges(dice, site, FAMILIES[family].sharing),
        "tasks": tasks,
    }
    notes = [
        f"demand {demand:.0%}",
        f"{count} devices",
        f"{len(site.workers)} edges",
        f"{len(tasks)} kinds",
        f"deadline {deadline:.2g} s",
    ]
    if (every := FAMILIES[family].important_every) and number % every == 0:
        important = dice.choice(tasks)
        important["importance"] = IMPORTANCE
        notes.append(f"{important['name']} is important")
    return make_scenario(tables, f"{family} {number}: {', '.join(notes)}")


def _draw_site(dice: Dice, demand: float) -> Site:
    """Draws again where so many tasks come in a deadline that a few thousand are over too soon."""
    edges, kinds, tasks = round(dice.scale(2.6, 12.4)), dice.randint(2, 4), dice.randint(3200, 4800)
    while True:
        workers = [dice.choice((1, 1, 1, 2, 2, 3, 4, 8)) for _ in range(edges)]
        drawn = _draw_kinds(dice, kinds, [1.0, *(dice.scale(0.3, 1) for _ in workers[1:])])
        seconds_a_task = sum(
            kind.share
            / sum(count / seconds for count, seconds in zip(workers, kind.edge_seconds, strict=True))
            for kind in drawn
        )
        site = Site(workers, drawn, demand / seconds_a_task, tasks)
        if site.duration >= FEWEST_DEADLINES * max(kind.deadline for kind in drawn):
            return site


def _draw_kinds(dice: Dice, count: int, speeds: list[float]) -> list[Kind]:
    """Heavier kinds are rarer, and get more time, though less than in proportion."""
    deadline, heaviest = dice.scale(0.03, 5), dice.scale(3, 30)
    lightest = deadline * dice.scale(0.04, 0.2)
    sizes = sorted([1, heaviest, *(dice.scale(1, heaviest) for _ in range(count - 2))])
    weights = [size ** -dice.uniform(0.3, 1.2) * dice.scale(0.6, 1.6) for size in sizes]
    return [
        Kind(
            weight / sum(weights),
            max(deadline * size ** dice.uniform(0.3, 0.9), lightest * size / MOST_WORK),
            lightest * size,
            # Some hardware suits some kinds better.
            [lightest * size / speed * dice.scale(0.85, 1.15) for speed in speeds],
        )
        for size, weight in zip(sizes, weights, strict=True)
    ]


def _edges(dice: Dice, site: Site, sharing: str) -> list[Table]:
    farthest_ms = min(40, 100 * site.kinds[0].deadline)
    return [
        {
            "name": f"edge{e}",
            "workers": workers,
            "sharing": sharing,
            "round_trip_ms": dice.scale(0.5, farthest_ms),
        }
        for e, workers in enumerate(site.workers)
    ]


def _devices(dice: Dice, site: Site, uplink_mbps: float) -> list[Table]:
    """A group that can run nothing, and one or two that can run some kinds."""
    in_a_deadline = site.rate * sum(kind.share * kind.deadline for kind in site.kinds)
    count = max(6, round(in_a_deadline / dice.scale(0.4, 3)))
    able = dice.split(max(1, round(count * dice.uniform(0.15, 0.7))), dice.randint(1, 2))
    groups = {"thin": count - sum(able)} | {f"able{i}": members for i, members in enumerate(able)}
    return [
        {
            "name": name,
            "count": members,
            "uplink_mbps": around(uplink_mbps * dice.scale(0.75, 2), dice.choice((0, 0.1, 0.3))),
            "downlink_mbps": 2 * uplink_mbps,
        }
        for name, members in groups.items()
    ]


def _arrivals(dice: Dice, site: Site, kind: Kind, devices: int) -> Table:
    """A pattern is used only where an episode holds enough of it to come near the planned demand."""
    rate, tasks = site.rate * kind.share / devices, site.tasks * kind.share
    pattern, burst = dice.choice(("poisson", "poisson", "periodic", "bursts")), dice.randint(2, 6)
    if pattern == "periodic":
        return {
            "arrivals": "periodic",
            "rate_per_second": rate,
            "jitter_seconds": dice.choice((0, 0.05, 0.3)) * min(1 / rate, kind.deadline),
            "in_step": dice.chance(0.15) and tasks > 30 * devices,
        }
    uneven = {"rate_per_second": around(rate, dice.choice((0, 0.5)) if devices >= 40 else 0)}
    if pattern == "bursts" and tasks > 200 * burst:
        seconds = kind.deadline * dice.scale(0.3, 3)
        return uneven | {"arrivals": "bursts", "burst_size": burst, "burst_seconds": seconds}
    return uneven


def _payload(dice: Dice, kind: Kind, uplink_mbps: float) -> Table:
    in_a_deadline = kind.deadline * uplink_mbps
    return {
        "deadline_seconds": kind.deadline,
        "size_mbit": around(in_a_deadline * dice.scale(0.005, 0.1), dice.uniform(0, 0.3)),
        "result_mbit": in_a_deadline * dice.scale(0.0005, 0.04),
    }


def _work(dice: Dice, kind: Kind) -> Table:
    return {
        "run_ms": {f"edge{e}": 1e3 * seconds for e, seconds in enumerate(kind.edge_seconds)},
        "run_scale": around(1, dice.uniform(0.1, 0.6)),
        "work_noise": dice.uniform(1.1, 1.6),
    }


def _add_local_times(dice: Dice, site: Site, devices: list[Table], tasks: list[Table]) -> None:
    """An able group runs the lightest kind and perhaps others, though not always within their deadlines."""
    for group in devices[1:]:
        slowdown = dice.scale(3, 15)
        for kind, task in zip(site.kinds, tasks, strict=True):
            if kind is site.kinds[0] or dice.chance(0.5):
                task["run_ms"][group["name"]] = around(1e3 * kind.work * slowdown * dice.scale(0.7, 1.4), 0.1)
