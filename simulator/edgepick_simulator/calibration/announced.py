"""Leaves out the tasks that were asked about ahead and never came."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator

from edgepick_simulator.calibration.log import Decision, Outcome

_MOST_HELD, _HELD_SECONDS = 20_000, 60.0  # past either, a task with no outcome is taken to have come
_Key = tuple[str, str, str]


def without_released(records: Iterable[Decision | Outcome]) -> Iterator[Decision | Outcome]:
    """A decision that was made ahead is held back until its outcome shows that it had a task."""
    held = OrderedDict[_Key, Decision]()
    by_task: dict[_Key, _Key] = {}

    def take(key: _Key) -> Decision:
        decision = held.pop(key)
        if by_task.get(task := _key(decision, decision.task_id)) == key:
            del by_task[task]
        return decision

    for record in records:
        while held:
            key, oldest = next(iter(held.items()))
            if len(held) <= _MOST_HELD and record.time - oldest.arrival <= _HELD_SECONDS:
                break
            yield take(key)
        key = _key(record, record.decision_id)
        if isinstance(record, Outcome):
            if not record.decision_id and record.task_id:
                key = by_task.get(_key(record, record.task_id), key)
            earlier = [take(key)] if key in held else []
            if not record.released:
                yield from earlier
                yield record
        elif record.ahead_seconds:
            held[key], by_task[_key(record, record.task_id)] = record, key
        else:
            yield record
    yield from held.values()


def _key(record: Decision | Outcome, name: str) -> _Key:
    return record.site_id, record.device_id, name
