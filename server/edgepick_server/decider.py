"""From queries to decisions, with no network in sight."""

import secrets
from collections import defaultdict
from itertools import count

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import Policy
from edgepick_policy.query import LOCAL, MAX_EDGES, Answer, Query
from edgepick_server.access import DEVICE, check_access
from edgepick_server.credentials import Grant
from edgepick_server.decision_log import DecisionLog
from edgepick_server.fields import check_length
from edgepick_server.ledgers import LedgerKey
from edgepick_server.limits import MAX_BATCH
from edgepick_server.metrics import Metrics
from edgepick_server.recent import Decision, task_key
from edgepick_server.refusals import Refusal
from edgepick_server.requests import read_request
from edgepick_server.state import State

# A checked request: its ledger, its query, its task's key if it can be retried, and the decision it repeats.
_Asked = tuple[LedgerKey, Query, int | None, Decision | None]


class Decider:
    """Runs on one thread and never yields, so each decision sees all those before it."""

    def __init__(
        self, policy: Policy, state: State, metrics: Metrics, log: DecisionLog | None = None
    ) -> None:
        self._state = state
        self._metrics = metrics
        self._log = log
        self._id_prefix = secrets.token_hex(8)  # tells servers and restarts apart
        self._serials = count(1)
        self.use(policy)

    def use(self, policy: Policy) -> None:
        self._policy = self._metrics.policy = policy

    def decide(self, request: pb.DecideRequest, grant: Grant | None = None) -> pb.DecideResponse:
        """Raises a Refusal, with nothing booked."""
        now = self._state.now()
        key, query, task, earlier = self._read(request, grant, now)
        response = pb.DecideResponse()
        if earlier:
            self._metrics.retries += 1
            _write(response, earlier, query.task_id)
        else:
            (answer,) = self._ask(key, [query], now)
            self._record(request, response, key, query, task, answer)
            self._metrics.decision_seconds.observe(self._state.now() - now)
        return response

    def decide_batch(
        self, batch: pb.BatchDecideRequest, grant: Grant | None = None
    ) -> pb.BatchDecideResponse:
        """Raises a Refusal only if the batch is too long. A refused query becomes an error in its place."""
        now = self._state.now()
        check_length(batch.requests, "requests", MAX_BATCH)
        response = pb.BatchDecideResponse()
        # Ledgers share nothing, so only the order within each one matters.
        groups: defaultdict[LedgerKey, list[tuple[Query, int | None, pb.DecideRequest, pb.DecideResult]]]
        groups = defaultdict(list)
        firsts: dict[int, pb.DecideResult] = {}
        repeats: list[tuple[pb.DecideResult, pb.DecideResult]] = []
        for request in batch.requests:
            result = response.results.add()
            try:
                key, query, task, earlier = self._read(request, grant, now)
            except Refusal as refusal:
                result.error.CopyFrom(refusal.as_error(request.task_id))
                continue
            if earlier:
                self._metrics.retries += 1
                _write(result.decision, earlier, query.task_id)
            elif task is not None and (first := firsts.setdefault(task, result)) is not result:
                self._metrics.retries += 1
                repeats.append((result, first))
            else:
                groups[key].append((query, task, request, result))

        for key, group in groups.items():
            answers = self._ask(key, [item[0] for item in group], now)
            for (query, task, request, result), answer in zip(group, answers, strict=True):
                self._record(request, result.decision, key, query, task, answer)
        for result, first in repeats:
            result.CopyFrom(first)
        if decided := sum(map(len, groups.values())):
            self._metrics.decision_seconds.observe((self._state.now() - now) / decided, times=decided)
        return response

    def _read(self, request: pb.DecideRequest, grant: Grant | None, now: float) -> _Asked:
        site_id, task_id = request.site_id, request.task_id
        task = earlier = None
        if task_id and not request.HasField("simulation"):
            task = task_key(site_id, request.device_id, task_id)
            earlier = self._state.recent.by_task(task, now)
        max_edges = MAX_EDGES if earlier else self._policy.max_edges  # the policy may have changed since
        try:
            check_access(grant, DEVICE, site_id)
            key, query = read_request(request, now, max_edges, self._state.reports.of_site(site_id))
        except Refusal as refusal:
            self._metrics.refused_queries += 1
            if self._log:
                self._log.refusal(request, refusal.as_error(task_id))
            raise
        return key, query, task, earlier

    def _ask(self, key: LedgerKey, queries: list[Query], now: float) -> list[Answer]:
        return (self._state.runs if key.run_id else self._state.sites).decide(key, self._policy, queries, now)

    def _record(
        self,
        request: pb.DecideRequest,
        response: pb.DecideResponse,
        key: LedgerKey,
        query: Query,
        task: int | None,
        answer: Answer,
    ) -> None:
        if answer.choice >= 0:
            edge = query.edges[answer.choice]
            placement, edge_id, run_seconds = pb.PLACEMENT_EDGE, edge.edge_id, query.cycles / edge.cpu_hz
        else:
            placement = pb.PLACEMENT_LOCAL if answer.choice == LOCAL else pb.PLACEMENT_NONE
            edge_id, run_seconds = "", 0.0
        decision = Decision(
            placement,
            edge_id,
            answer.expected_delay_seconds,
            f"{self._id_prefix}-{next(self._serials)}",
            self._policy.version,
            query.now_seconds,
            query.deadline_seconds,
            run_seconds,
        )
        _write(response, decision, query.task_id)
        if not key.run_id:
            self._state.recent.add(key.site_id, query.device_id, task, decision)
        self._metrics.decisions[placement] += 1
        if self._log:
            self._log.decision(request, response, query.edges)


def _write(response: pb.DecideResponse, decision: Decision, task_id: str) -> None:
    response.placement = decision.placement
    response.edge_id = decision.edge_id
    response.expected_delay_seconds = decision.expected_delay_seconds
    response.task_id = task_id
    response.decision_id = decision.decision_id
    response.policy_version = decision.policy_version
