"""Random sites with batching, batteries, shared Wi-Fi or split models, unlike any that training draws.

Time is continuous and late tasks run on. Demand is the work on offer over what a resource can serve, as if no
device ran a task itself. A fleet's variants differ in nothing else, so that they meet the same tasks.
"""

import math

from benchmarks.quality.unseen_fleets import Dice, Table, around
from edgepick_simulator.scenario.loading import Scenario, make_scenario

FEWEST_TASKS, MOST_TASKS = 3000, 8000
FEWEST_DEADLINES = 12  # in an episode, so that its start and end count for little

BATCH_DEMANDS = (0.4, 0.6, 0.8, 1.0, 1.25, 1.5)  # of what full batches can serve
# A batch of n takes fixed + each * n ms: ResNet-50 on a T4 and on a V100, and YOLO9000 on a Titan X.
T4, V100, TITAN_X = (3.28, 0.92), (3.41, 0.31), (2.0, 19.3)
# A whole phone's watts while it sends, and its watts for each Mbit/s: LTE, and low-band 5G.
RADIOS = ((2.91, 0.082), (3.21, 0.032))
IDLE_WATTS = 1.0  # assumed
HANDOVER_MS = ([20, 50], [200, 300])  # with 802.11r, and without
# AlexNet's float32 activations in kB, after its input's 618, and an assumed share of a device's work by then.
INPUT_KB, CUTS = 618, {"pool1": (280, 0.12), "pool2": (173, 0.3), "pool5": (37, 0.55), "fc6": (16, 0.85)}


def _duration(rate: float, deadline: float) -> float:
    return max(FEWEST_TASKS / rate, FEWEST_DEADLINES * deadline)


def _noisy_work(dice: Dice) -> Table:
    return {"run_scale": around(1, dice.uniform(0.05, 0.4)), "work_noise": dice.uniform(1.05, 1.4)}


def _plain_edges(dice: Dice, farthest_ms: float) -> tuple[list[Table], dict[str, float], float]:
    """FIFO edges, how many times slower each is than the first, and their capacity in such workers."""
    slowness = {f"edge{e}": dice.scale(1, 3) if e else 1.0 for e in range(dice.randint(2, 5))}
    edges: list[Table] = [
        {"name": name, "sharing": "fifo", "workers": dice.choice((1, 2, 4))}
        | {"round_trip_ms": farthest_ms * dice.uniform(0.3, 1)}
        for name in slowness
    ]
    return edges, slowness, sum(edge["workers"] / slowness[edge["name"]] for edge in edges)


def batch_demand(number: int) -> float:
    return BATCH_DEMANDS[number % len(BATCH_DEMANDS)]


