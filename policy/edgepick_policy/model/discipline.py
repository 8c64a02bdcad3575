"""How an edge divides its workers among tasks. Each discipline's model is in ledger/disciplines/."""

from enum import IntEnum

from edgepick_policy.jit.compiled import compiled


class Discipline(IntEnum):
    """Numbered as offloading.proto's Sharing."""

    EQUAL = 1  # each device with a task there gets an equal share, of at most one worker
    FIFO = 2  # tasks wait in order of arrival for a free worker, and keep it until they end
    DEADLINE = 3  # the same by earliest deadline, passing over those that would end late


@compiled
def shares_workers(discipline: int) -> bool:
    """Whether each device has a queue of its own there. If not, all tasks wait in one for a whole worker."""
    return discipline == Discipline.EQUAL
