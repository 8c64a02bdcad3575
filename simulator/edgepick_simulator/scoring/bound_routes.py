"""The routes through an edge that the bound tries for a task, and what each costs."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, compiled, compiled_inline, record
from edgepick_policy.model.objective import in_time
from edgepick_policy.model.time import service_time
from edgepick_simulator.scoring.bound_needs import (
    Cut,
    airtime,
    edge_surcharge,
    in_batch,
    largest_batch,
    reach_of,
    sending_surcharge,
    visits_of,
)
from edgepick_simulator.workload.episode import Episode
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.links import upload_time
from edgepick_simulator.workload.tasks import can_go_to, deadline_of, due_time, edge_time, return_delay

MAX_ROUTES = 32
ROUTE = record(
    link=int,  # the edge whose link it uploads over
    upload=float,
    rest=float,  # the work at the edge, and the return delay
    cost=float,  # `rest` and the surcharges past the CPU, times importance, plus the prices
)


class Prices(NamedTuple):
    """What a tick of a worker or of the air costs, in windows that cover every task until it is due."""

    times: Array  # where each window starts, and the last ends
    per_tick: Array  # [window, edge]; access points have the columns after the edges'


def no_prices(episode: Episode) -> Prices:
    columns = len(episode.edge_ids) + len(episode.fleet.access_points)
    return Prices(np.array([0.0, np.inf]), np.zeros((1, columns)))


@compiled
def _windows_open_to(conditions: Record, task: Record, times: Array) -> tuple[int, int]:
    first, last = 0, len(times) - 2
    while first < last and times[first + 1] <= task.time:
        first += 1
    while last > first and times[last] >= due_time(conditions, task):
        last -= 1
    return first, last


@compiled
def _add_unless_beaten(routes: Array, count: int, link: int, upload: float, rest: float, cost: float) -> int:
    """Past MAX_ROUTES, the nearest route takes the best of both, which can only lower the bound."""
    for i in range(count):
        if routes[i].upload <= upload and routes[i].rest <= rest and routes[i].cost <= cost:
            return count
    kept = 0
    for i in range(count):
        if not (upload <= routes[i].upload and rest <= routes[i].rest and cost <= routes[i].cost):
            routes[kept] = routes[i]
            kept += 1
    if kept < MAX_ROUTES:
        routes[kept].link, routes[kept].upload, routes[kept].rest, routes[kept].cost = (
            link,
            upload,
            rest,
            cost,
        )
        return kept + 1
    nearest, gap = 0, np.inf
    for i in range(kept):
        apart = abs(routes[i].upload - upload) + abs(routes[i].rest - rest)
        if apart < gap:
            nearest, gap = i, apart
    merged = routes[nearest]
    if upload < merged.upload:
        merged.link, merged.upload = link, upload
    merged.rest, merged.cost = min(merged.rest, rest), min(merged.cost, cost)
    return kept


@compiled_inline
def _best_link(fleet: Fleet, task: Record) -> int:
    best, highest = 0, 0.0
    for e in range(len(fleet.edges)):
        if can_go_to(fleet, task, e) and fleet.links[task.device, e] > highest:
            best, highest = e, fleet.links[task.device, e]
    return best


@compiled_inline
def _lowest_price(prices: Prices, windows: tuple[int, int], column: int) -> float:
    price = np.inf
    for window in range(windows[0], windows[1] + 1):
        price = min(price, prices.per_tick[window, column])
    return price


@compiled
def _air_price(
    conditions: Record, fleet: Fleet, task: Record, bits: float, prices: Prices, windows: tuple[int, int]
) -> float:
    """Of the whole upload, in the visit where it is lowest."""
    first, last = visits_of(conditions, fleet, task)
    lowest = np.inf if first < last else 0.0
    for number in range(first, last):
        price = _lowest_price(prices, windows, len(fleet.edges) + fleet.visits[number].access_point)
        lowest = min(lowest, price * airtime(fleet, number, bits))
    return lowest


@compiled
def _running_cost(
    conditions: Record, server: Record, task: Record, work: float, importance: float, price: float
) -> float:
    """At the best size of batch: a larger one lasts longer, and each task pays for less of it."""
    largest, increment = largest_batch(conditions, server, task, work), server.batch_increment
    best = np.sqrt(price * (1 - increment) / (importance * increment)) if increment else largest
    lasts, part = in_batch(server, work, min(max(best, 1.0), largest))
    rounded = importance * service_time(work, conditions.slotted) + price * in_batch(server, work, largest)[1]
    return max(importance * lasts + price * part, rounded)


@compiled
def least_sending_surcharge(conditions: Record, fleet: Fleet, task: Record, bits: float) -> float:
    """Over all the task's links."""
    least = np.inf
    for e in range(len(fleet.edges)):
        if can_go_to(fleet, task, e):
            least = min(least, sending_surcharge(conditions, fleet, task, e, bits))
            if not least:
                break
    return least


@compiled_inline
def list_routes(
    conditions: Record, fleet: Fleet, task: Record, cut: Cut, prices: Prices, any_link: bool, routes: Array
) -> int:
    """Those that no other beats on upload, rest and cost together, or all if links fade.

    A trace or an access point gives one rate to every edge, so what beats another now does so at any time.
    With `any_link`, a task may upload over one edge's link and run on another.
    """
    count, device = 0, fleet.devices[task.device]
    importance, best_link = fleet.kinds[task.kind].importance, _best_link(fleet, task) if any_link else 0
    windows = _windows_open_to(conditions, task, prices.times)
    air = _air_price(conditions, fleet, task, cut.bits, prices, windows)
    sending = least_sending_surcharge(conditions, fleet, task, cut.bits) if any_link else 0.0
    for e in range(len(fleet.edges)):
        if not (reach_of(conditions, fleet, task, e)[0] if device.visit_count else can_go_to(fleet, task, e)):
            continue
        link, work = best_link if any_link else e, edge_time(conditions, fleet, task, e, cut.edge_cycles)
        if not any_link:
            sending = sending_surcharge(conditions, fleet, task, e, cut.bits)
        returns = return_delay(conditions, fleet, task, e)
        rest, server = service_time(work, conditions.slotted) + returns, fleet.edges[e]
        cost = importance * (returns + sending + edge_surcharge(conditions, server, work)) + air
        cost += _running_cost(conditions, server, task, work, importance, _lowest_price(prices, windows, e))
        if not in_time(rest, deadline_of(conditions, task)):  # then only its upload matters
            rest = cost = np.inf
        if device.fading_hz > 0 and not any_link:
            routes[count].link, routes[count].rest, routes[count].cost = link, rest, cost
            count += 1
        else:
            upload = upload_time(conditions, fleet, task.device, link, cut.bits, 0.0, 0.0)
            count = _add_unless_beaten(routes, count, link, upload, rest, cost)
    return count


@compiled_inline
def quickest_upload(
    conditions: Record, fleet: Fleet, task: Record, bits: float, start: float, until: float
) -> float:
    quickest = np.inf
    for e in range(len(fleet.edges)):
        if can_go_to(fleet, task, e):
            quickest = min(quickest, upload_time(conditions, fleet, task.device, e, bits, start, until))
    return quickest
