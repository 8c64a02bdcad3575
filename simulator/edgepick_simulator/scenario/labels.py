"""Matches the device labels in a scenario's traces with its devices."""

from edgepick_simulator.scenario.checks import sends
from edgepick_simulator.scenario.schema import ScenarioSpec, TaskKind
from edgepick_simulator.traces.tasks import TaskTrace


def _sender_numbers(spec: ScenarioSpec, kind: TaskKind) -> list[int]:
    numbers: list[int] = []
    first = 0
    for group in spec.devices:
        if sends(kind, group):
            numbers += range(first, first + group.count)
        first += group.count
    return numbers


def match_labels(spec: ScenarioSpec, traces: tuple[TaskTrace | None, ...]) -> tuple[dict[str, int], ...]:
    """For each kind of task, the device that each label stands for, in the trace's order of labels.

    A label that an earlier trace gave to one of the kind's devices stays with that device. The other
    labels take the first devices that have none.
    """
    label_of: dict[int, str] = {}
    matches: list[dict[str, int]] = []
    for i, (kind, trace) in enumerate(zip(spec.tasks, traces, strict=True)):
        labels = trace.device_names if trace else []
        senders = _sender_numbers(spec, kind) if labels else []
        known = {label_of[device]: device for device in senders if device in label_of}
        new = [label for label in labels if label not in known]
        if len(known) + len(new) > len(senders):
            raise ValueError(
                f"tasks[{i}].trace.device: the {'traces have' if known else 'trace has'} "
                f"{len(known) + len(new):,} devices, and the scenario {len(senders):,}: "
                "raise count under [[devices]]"
            )
        known.update(zip(new, (device for device in senders if device not in label_of), strict=False))
        label_of.update((device, label) for label, device in known.items())
        matches.append({label: known[label] for label in labels})
    return tuple(matches)
