"""Notices an edge that goes on reporting while none of the tasks sent to it arrive.

Its devices would only find out at their time-outs, by when many more tasks have followed.
"""

from edgepick_policy.jit.compiled import Record, compiled, record
from edgepick_server.learning.health import FORGIVEN_SECONDS
from edgepick_server.state.recent_decisions import arrival_of

WATCHED, MOST_OF_ONE_DEVICE = 4, 2
LEAST_LOST = 3  # so that they are not all one device's
TRANSIT_FACTOR, TRANSIT_SECONDS = 2.0, 0.05  # allowances on top of the forecast upload

DELIVERIES = record(
    arrivals=float,  # as last reported
    count=int,  # of the tasks that have been sent since that last changed
    devices=(int, WATCHED),
    due_at=(float, WATCHED),
    sent_at=float,  # the last
    is_deaf=bool,
)


@compiled
def due_at_edge(decision: Record) -> float:
    transit = decision.wait_seconds + decision.device_run_seconds + decision.network_seconds
    return float(arrival_of(decision) + TRANSIT_FACTOR * transit + TRANSIT_SECONDS)


@compiled
def note_sent(deliveries: Record, decision: Record) -> None:
    own, device_key, deliveries.sent_at = 0, decision.device_key, arrival_of(decision)
    for device in deliveries.devices[: deliveries.count]:
        own += device == device_key
    if deliveries.count < WATCHED and own < MOST_OF_ONE_DEVICE:
        deliveries.devices[deliveries.count] = device_key
        deliveries.due_at[deliveries.count] = due_at_edge(decision)
        deliveries.count += 1


@compiled
def note_never_sent(deliveries: Record, decision: Record) -> None:
    for i in range(deliveries.count):
        if deliveries.devices[i] == decision.device_key and deliveries.due_at[i] == due_at_edge(decision):
            last = deliveries.count = deliveries.count - 1
            deliveries.devices[i], deliveries.due_at[i] = deliveries.devices[last], deliveries.due_at[last]
            deliveries.is_deaf &= deliveries.count >= LEAST_LOST
            return


@compiled
def note_delivered(deliveries: Record) -> None:
    deliveries.count, deliveries.is_deaf = 0, False


@compiled
def note_arrivals(deliveries: Record, arrivals: float, is_strained: bool, now: float) -> None:
    """A count that has never moved says nothing, as the edge's tasks may not pass through it.

    Nor does one under strain, when the report may be old, and devices may have got their answers too late.
    """
    is_forgiven = deliveries.is_deaf and now - deliveries.sent_at > FORGIVEN_SECONDS  # no probe has come
    is_excused = is_strained and not deliveries.is_deaf
    if arrivals != deliveries.arrivals or arrivals == 0 or is_forgiven or is_excused:
        deliveries.arrivals = arrivals
        note_delivered(deliveries)
    lost = 0
    for due_at in deliveries.due_at[: deliveries.count]:
        lost += now > due_at
    deliveries.is_deaf = lost >= LEAST_LOST
