"""The log's lines for refusals and outcomes. The manual describes them, and `calibrate` reads them."""

from collections.abc import Callable
from typing import Any

import orjson
from google.protobuf.message import Message

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import PLACE_LABELS
from edgepick_policy.query import fields_of
from edgepick_server.notes.decision_lines import FORMAT_VERSION, SHARING_LABELS
from edgepick_server.state.load_reports import SHAPE


def _numbers_of(message: Any) -> Callable[[Any], dict[str, Any]]:
    """Makes a reader of the message's declared numbers, with their defaults where they are absent."""
    fields = fields_of(message.__name__)
    names, defaults = (
        [field.name for field in fields],
        {field.name: field.absent for field in fields if field.absent},
    )

    def read(values: Any) -> dict[str, Any]:
        numbers = {name: getattr(values, name) for name in names}
        return numbers | {name: absent for name, absent in defaults.items() if not values.HasField(name)}

    return read


_task_numbers, _split_numbers = map(_numbers_of, (pb.Task, pb.Split))


def refusal_line(time: float, request_bytes: bytes | None, error_bytes: bytes) -> bytes:
    error = pb.Error.FromString(error_bytes)
    return _line(
        "refusal",
        time,
        code=error.code,
        message=error.message,
        field=error.field,
        task_id=error.task_id,
        query=None if request_bytes is None else pb.DecideRequest.FromString(request_bytes),
    )


def outcome_line(time: float, site_id: str, outcome_bytes: bytes, edge: tuple[float, ...] | None) -> bytes:
    """`edge` is the SHAPE that its edge reports, for a task with no decision to say them."""
    outcome = pb.Outcome.FromString(outcome_bytes)
    has = outcome.HasField
    undecided: dict[str, Any] = {}
    if has("task") and not outcome.decision_id:
        task = {
            "kind": outcome.task.kind,
            **_task_numbers(outcome.task),
            "deadline_seconds": outcome.deadline_seconds,
            "splits": [{"name": split.name, **_split_numbers(split)} for split in outcome.task.splits],
        }
        reported = edge and dict(zip(SHAPE, edge, strict=False)) | {
            "sharing": SHARING_LABELS[int(edge[1]) or Discipline.EQUAL]
        }
        undecided = {
            "shadow": outcome.shadow,
            "task": task,
            "device_model": outcome.device_model,
            "edge": reported,
        }
    return _line(
        "outcome",
        time,
        site_id=site_id,
        device_id=outcome.device_id,
        task_id=outcome.task_id,
        decision_id=outcome.decision_id,
        placement=PLACE_LABELS.get(outcome.placement),
        edge_id=outcome.edge_id,
        delay_seconds=outcome.delay_seconds,
        failed=outcome.failed,
        skipped=outcome.skipped,
        cancelled=outcome.cancelled,
        invalid=outcome.invalid,
        released=outcome.released,
        unasked=outcome.unasked,
        retried=outcome.retried,
        attempt=outcome.attempt,
        earlier_seconds=outcome.earlier_seconds,
        age_seconds=outcome.age_seconds,
        deadline_seconds=outcome.deadline_seconds if has("deadline_seconds") else None,
        run_seconds=outcome.run_seconds if has("run_seconds") else None,
        network_seconds=outcome.network_seconds if has("network_seconds") else None,
        split=outcome.split,
        device_run_seconds=outcome.device_run_seconds if has("device_run_seconds") else None,
        **undecided,
    )


def _line(kind: str, time: float, **fields: Any) -> bytes:
    """NaN and infinity, which JSON lacks, become null."""
    record = {"version": FORMAT_VERSION, "type": kind, "time": time, **fields}
    return orjson.dumps(record, _plain, orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def _plain(value: Any) -> Any:
    if isinstance(value, Message):
        return {field.name: content for field, content in value.ListFields()}
    return list(value)
