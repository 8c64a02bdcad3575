"""What comes back from the fleet: edges' load, and how tasks ended."""

from math import inf, nan

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.access import DEVICE, EDGE, check_access
from edgepick_server.credentials import Grant
from edgepick_server.decision_log import DecisionLog
from edgepick_server.fields import amount, any_id, check_length, positive, required_id
from edgepick_server.ledgers import LedgerKey
from edgepick_server.limits import MAX_BATCH
from edgepick_server.metrics import FALLBACK, FORGOTTEN, PLACEMENTS, SERVICE, Metrics
from edgepick_server.recent import Decision, task_key
from edgepick_server.refusals import BadRequest, Refusal
from edgepick_server.state import State


class Feedback:
    def __init__(self, state: State, metrics: Metrics, log: DecisionLog | None = None) -> None:
        self._state = state
        self._metrics = metrics
        self._log = log

    def report_load(self, report: pb.ReportLoadRequest, grant: Grant | None = None) -> pb.ReportLoadResponse:
        check_access(grant, EDGE, report.site_id)
        self._state.reports.take(report, self._state.now())
        return pb.ReportLoadResponse()

    def report_outcomes(
        self, report: pb.ReportOutcomesRequest, grant: Grant | None = None
    ) -> pb.ReportOutcomesResponse:
        """A bad outcome fails alone."""
        site_id, now = any_id(report.site_id, "site_id"), self._state.now()
        check_access(grant, DEVICE, site_id)
        check_length(report.outcomes, "outcomes", MAX_BATCH)
        response = pb.ReportOutcomesResponse()
        for position, outcome in enumerate(report.outcomes):
            try:
                _check(outcome)
            except Refusal as refusal:
                self._metrics.refused_outcomes += 1
                response.errors.append(refusal.within(f"outcomes[{position}]").as_error(outcome.task_id))
            else:
                if self._state.recent.add_outcome(site_id, outcome, now):
                    self._take(site_id, outcome, now)
        return response

    def _take(self, site_id: str, outcome: pb.Outcome, now: float) -> None:
        if outcome.decision_id:
            decision = self._state.recent.by_id(site_id, outcome.device_id, outcome.decision_id)
            source = SERVICE if decision else FORGOTTEN
        else:  # a device that gave up waiting may still have had its task booked
            decision = self._state.recent.by_task(task_key(site_id, outcome.device_id, outcome.task_id), now)
            source = FALLBACK
        if decision and decision.edge_id and (ledger := self._state.sites.find(LedgerKey(site_id))):
            due = decision.asked_at + decision.deadline_seconds
            ledger.close(outcome.device_id, decision.edge_id, due, _overrun(decision, outcome))

        metrics, delay = self._metrics, outcome.delay_seconds
        deadline = outcome.deadline_seconds or (decision.deadline_seconds if decision else inf)
        metrics.outcomes[source] += 1
        metrics.missed_deadlines[source] += outcome.failed or delay > deadline
        if not outcome.failed:
            metrics.task_delay_seconds[outcome.placement].observe(delay)
        if decision and _ran_as_decided(decision, outcome):
            metrics.prediction_error_seconds.observe(abs(delay - decision.expected_delay_seconds))
        if self._log:
            self._log.outcome(site_id, outcome)


def _ran_as_decided(decision: Decision, outcome: pb.Outcome) -> bool:
    edge_id = outcome.edge_id if outcome.placement == pb.PLACEMENT_EDGE else ""
    return not outcome.failed and (outcome.placement, edge_id) == (decision.placement, decision.edge_id)


def _overrun(decision: Decision, outcome: pb.Outcome) -> float:
    if _ran_as_decided(decision, outcome) and outcome.HasField("run_seconds") and decision.run_seconds > 0:
        return outcome.run_seconds / decision.run_seconds - 1
    return nan


def _check(outcome: pb.Outcome) -> None:
    any_id(outcome.decision_id, "decision_id")
    required_id(outcome.device_id, "device_id")
    any_id(outcome.task_id, "task_id")
    if outcome.placement not in PLACEMENTS:
        raise BadRequest("placement", f"must say where the task ran, but is {outcome.placement}")
    (required_id if outcome.placement == pb.PLACEMENT_EDGE else any_id)(outcome.edge_id, "edge_id")
    if not outcome.HasField("delay_seconds"):
        raise BadRequest("delay_seconds", "is required")
    amount(outcome.delay_seconds, "delay_seconds")
    if outcome.HasField("deadline_seconds"):
        positive(outcome.deadline_seconds, "deadline_seconds")
    amount(outcome.run_seconds, "run_seconds")
    amount(outcome.network_seconds, "network_seconds")
