"""What comes back from the fleet: edges' load, and how tasks ended."""

from functools import lru_cache
from math import inf, nan

import numpy as np

from edgepick.serving.tokens import DEVICE, EDGE
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import bound_to_types
from edgepick_policy.jit.draws import id_key
from edgepick_policy.model.placement import PLACE_LABELS
from edgepick_server.auth.access import Caller, check_access
from edgepick_server.codec.feedback_checks import check_load_report, check_outcome
from edgepick_server.codec.fields import any_id, check_length
from edgepick_server.learning.knowledge import ON_DEVICE
from edgepick_server.learning.samples import BALLOT
from edgepick_server.limits import MAX_BATCH
from edgepick_server.outcomes import NO_DECISION_ID, OUTCOME, take_outcomes
from edgepick_server.refusals import Refusal
from edgepick_server.slices import SLICE_ITEMS, Sliced, whole
from edgepick_server.state.activity import FAILED, GIVEN_UP, LATE, MET, OTHER, RETRIED, Activity
from edgepick_server.state.recent_decisions import NO_SPLIT
from edgepick_server.state.server_state import State
from edgepick_server.state.site import Site
from edgepick_server.state.sites import live_key
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.metrics import FALLBACK, FORGOTTEN, SERVICE, SHADOW, UNASKED, Metrics

_RECENT_SECONDS = 60.0  # an outcome that was kept through an outage is no part of the status now
_FINDINGS = [
    "is_new",
    "has_task",
    "kind_key",
    "importance",
    "has_decision",
    "deadline_seconds",
    "expected_delay_seconds",
]
_name_key = lru_cache(4096)(id_key)  # for names that come again and again
_NO_TASK, _NOTHING_FOUND = (False, 0, 0, 0.0, 0.0, 0.0, 0.0), (0.0, False, False, False, 0.0, 0.0, nan)


