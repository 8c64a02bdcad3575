"""Corrects the ledger's model of an edge by how a task really ended."""

from edgepick_policy.jit.compiled import entry_point
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.bookings import release_next, remove_booking
from edgepick_policy.ledger.overrun import learn_from_outcome
from edgepick_policy.model.time import TOLERANCE


@entry_point
def close_booking(ledger: LedgerArrays, row: int, device_key: int, due: float, overrun: float) -> None:
    """The device's task that is due at `due` has left the edge, or never went.

    `overrun` is how much longer than stated the edge's tasks now run, as a share, or NaN.
    """
    learn_from_outcome(ledger.edge_states[row], overrun)
    queue, bookings = ledger.queues[row], ledger.bookings[row]
    for i in range(queue.length):
        booking = bookings[i]
        if booking.device_key == device_key and abs(booking.due - due) <= TOLERANCE * due:
            if not booking.merged:  # or else the reports will correct it
                release_next(queue, bookings, i)
                remove_booking(queue, bookings, i)
            return
