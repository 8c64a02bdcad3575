"""Corrects an edge's account by how a task really ended."""

from edgepick_policy.jit.compiled import entry_point
from edgepick_policy.ledger.edge_model import release_next, remove_booking
from edgepick_policy.ledger.overrun import learn_from_outcome
from edgepick_policy.records import Books


@entry_point
def close_booking(books: Books, row: int, device_key: int, due: float, overrun: float) -> None:
    """The device's task that is due at `due` has left the edge, or never went. `overrun` may be NaN."""
    learn_from_outcome(books.accounts[row], overrun)
    queue, bookings = books.queues[row], books.bookings[row]
    for i in range(queue.size):
        booking = bookings[i]
        if booking.device_key == device_key and abs(booking.due - due) <= 1e-9 * due:
            if booking.stake == 1:  # or it was merged with others, and the reports will correct it
                if not (queue.fifo or booking.behind):
                    release_next(queue, bookings, i)
                remove_booking(queue, bookings, i)
            return