class Feedback:
    def __init__(self, state: State, metrics: Metrics, log: DecisionLog | None = None) -> None:
        self._state = state
        self._metrics = metrics
        self._log = log
        self._ballot = np.zeros(1, BALLOT)
        arguments = Site().open(), self._ballot, np.zeros(1, OUTCOME), 0, 0.0
        self._take_outcomes = bound_to_types(take_outcomes, *arguments)

    def report_load(self, report: pb.ReportLoadRequest, caller: Caller) -> pb.ReportLoadResponse:
        check_access(caller, EDGE, report.site_id)
        check_load_report(report)
        sites, key, now = self._state.sites, live_key(report.site_id), self._state.now()
        site, lag_seconds = sites.lend(key), self._state.strain.lag_seconds(now, report.site_id)
        while not site.reports.take(report, now, lag_seconds):
            site.make_room(now, lag_seconds)
        sites.note_use(key, site, now)
        return pb.ReportLoadResponse()

    def report_outcomes(self, report: pb.ReportOutcomesRequest, caller: Caller) -> pb.ReportOutcomesResponse:
        return whole(self.report_in_slices(report, caller))

    def report_in_slices(
        self, report: pb.ReportOutcomesRequest, caller: Caller
    ) -> Sliced[pb.ReportOutcomesResponse]:
        """A bad outcome fails alone."""
        check_access(caller, DEVICE, any_id(report.site_id, "site_id"))
        check_length(report.outcomes, "outcomes", MAX_BATCH)
        response, outcomes = pb.ReportOutcomesResponse(), report.outcomes
        for first in range(0, len(outcomes), SLICE_ITEMS):
            if first:
                yield
            valid = []
            for position, outcome in enumerate(outcomes[first : first + SLICE_ITEMS], first):
                try:
                    check_outcome(outcome)
                except Refusal as refusal:
                    self._metrics.refused_outcomes += 1
                    response.errors.append(refusal.within(f"outcomes[{position}]").as_error(outcome.task_id))
                else:
                    valid.append(outcome)
            if valid:
                self._take(report.site_id, valid)
        return response

    def _take(self, site_id: str, outcomes: list[pb.Outcome]) -> None:
        sites, key, now = self._state.sites, live_key(site_id), self._state.now()
        site, records, done = sites.lend(key), np.array([*map(self._as_record, outcomes)], OUTCOME), 0
        while (done := self._take_outcomes(site.open(), self._ballot, records, done, now)) < len(records):
            site.make_room(now, self._state.strain.lag_seconds(now, site_id))
        activity = site.activity
        for outcome, findings in zip(outcomes, records[_FINDINGS].tolist(), strict=True):
            is_new, has_task, kind_key, importance, has_decision, deadline, expected = findings
            if is_new:
                if outcome.HasField("task") and kind_key not in activity.kind_names:
                    activity.note_kind(outcome.task.kind)
                if result := self._count(outcome, has_decision, deadline, expected):
                    kind = activity.kind_names.get(kind_key, OTHER) if has_task else OTHER
                    self._count_by_name(site_id, activity, outcome, kind, result, importance, now)
                if self._log:
                    edge = None if outcome.decision_id else site.reports.shape_of(outcome.edge_id)
                    self._log.outcome(site_id, outcome, edge)
        site.recount()
        sites.note_use(key, site, now)

    def _as_record(self, outcome: pb.Outcome) -> tuple[object, ...]:
        has, task, decision_id = outcome.HasField, outcome.task, outcome.decision_id
        serial = self._state.decision_ids.serial_of(decision_id) if decision_id else NO_DECISION_ID
        split = outcome.split if outcome.placement == pb.PLACEMENT_EDGE else ""
        described: tuple[object, ...] = _NO_TASK
        if has("task"):
            parts = 0.0, task.cycles, task.size_bits + task.result_bits
            if split:
                cut = next(each for each in task.splits if each.name == split)
                parts = cut.device_cycles, cut.edge_cycles, cut.size_bits + task.result_bits
            described = True, _name_key(outcome.device_model), _name_key(task.kind), task.cycles, *parts
        return (
            serial,
            0 if serial else id_key(decision_id),
            _name_key(outcome.device_id),
            id_key(outcome.task_id) if serial == NO_DECISION_ID else 0,
            outcome.attempt,
            outcome.placement,
            _name_key(outcome.edge_id) if outcome.placement == pb.PLACEMENT_EDGE else ON_DEVICE,
            not _gave_result(outcome),
            outcome.skipped,
            outcome.cancelled,
            outcome.invalid,
            outcome.released,
            outcome.delay_seconds,
            outcome.deadline_seconds,
            outcome.age_seconds,
            outcome.run_seconds if has("run_seconds") else nan,
            outcome.network_seconds if has("network_seconds") else nan,
            outcome.device_run_seconds if split and has("device_run_seconds") else nan,
            _name_key(split) if split else NO_SPLIT,
            *described,
            *_NOTHING_FOUND,
        )

    def _count(self, outcome: pb.Outcome, has_decision: bool, deadline: float, expected: float) -> str | None:
        """Gives its result, unless it was no task."""
        metrics, delay, gave_result = self._metrics, outcome.delay_seconds, _gave_result(outcome)
        if outcome.released:
            metrics.released_bookings += 1
            return None
        if outcome.invalid:
            metrics.invalid_tasks += 1
            return None
        if outcome.retried and not gave_result:
            metrics.second_tries += 1
            return RETRIED
        if outcome.unasked:
            source = UNASKED
        elif outcome.decision_id:
            source = SERVICE if has_decision else FORGOTTEN
        else:
            source = SHADOW if outcome.shadow else FALLBACK
        metrics.outcomes[source] += 1
        is_late = delay > (deadline or inf)
        metrics.missed_deadlines[source] += not gave_result or is_late
        if outcome.placement == pb.PLACEMENT_DROP or outcome.skipped:
            metrics.given_up["decision" if outcome.placement == pb.PLACEMENT_DROP else "queue"] += 1
            return GIVEN_UP
        if not gave_result:
            return FAILED
        metrics.task_delay_seconds[outcome.placement].observe(outcome.earlier_seconds + delay)
        if expected >= 0:
            metrics.prediction_error_seconds.observe(abs(delay - expected))
        return LATE if is_late else MET

    def _count_by_name(
        self,
        site_id: str,
        activity: Activity,
        outcome: pb.Outcome,
        kind: str,
        result: str,
        importance: float,
        now: float,
    ) -> None:
        edge_id = outcome.edge_id if outcome.placement == pb.PLACEMENT_EDGE else ""
        delay = outcome.earlier_seconds + outcome.delay_seconds
        if outcome.age_seconds <= _RECENT_SECONDS:
            place = edge_id or ("" if outcome.placement == pb.PLACEMENT_LOCAL else None)
            activity.add(place, kind, outcome.device_id, result, delay, now)
        labels = site_id, PLACE_LABELS[outcome.placement], edge_id, kind
        self._metrics.sites.add(labels, result, delay, importance or outcome.task.importance or 1.0, now)


def _gave_result(outcome: pb.Outcome) -> bool:
    """A client may leave `failed` out where another field already says so."""
    return not (
        outcome.failed
        or outcome.released
        or outcome.skipped
        or outcome.cancelled
        or outcome.placement == pb.PLACEMENT_DROP
    )
