"""Limits how many of a device's local functions run at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from edgepick_client.concurrency.semaphore import Permit, Semaphore


@dataclass(slots=True)
class _Loan:
    owner: "LocalWorkers"
    worker: Semaphore
    has_ended: bool = False  # an asyncio task keeps its context after the function that made it returns


_loans: ContextVar[tuple[_Loan, ...]] = ContextVar("edgepick_loans", default=())


class LocalWorkers:
    """A local function lends its worker to the tasks that it runs, or they would wait for it for ever."""

    def __init__(self, count: int) -> None:
        self._workers = Semaphore(count)

    def permit(self, until: float | None) -> Permit:
        for loan in reversed(_loans.get()):
            if loan.owner is self and not loan.has_ended:
                return loan.worker.permit(until)
        return self._workers.permit(until)

    @contextmanager
    def lending(self) -> Iterator[None]:
        loan = _Loan(self, Semaphore(1))
        token = _loans.set((*(outer for outer in _loans.get() if not outer.has_ended), loan))
        try:
            yield
        finally:
            loan.has_ended = True
            _loans.reset(token)
