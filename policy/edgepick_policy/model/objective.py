"""What a task costs. Policies minimise this, the trainer rewards by it, and the simulator scores by it."""

from edgepick_policy.jit.compiled import compiled
from edgepick_policy.model.time import TOLERANCE

MISS_DEADLINES = 2.0  # eq. 9, with C = 2π


@compiled
def in_time(delay: float, deadline: float) -> bool:
    return delay <= deadline * (1 + TOLERANCE)


@compiled
def miss_cost(deadline: float) -> float:
    return MISS_DEADLINES * deadline


@compiled
def cost_of(delay: float, deadline: float) -> float:
    return delay if in_time(delay, deadline) else miss_cost(deadline)


@compiled
def miss_penalty(deadline: float) -> float:
    """What a miss costs beyond a result that comes just in time."""
    return miss_cost(deadline) - deadline


@compiled
def cost_beyond_deadline(ends: float, due: float, penalty: float) -> tuple[float, bool]:
    """`cost_of` less the deadline, from times on a clock and a `miss_penalty`; and whether it is a miss."""
    return (ends - due, False) if ends <= due + TOLERANCE * penalty else (penalty, True)


@compiled
def weighted_cost(delay: float, deadline: float, importance: float) -> float:
    return importance * cost_of(delay, deadline)


def reward_of(cost: float, deadline: float, importance: float) -> float:
    """Eq. 11, with R = π. `cost` is the weighted one."""
    return importance * deadline - cost
