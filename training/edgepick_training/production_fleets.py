"""Random production sites to train across: mixed kinds of task on queueing edges, often in overload."""

import operator

from edgepick_training.dice import Dice, Table

TASKS_PER_EPISODE = 2000
LEAST_DEADLINES = 12  # of the longest, in an episode


def _edges(dice: Dice, sharing: str, deadline: float) -> list[Table]:
    return [
        {
            "name": f"edge{number}",
            "count": dice.one_of(1, 1, 1, 2, 3),
            "sharing": sharing if dice.chance(0.95) else dice.one_of("fifo", "equal", "deadline"),
            "workers": dice.one_of(1, 1, 2, 2, 4, dice.whole(1, 16)),
            "round_trip_ms": 1e3 * deadline * dice.scale(0.002, 0.12),
        }
        for number in range(dice.one_of(1, 2, 3, 3, 3, 4, 5))
    ]


def _kind(dice: Dice, work: float, deadline: float, speeds: dict[str, float], devices: list[Table]) -> Table:
    """`work` is its time on the fastest edge. Sizes are in seconds of a link of 1 Mbit/s."""
    quirk, gain = dice.one_of(1, 1, 1.6), dice.mostly((3, 12), (1.5, 40))
    run_ms = {name: 1e3 * work / speed * dice.scale(1 / quirk, quirk) for name, speed in speeds.items()}
    run_ms |= {
        group["name"]: 1e3 * work * gain * dice.scale(0.6, 1.6) for group in devices if dice.chance(0.55)
    }
    return {
        "run_ms": run_ms,
        "run_scale": dice.around(1, 0.7, 0.65),
        "size_mbit": dice.around(deadline * dice.mostly((0.004, 0.08), (0.002, 0.3)), 0.6),
        "deadline_seconds": dice.around(deadline, 0.25, 0.15),
    }


def _arrivals(dice: Dice, rate: float, deadline: float) -> Table:
    pattern = dice.one_of("poisson", "poisson", "poisson", "periodic", "bursts")
    table: Table = {"arrivals": pattern, "rate_per_second": dice.around(rate, 0.7, 0.3)}
    if pattern == "periodic":
        table.update(in_step=dice.chance(0.15), jitter_seconds=dice.one_of(0, 0.05, 0.3) / rate)
    elif pattern == "bursts":
        table.update(burst_size=dice.whole(2, 8), burst_seconds=deadline * dice.scale(0.3, 6))
    return table


def production_fleet(dice: Dice) -> Table:
    deadline, sharing = dice.scale(0.02, 20), dice.one_of("fifo", "fifo", "fifo", "deadline", "deadline")
    edges, count = _edges(dice, sharing, deadline), dice.whole(8, 120)
    speeds = {group["name"]: dice.scale(0.2, 1) if number else 1.0 for number, group in enumerate(edges)}
    groups = dice.one_of(1, 2, 2, 3)
    devices = [
        {
            "name": f"device{number}",
            "count": (count + number) // groups,
            "uplink_mbps": dice.around(dice.scale(0.6, 1.6), 0.5),
        }
        for number in range(groups)
    ]
    lightest = deadline * dice.mostly((0.05, 0.2), (0.015, 0.4))
    weights = [1.0, *(dice.mostly((2, 8), (1, 30)) for _ in range(dice.one_of(0, 1, 1, 1, 2, 2, 3)))]
    shares = [weight ** -dice.scale(0.3, 1.3) * dice.scale(0.5, 2) for weight in weights]
    capacity = sum(group["count"] * group["workers"] * speeds[group["name"]] for group in edges)
    demand = dice.scale(0.5, 1.1) if dice.chance(0.45) else dice.scale(1.1, 3)
    rate = demand * capacity / (lightest * sum(map(operator.mul, shares, weights)))
    noise, may_drop = dice.one_of(1.0, 1.2, 1.4, dice.scale(1.1, 2.2)), dice.chance(0.85)
    tasks: list[Table] = []
    for weight, share in zip(weights, shares, strict=True):
        due = max(deadline * weight ** dice.scale(0.4, 1.1), 2.5 * lightest * weight)
        table = _kind(dice, lightest * weight, due, speeds, devices) | _arrivals(
            dice, rate * share / count, due
        )
        tasks.append(table | {"work_noise": noise, "may_drop": may_drop != dice.chance(0.04)})
    if dice.chance(0.35):
        dice.one_of(*tasks)["importance"] = dice.mostly((10, 30), (0.2, 100))
    longest = max(table["deadline_seconds"][1] for table in tasks)
    return {
        "duration_seconds": min(
            max(TASKS_PER_EPISODE / rate / sum(shares), LEAST_DEADLINES * longest),
            3 * TASKS_PER_EPISODE / rate / sum(shares),
        ),
        "load_period_seconds": deadline * dice.mostly((0.05, 0.5), (0.01, 3)),
        "late_tasks": "run" if dice.chance(0.9) else "stop",
        "query_round_trip_ms": 1e3 * deadline * dice.scale(0.002, 0.1) * dice.chance(0.5),
        "devices": devices,
        "edges": edges,
        "tasks": tasks,
    }
