"""What comes back from the fleet: edges' load, and how tasks ended."""

from math import inf, nan

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.draws import id_key
from edgepick_policy.model.placement import PLACE_LABELS
from edgepick_policy.query import Limit
from edgepick_server.auth.access import DEVICE, EDGE, Caller, check_access
from edgepick_server.codec.fields import any_id, check, check_length, required_id
from edgepick_server.limits import MAX_BATCH
from edgepick_server.refusals import BadRequest, Refusal
from edgepick_server.state.recent_decisions import Decision
from edgepick_server.state.server_state import State
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.metrics import FALLBACK, FORGOTTEN, SERVICE, Metrics


class Feedback:
    def __init__(self, state: State, metrics: Metrics, log: DecisionLog | None = None) -> None:
        self._state = state
        self._metrics = metrics
        self._log = log

    def report_load(self, report: pb.ReportLoadRequest, caller: Caller) -> pb.ReportLoadResponse:
        check_access(caller, EDGE, report.site_id)
        self._state.reports.take(report, self._state.now())
        return pb.ReportLoadResponse()

    def report_outcomes(self, report: pb.ReportOutcomesRequest, caller: Caller) -> pb.ReportOutcomesResponse:
        """A bad outcome fails alone."""
        site_id, now = any_id(report.site_id, "site_id"), self._state.now()
        check_access(caller, DEVICE, site_id)
        check_length(report.outcomes, "outcomes", MAX_BATCH)
        response, site_key = pb.ReportOutcomesResponse(), id_key(site_id)
        for position, outcome in enumerate(report.outcomes):
            try:
                _check(outcome)
            except Refusal as refusal:
                self._metrics.refused_outcomes += 1
                response.errors.append(refusal.within(f"outcomes[{position}]").as_error(outcome.task_id))
            else:
                self._take(site_id, site_key, outcome, now)
        return response

    def _take(self, site_id: str, site_key: int, outcome: pb.Outcome, now: float) -> None:
        state, device_key = self._state, id_key(outcome.device_id)
        if outcome.decision_id:
            serial = state.decision_ids.serial_of(outcome.decision_id)
            decision = state.recent.by_serial(site_key, device_key, serial)
            source = SERVICE if decision else FORGOTTEN
        else:  # a device that gave up waiting may still have had its task booked
            decision = state.recent.by_task(site_key, device_key, id_key(outcome.task_id), now)
            source = FALLBACK
        if not state.recent.add_outcome(site_id, outcome, decision):
            return
        as_decided = decision is not None and _ran_as_decided(decision, outcome)
        ledger = state.sites.find((site_id, "", 0.0))
        if decision and decision.placement == pb.PLACEMENT_EDGE and ledger:
            due = decision.asked_at + decision.deadline_seconds
            overrun = _overrun(decision, outcome) if as_decided else nan
            ledger.close(device_key, decision.edge_key, due, overrun)

        metrics, delay = self._metrics, outcome.delay_seconds
        deadline = outcome.deadline_seconds or (decision.deadline_seconds if decision else inf)
        metrics.outcomes[source] += 1
        metrics.missed_deadlines[source] += not _gave_result(outcome) or delay > deadline
        if outcome.placement == pb.PLACEMENT_DROP:
            metrics.given_up["decision"] += 1
        elif outcome.skipped:
            metrics.given_up["queue"] += 1
        elif not outcome.failed:
            metrics.task_delay_seconds[outcome.placement].observe(delay)
        if decision and as_decided:
            metrics.prediction_error_seconds.observe(abs(delay - decision.expected_delay_seconds))
        if self._log:
            self._log.outcome(site_id, outcome)


def _gave_result(outcome: pb.Outcome) -> bool:
    """A client may leave `failed` out where another field already says so."""
    return not (outcome.failed or outcome.skipped or outcome.placement == pb.PLACEMENT_DROP)


def _ran_as_decided(decision: Decision, outcome: pb.Outcome) -> bool:
    if not _gave_result(outcome) or outcome.placement != decision.placement:
        return False
    return outcome.placement != pb.PLACEMENT_EDGE or id_key(outcome.edge_id) == decision.edge_key


def _overrun(decision: Decision, outcome: pb.Outcome) -> float:
    if outcome.HasField("run_seconds") and decision.run_seconds > 0:
        return outcome.run_seconds / decision.run_seconds - 1
    return nan


def _check(outcome: pb.Outcome) -> None:
    any_id(outcome.decision_id, "decision_id")
    required_id(outcome.device_id, "device_id")
    any_id(outcome.task_id, "task_id")
    if outcome.placement not in PLACE_LABELS:
        raise BadRequest("placement", f"must say where the task ran, but is {outcome.placement}")
    (required_id if outcome.placement == pb.PLACEMENT_EDGE else any_id)(outcome.edge_id, "edge_id")
    if not outcome.HasField("delay_seconds"):
        raise BadRequest("delay_seconds", "is required")
    check(Limit.AMOUNT, outcome.delay_seconds, "delay_seconds")
    if outcome.HasField("deadline_seconds"):
        check(Limit.POSITIVE, outcome.deadline_seconds, "deadline_seconds")
    check(Limit.AMOUNT, outcome.run_seconds, "run_seconds")
    check(Limit.AMOUNT, outcome.network_seconds, "network_seconds")
