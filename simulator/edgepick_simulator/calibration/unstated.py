"""Works out from outcomes what no query stated: in shadow, every speed, link and edge."""

from collections import defaultdict

import numpy as np

from edgepick_simulator.calibration.log import Edge
from edgepick_simulator.calibration.toml_text import quoted
from edgepick_simulator.calibration.traffic import NO_PLACE, THE_DEVICE, Array, Link, Traffic, check_routes

_UNQUEUED_QUANTILE = 0.1
_INSTANT_BITS_PER_SECOND = 1e12
_BUSIEST_QUANTILE = 0.95  # of tasks that ran at once: the very most may be an error of the clocks
_EDGES_SHOWN = 8


def fill_in_unstated(traffic: Traffic) -> None:
    tasks = traffic.tasks
    ran = tasks[(tasks["place"] != NO_PLACE) & ~np.isnan(tasks["delay_seconds"])]
    silent = set(traffic.devices.values()) - set(tasks["device"][tasks["decided"]].tolist())
    run = _run_seconds(ran)
    if untimed := (np.isnan(ran["run_seconds"]) & ran["shadow"]).sum():
        traffic.caveats.append(
            f"{untimed:,} shadowed tasks have no running time. "
            "Where a place has none at all, its quickest delays stand in, which is rough."
        )
    _fill_in_speeds(traffic, ran, run, silent)
    link = _unqueued_link(ran[ran["place"] >= 0])
    for _, device, place in traffic.stated_hz:
        if place != THE_DEVICE:
            traffic.links.setdefault((device, place), link)
    _fill_in_edges(traffic, ran, run)
    # What is left has no usable time at all, and so no route to teach anything about.
    routes = zip(*(tasks[column].tolist() for column in ("kind", "device", "place")), strict=True)
    tasks["place"][[route not in traffic.stated_hz for route in routes]] = NO_PLACE


def _groups(*columns: list[object]) -> dict[tuple[object, ...], list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(zip(*columns, strict=True)):
        rows[key].append(row)
    return rows


def _run_seconds(ran: Array) -> Array:
    """As measured, or else at the pace of the kind's other tasks there, or of their quickest delays."""
    run, cycles = ran["run_seconds"].copy(), ran["cycles"].clip(1e-30)
    for rows in map(np.array, _groups(ran["kind"].tolist(), ran["place"].tolist()).values()):
        timed = ~np.isnan(run[rows])
        if timed.any():
            pace = run[rows][timed].sum() / cycles[rows][timed].sum()
        else:
            left = ran["delay_seconds"][rows] - np.nan_to_num(ran["network_seconds"][rows])
            pace = np.quantile(left / cycles[rows], _UNQUEUED_QUANTILE)
        run[rows[~timed]] = pace * cycles[rows[~timed]]
    return run.clip(1e-9)


def _fill_in_speeds(traffic: Traffic, ran: Array, run: Array, silent: set[int]) -> None:
    """A device that never asked can use each edge that ran the kind, and runs what its model has run."""

    def model(device: int) -> str | int:
        return traffic.models.get(device) or device

    senders = defaultdict(list)
    for kind, device in np.unique(traffic.tasks[["kind", "device"]]).tolist():
        if device in silent:
            senders[kind].append(device)
    places, devices = ran["place"].tolist(), ran["device"].tolist()
    models = [model(d) if place == THE_DEVICE else None for d, place in zip(devices, places, strict=True)]
    for (_, _, its_model), rows in _groups(ran["kind"].tolist(), places, list(models)).items():
        kind, place = int(ran["kind"][rows[0]]), places[rows[0]]
        hz = ran["cycles"][rows].clip(1e-30).sum() / run[rows].sum()
        alike = [] if isinstance(its_model, int) else senders[kind]
        for device in (*(devices[row] for row in rows), *(d for d in alike if its_model in (None, model(d)))):
            traffic.stated_hz.setdefault((kind, device, place), hz)
        check_routes(len(traffic.stated_hz))


def _unqueued_link(sent: Array) -> Link:
    """One for the whole site, from the small and the large task that lost least time beside their runs."""
    spare = sent["delay_seconds"] - sent["run_seconds"]
    spare = np.where(np.isnan(sent["network_seconds"]), spare, sent["network_seconds"])
    bits, spare = (sent["sent_bits"] + sent["result_bits"])[spare >= 0], spare[spare >= 0]
    if not len(spare):
        return Link(_INSTANT_BITS_PER_SECOND, _INSTANT_BITS_PER_SECOND, 0.0)

    def luckiest(rows: Array) -> int:
        """The second, as the first may be a mistake. Under overload, few tasks ever find no queue."""
        return int(rows[spare[rows].argsort()[:2][-1]])

    halves = np.flatnonzero(bits <= bits.mean()), np.flatnonzero(bits > bits.mean())
    points = [luckiest(half) for half in halves if len(half)]
    small, large, bit_seconds = points[0], points[-1], 0.0
    if bits[large] > 2 * bits[small]:
        slope = (spare[large] - spare[small]) / (bits[large] - bits[small])
        bit_seconds = min(slope, spare[small] / max(bits[small], 1))
    rate = 1 / max(bit_seconds, 1 / _INSTANT_BITS_PER_SECOND)
    return Link(rate, rate, max(0.0, float((spare[points] - bits[points] / rate).min())))


def _fill_in_edges(traffic: Traffic, ran: Array, run: Array) -> None:
    guessed = []
    for edge_id, number in traffic.edges.items():
        if number in traffic.latest:
            continue
        here, reported = ran["place"] == number, traffic.reported.get(number)
        workers = reported.workers if reported else _most_at_once(ran[here], run[here])
        sharing = reported.sharing if reported else "fifo"
        if not reported:
            guessed.append(f"{quoted(edge_id)} ({workers})")
        traffic.latest[number] = Edge(
            edge_id=edge_id,
            cpu_hz=0,
            uplink_bits_per_second=0,
            downlink_bits_per_second=None,
            round_trip_seconds=0,
            workers=workers,
            fifo=sharing != "equal",
            sharing=sharing,
            load_history=[0],  # it would report its load to a service that placed tasks
            queued_seconds=None if sharing == "equal" else 0,
            load_age_seconds=0,
        ).model_copy(update=reported.model_dump(exclude_none=True) if reported else {})
    if guessed:
        more = f", and {len(guessed) - _EDGES_SHOWN:,} more" if len(guessed) > _EDGES_SHOWN else ""
        traffic.caveats.append(
            "Edges that reported no workers get as many as they seemed to use at once, "
            f"which is a guess: {', '.join(guessed[:_EDGES_SHOWN])}{more}."
        )


def _most_at_once(tasks: Array, run: Array) -> int:
    if not len(tasks):
        return 1
    ends = tasks["time"] - tasks["time"].min() + tasks["delay_seconds"]
    middles = ends - run / 2
    running = np.sort(ends - run).searchsorted(middles) - np.sort(ends).searchsorted(middles)
    return max(1, int(np.quantile(running, _BUSIEST_QUANTILE)))
