"""Finds a query that is out of all proportion to its site, so that it can be decided without being booked.

One with its work in the wrong unit would otherwise hold an edge or the air for hours, in the ledger alone.
"""

from edgepick_policy.jit.compiled import Array, Record, compiled, record
from edgepick_policy.model.records import NO_AIR
from edgepick_policy.model.routes import LATE_STAY_DEADLINES, in_reach

MOST_DEADLINES = 30.0  # of the longest that another device has, which is as long as a task may hold an edge
LEAST_SECONDS = 10.0  # the same at the least, or one tiny deadline would make all other queries outsized
ALONE_SECONDS = 600.0  # the same, while no other device has asked lately
# A deadline past a day is a Unix time, or means "none". It says nothing of how long tasks take.
DAY_SECONDS, UNDATED_SECONDS = 86_400.0, 30.0
MEMORY_SECONDS = 60.0

# Two of these, of different devices and the longer first.
LONGEST_DEADLINES = record(device_key=int, seconds=float, seen_at=float)


@compiled
def is_stale(one: Record, now: float) -> bool:
    return bool(now - one.seen_at > MEMORY_SECONDS + one.seconds)


@compiled
def longest_of_others(longest: Array, query: Record, now: float) -> float:
    """Outsized queries replace no deadline, so that of a device which has gone must lapse by itself."""
    for one in longest:
        if one.device_key != query.device_key and not is_stale(one, now):
            return float(one.seconds)
    return 0.0


@compiled
def note_deadline(longest: Array, query: Record, is_outsized: bool, now: float) -> None:
    """An outsized query counts only while it is alone, or two wrong devices would vouch for each other."""
    if query.deadline_seconds > DAY_SECONDS or (is_outsized and longest_of_others(longest, query, now)):
        return
    one = longest[0 if longest[0].device_key == query.device_key else 1]
    if query.deadline_seconds >= one.seconds or is_stale(one, now):
        one.device_key, one.seconds, one.seen_at = query.device_key, query.deadline_seconds, now
    first, second = longest[0], longest[1]
    if second.seconds > first.seconds or is_stale(first, now):
        first.device_key, second.device_key = second.device_key, first.device_key
        first.seconds, second.seconds = second.seconds, first.seconds
        first.seen_at, second.seen_at = second.seen_at, first.seen_at


@compiled
def is_outsized(longest: Array, query: Record, edges: Array, now: float) -> bool:
    others = longest_of_others(longest, query, now)
    alone = ALONE_SECONDS if query.deadline_seconds <= DAY_SECONDS else UNDATED_SECONDS
    most_seconds = max(MOST_DEADLINES * others, LEAST_SECONDS) if others else alone
    if (1 + LATE_STAY_DEADLINES) * query.deadline_seconds <= most_seconds:
        return False
    cycles, bits = query.cycles, query.size_bits
    for split in range(query.split_count):
        cycles, bits = max(cycles, query.split_edge_cycles[split]), max(bits, query.split_size_bits[split])
    for edge in edges[: query.edge_count]:
        if in_reach(query, edge):
            airtime = 0.0 if query.air_key == NO_AIR else bits / edge.uplink_bits_per_second
            if max((cycles + edge.backlog_cycles) / edge.cpu_hz, airtime) > most_seconds:
                return True
    return False