def batching_fleet(number: int, sharing: str) -> Scenario:
    """Cameras and a few able devices send one to three models to unlike GPUs."""
    dice = Dice(f"batching {number}")
    while True:  # until a few thousand tasks last long enough
        max_batch, model = dice.choice((4, 8, 16, 32)), dice.scale(1, 20)
        gpus = [
            dice.choice((T4, T4, V100, V100, TITAN_X) if e else (T4, V100)) for e in range(dice.randint(2, 5))
        ]
        workers = [dice.choice((1, 1, 2)) for _ in gpus]
        sizes = [model * (dice.scale(1, 4) if k else 1) for k in range(dice.randint(1, 3))]
        weights = [dice.scale(0.5, 2) / size for size in sizes]
        full_ms = [fixed + each * max_batch for fixed, each in gpus]
        capacity = sum(1e3 * count * max_batch / ms for count, ms in zip(workers, full_ms, strict=True))
        work = sum(weight * size for weight, size in zip(weights, sizes, strict=True))
        rates = [batch_demand(number) * capacity * weight / work for weight in weights]
        deadlines = [size * full_ms[0] / 1e3 * dice.scale(2.5, 6) for size in sizes]
        duration = _duration(sum(rates), max(deadlines))
        if duration * sum(rates) <= MOST_TASKS:
            break
    count, uplink_mbps = max(8, round(sum(rates) * min(deadlines) / dice.scale(0.5, 2))), dice.scale(30, 300)
    able = max(1, round(count * dice.uniform(0.05, 0.4)))
    tables = {
        "duration_seconds": duration,
        "load_period_seconds": min(0.1, min(deadlines) * dice.scale(0.2, 1)),
        "devices": [
            {"name": name, "count": members, "uplink_mbps": around(uplink_mbps, 0.3)}
            for name, members in (("camera", count - able), ("able", able))
        ],
        "edges": [
            {"name": f"gpu{e}", "sharing": sharing, "workers": workers[e], "max_batch": max_batch}
            | {"batch_increment": each / (fixed + each), "round_trip_ms": min(deadlines) * dice.scale(5, 80)}
            for e, (fixed, each) in enumerate(gpus)
        ],
        "tasks": [
            {
                "arrivals": dice.choice(("poisson", "poisson", "periodic")),
                "rate_per_second": rate / count,
                "size_mbit": around(deadline * uplink_mbps * dice.scale(0.01, 0.1), 0.2),
                "deadline_seconds": deadline,
                "may_drop": True,
                "run_ms": {f"gpu{e}": size * sum(gpu) for e, gpu in enumerate(gpus)}
                | {"able": 1e3 * deadline * dice.scale(0.5, 1.5)},
            }
            | _noisy_work(dice)
            for size, rate, deadline in zip(sizes, rates, deadlines, strict=True)
        ],
    }
    notes = (
        f"demand {batch_demand(number):.0%}, batches of {max_batch}, {len(gpus)} edges, {len(sizes)} kinds"
    )
    return make_scenario(tables, f"batching {number}: {notes}")


