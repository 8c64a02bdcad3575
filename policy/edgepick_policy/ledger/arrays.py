"""The ledger of one site, as compiled code takes it."""

from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array
from edgepick_policy.ledger.arrival_statistics import ARRIVAL_STATISTICS
from edgepick_policy.ledger.bookings import BOOKING, MAX_BOOKINGS, QUEUE
from edgepick_policy.ledger.edge_state import EDGE_STATE
from edgepick_policy.ledger.fairness import FAIRNESS
from edgepick_policy.ledger.reservations import MAX_RESERVATIONS, RESERVATION


class LedgerArrays(NamedTuple):
    """All zeros is an empty one."""

    site: Array
    fairness: Array
    devices: Array
    edge_states: Array  # this and the rest have a row for each edge
    queues: Array
    bookings: Array
    timelines: Array


def empty_ledger(devices: int, edges: int) -> LedgerArrays:
    return LedgerArrays(
        site=np.zeros(1, ARRIVAL_STATISTICS),
        fairness=np.zeros(1, FAIRNESS),
        devices=np.zeros(devices, ARRIVAL_STATISTICS),
        edge_states=np.zeros(edges, EDGE_STATE),
        queues=np.zeros(edges, QUEUE),
        bookings=np.zeros((edges, MAX_BOOKINGS), BOOKING),
        timelines=np.zeros((edges, MAX_RESERVATIONS), RESERVATION),
    )
