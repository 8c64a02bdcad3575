"""Adds the energy and money that a task uses to its result, as each of its stages becomes known."""

from edgepick_policy.jit.compiled import Record, compiled_inline
from edgepick_simulator.engine.state import COMPUTE, State
from edgepick_simulator.workload.fleet import Fleet
from edgepick_simulator.workload.surcharges import joule_seconds, joules_of, money_of


@compiled_inline
def seconds_per_joule(state: State, fleet: Fleet, device: int) -> float:
    return joule_seconds(
        state.conditions[0], fleet.devices[device], state.device_queues[device, COMPUTE].joules_used
    )


@compiled_inline
def add_surcharge(fleet: Fleet, task: Record, result: Record, seconds: float) -> None:
    result.surcharge_seconds += seconds
    result.cost_seconds += fleet.kinds[task.kind].importance * seconds


@compiled_inline
def charge_device(state: State, fleet: Fleet, index: int, computing: float, sending: float) -> None:
    task, result = state.tasks[index], state.results[index]
    joules = joules_of(state.conditions[0], fleet.devices[task.device], computing, sending)
    if joules > 0:
        add_surcharge(fleet, task, result, joules * seconds_per_joule(state, fleet, task.device))
        result.joules += joules
        state.device_queues[task.device, COMPUTE].joules_used += joules


@compiled_inline
def charge_edge(state: State, fleet: Fleet, e: int, index: int, work: float) -> None:
    conditions, result = state.conditions[0], state.results[index]
    result.money = money_of(conditions, fleet.edges[e], work)
    add_surcharge(fleet, state.tasks[index], result, result.money * conditions.seconds_per_money)
