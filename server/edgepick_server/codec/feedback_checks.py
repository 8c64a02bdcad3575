"""Checks load reports and outcomes. Each function raises a Refusal that names the first bad field."""

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.model.placement import PLACE_LABELS
from edgepick_policy.query import MAX_SPLITS, SPLIT_FIELDS, Limit
from edgepick_server.codec.fields import any_amount, any_id, check, check_ids, check_length, required_id
from edgepick_server.limits import MAX_EDGE_KINDS, MAX_REPORT_PERIOD_SECONDS
from edgepick_server.refusals import BadRequest


def check_load_report(report: pb.ReportLoadRequest) -> None:
    any_id(report.site_id, "site_id")
    required_id(report.edge_id, "edge_id")
    if not report.HasField("load"):
        raise BadRequest("load", "is required")
    check(Limit.AMOUNT, report.load, "load")
    check(Limit.AMOUNT, report.queued_seconds, "queued_seconds")
    check(Limit.SHARING, report.sharing, "sharing")
    if report.HasField("cpu_hz"):
        check(Limit.POSITIVE, report.cpu_hz, "cpu_hz")
    check(Limit.SHARE, report.batch_increment, "batch_increment")
    check(Limit.AMOUNT, report.price_per_hour, "price_per_hour")
    for name in ("workers", "max_batch"):
        if report.HasField(name):
            check(Limit.WORKERS, getattr(report, name), name)
    if report.HasField("period_seconds"):
        period = check(Limit.POSITIVE, report.period_seconds, "period_seconds")
        if period > MAX_REPORT_PERIOD_SECONDS:
            raise BadRequest(
                "period_seconds", f"must be at most {MAX_REPORT_PERIOD_SECONDS:g}, but is {period}"
            )
    any_id(report.address, "address")
    check_ids(report.kinds, "kinds", MAX_EDGE_KINDS)


def check_outcome(outcome: pb.Outcome) -> None:
    any_id(outcome.decision_id, "decision_id")
    required_id(outcome.device_id, "device_id")
    any_id(outcome.task_id, "task_id")
    if outcome.placement not in PLACE_LABELS:
        raise BadRequest("placement", f"must say where the task ran, but is {outcome.placement}")
    (required_id if outcome.placement == pb.PLACEMENT_EDGE else any_id)(outcome.edge_id, "edge_id")
    if not outcome.HasField("delay_seconds"):
        raise BadRequest("delay_seconds", "is required")
    if outcome.HasField("deadline_seconds"):
        check(Limit.POSITIVE, outcome.deadline_seconds, "deadline_seconds")
    for name in ("delay_seconds", "run_seconds", "network_seconds", "earlier_seconds", "age_seconds"):
        any_amount(getattr(outcome, name), name)
    if outcome.HasField("task"):
        task = outcome.task
        any_id(task.kind, "task.kind")
        any_amount(task.cycles, "task.cycles")
        any_amount(task.size_bits, "task.size_bits")
        any_amount(task.result_bits, "task.result_bits")
        if task.HasField("importance"):
            check(Limit.POSITIVE, task.importance, "task.importance")
        if task.splits or outcome.split:
            _check_splits(outcome)
    any_id(outcome.device_model, "device_model")
    any_id(outcome.split, "split")
    any_amount(outcome.device_run_seconds, "device_run_seconds")


def _check_splits(outcome: pb.Outcome) -> None:
    splits, names = outcome.task.splits, set[str]()
    check_length(splits, "task.splits", MAX_SPLITS)
    for position, split in enumerate(splits):
        path = f"task.splits[{position}]."
        required_id(split.name, path + "name")
        if split.name in names:
            raise BadRequest(path + "name", f"{split.name!r} is repeated")
        names.add(split.name)
        for field in SPLIT_FIELDS:
            check(field.limit, getattr(split, field.name), path + field.name)
    if any_id(outcome.split, "split") not in ("", *names):
        raise BadRequest("split", f"must be among task.splits, but is {outcome.split!r}")