def energy_fleet(number: int, seconds_per_joule: float) -> Scenario:
    """Phones that are about as quick as a far edge. One kind of task is dear to send, and one cheap."""
    dice = Dice(f"energy {number}")
    local_seconds, count, demand = dice.scale(0.05, 0.5), dice.randint(20, 60), dice.uniform(0.5, 1.1)
    edges, slowness, capacity = _plain_edges(dice, 1e3 * local_seconds * dice.scale(0.7, 2))
    rate, uplink_mbps = dice.uniform(0.15, 0.4) * count / local_seconds, dice.scale(8, 60)
    deadline, (base_watts, watts_per_mbps) = local_seconds * dice.scale(4, 8), dice.choice(RADIOS)
    tables = {
        "duration_seconds": _duration(rate, deadline),
        "seconds_per_joule": seconds_per_joule,
        "devices": [
            {"name": "phone", "count": count // 2, "uplink_mbps": around(mbps, 0.2)}
            | {"compute_watts": [2, 6.8], "upload_watts": base_watts + watts_per_mbps * mbps - IDLE_WATTS}
            for mbps in (uplink_mbps / 1.5, uplink_mbps * 1.5)
        ],
        "edges": edges,
        "tasks": [
            {
                "rate_per_second": share * rate / count,
                "size_mbit": around(uplink_mbps * local_seconds * dice.scale(*upload), 0.6),
                "deadline_seconds": deadline,
                "run_ms": {name: 1e3 * times * demand * capacity / rate for name, times in slowness.items()}
                | {"phone": around(1e3 * local_seconds, 0.3)},
            }
            | _noisy_work(dice)
            for share, upload in ((0.7, (0.05, 0.3)), (0.3, (0.4, 1.5)))
        ],
    }
    return make_scenario(tables, f"energy {number}: demand {demand:.0%}, {count} phones, {len(edges)} edges")


def air_fleet(number: int, roaming: bool) -> Scenario:
    """Robots share a few access points, some from far off, while the edges have time to spare."""
    dice = Dice(f"air {number}")
    points, deadline, demand = dice.randint(2, 5), dice.scale(0.15, 1), dice.uniform(1, 2)
    count, fastest = points * dice.randint(6, 20), dice.scale(50, 400)
    slowest = fastest / dice.scale(2, 8)
    seconds_a_mbit = math.log(fastest / slowest) / (fastest - slowest)  # the mean over uniform rates
    airtime, larger = deadline * dice.scale(0.03, 0.1), dice.scale(2, 5)
    kinds = ((0.75, 1.0), (0.25, larger))  # each one's share of the tasks, and its size
    rate = demand * points / (airtime * sum(share * size for share, size in kinds))
    edges, slowness, capacity = _plain_edges(dice, 30 * deadline)
    edge_seconds = min(dice.uniform(0.25, 0.5) * capacity / rate, 0.1 * deadline)
    duration, able = _duration(rate, 2 * deadline), round(count * dice.uniform(0.4, 0.9))
    moves = {"stay_seconds": duration * dice.scale(0.1, 0.5), "gap_ms": dice.choice(HANDOVER_MS)}
    tables = {
        "duration_seconds": duration,
        "access_points": [{"count": points, "uplink_mbps": [slowest, fastest]}],
        "devices": [
            {"name": name, "count": members, "access_points": "ap"} | ({"roaming": moves} if roaming else {})
            for name, members in (("robot", able), ("cart", count - able))
        ],
        "edges": edges,
        "tasks": [
            {
                "arrivals": dice.choice(("poisson", "periodic")),
                "rate_per_second": share * rate / count,
                "size_mbit": around(size * airtime / seconds_a_mbit, 0.3),
                "deadline_seconds": deadline * size**0.4,
                "may_drop": True,
                "run_ms": {name: 1e3 * times * edge_seconds for name, times in slowness.items()}
                | {"robot": around(1e3 * deadline * size**0.4 * dice.uniform(0.5, 1.1), 0.2)},
            }
            | _noisy_work(dice)
            for share, size in kinds
        ],
    }
    return make_scenario(
        tables, f"air {number}: demand {demand:.0%}, {count} devices, {points} access points"
    )


def split_fleet(number: int) -> Scenario:
    """A model like AlexNet, on weak and strong devices with poor and good links, and edges that slow."""
    dice = Dice(f"splits {number}")
    local_seconds, count, demand = dice.scale(0.08, 0.8), dice.randint(4, 10), dice.uniform(0.5, 1.1)
    edges, slowness, capacity = _plain_edges(dice, 60 * local_seconds)
    rate, deadline = dice.uniform(0.2, 0.5) * 6 * count / local_seconds, local_seconds * dice.scale(1.5, 3)
    edge_seconds = min(demand * capacity / rate, 0.2 * local_seconds)
    duration, input_mbit = _duration(rate, deadline), INPUT_KB * 8e-3
    even_mbps = (
        input_mbit / local_seconds * dice.scale(0.7, 2)
    )  # sending all takes about as long as running all
    for edge in edges[::2]:
        edge |= {"slows_at_seconds": [0, 0.6 * duration], "recovers_after_seconds": duration / 3}
        edge |= {"slows_to": [0.2, 0.5]}
    tables = {
        "duration_seconds": duration,
        "devices": [
            {"name": name, "count": count, "uplink_mbps": around(even_mbps * link, 0.4)}
            for name in ("weak", "strong")
            for link in (0.25, 1, 4)
        ],
        "edges": edges,
        "tasks": [
            {
                "rate_per_second": around(rate / (6 * count), 0.5),
                "size_mbit": input_mbit,
                "deadline_seconds": deadline,
                "may_drop": True,
                "run_ms": {name: 1e3 * times * edge_seconds for name, times in slowness.items()}
                | {"weak": around(1400 * local_seconds, 0.2), "strong": around(700 * local_seconds, 0.2)},
                "splits": [
                    {"name": name, "device_share": share * dice.uniform(0.85, 1.15), "size_mbit": kb * 8e-3}
                    for name, (kb, share) in CUTS.items()
                ],
            }
            | _noisy_work(dice)
        ],
    }
    return make_scenario(tables, f"splits {number}: {6 * count} devices, {len(edges)} edges")
