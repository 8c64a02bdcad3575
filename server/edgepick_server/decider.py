"""From requests to responses, with no network in sight."""

import secrets
from collections import defaultdict
from itertools import count
from time import monotonic

import grpc

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.ledger import Ledger
from edgepick_policy.policy import Policy
from edgepick_policy.query import LOCAL, Answer, Edge, Query
from edgepick_server.ledgers import LedgerKey, Ledgers
from edgepick_server.limits import MAX_BATCH, MAX_ID_LENGTH
from edgepick_server.metrics import Metrics
from edgepick_server.requests import BadRequest, read_request


def warm_up(policy: Policy) -> None:
    """Compiles the decision code, or loads it from numba's cache, so that no client waits for that."""
    edge = Edge("edge", cpu_hz=1e10, uplink_bits_per_second=1e7, load_history=[1.0])
    query = Query("device", "task", 0.0, 1e6, 1e9, 1.0, 1e9, [edge])
    ledger = Ledger()
    ledger.decide(policy, [query])
    ledger.close("device", "edge", 1.0)


class Decider:
    """Runs on one thread and never yields, so each decision sees all those before it."""

    def __init__(self, policy: Policy, ledgers: Ledgers, metrics: Metrics) -> None:
        self._policy = policy
        self._ledgers = ledgers
        self._metrics = metrics
        self._started = monotonic()
        self._id_prefix = secrets.token_hex(8)  # tells servers and restarts apart
        self._serials = count(1)

    def decide(self, request: pb.DecideRequest) -> pb.DecideResponse:
        """Raises BadRequest, with nothing booked."""
        now = monotonic()
        key, query = self._read(request, now)
        (answer,) = self._ledgers.get(key, now).decide(self._policy, [query])
        response = pb.DecideResponse()
        self._write(response, query, answer)
        self._metrics.decision_seconds.observe(monotonic() - now)
        return response

    def decide_batch(self, batch: pb.BatchDecideRequest) -> pb.BatchDecideResponse:
        """Raises BadRequest only if the batch is too long. A bad query becomes an error in its place."""
        now = monotonic()
        if len(batch.requests) > MAX_BATCH:
            raise BadRequest("requests", f"takes at most {MAX_BATCH}, but has {len(batch.requests)}")
        response = pb.BatchDecideResponse()
        # Ledgers share nothing, so only the order within each one matters.
        groups: defaultdict[LedgerKey, list[tuple[Query, pb.DecideResult]]] = defaultdict(list)
        for request in batch.requests:
            result = response.results.add()
            try:
                key, query = self._read(request, now)
            except BadRequest as bad:
                result.error.CopyFrom(error_for(bad, request.task_id))
            else:
                groups[key].append((query, result))

        decided = 0
        for key, group in groups.items():
            answers = self._ledgers.get(key, now).decide(self._policy, [query for query, _ in group])
            for (query, result), answer in zip(group, answers, strict=True):
                self._write(result.decision, query, answer)
            decided += len(group)
        if decided:
            self._metrics.decision_seconds.observe((monotonic() - now) / decided, times=decided)
        return response

    def _read(self, request: pb.DecideRequest, now: float) -> tuple[LedgerKey, Query]:
        try:
            return read_request(request, now - self._started, self._policy.max_edges)
        except BadRequest:
            self._metrics.refused_queries += 1
            raise

    def _write(self, response: pb.DecideResponse, query: Query, answer: Answer) -> None:
        if answer.choice >= 0:
            placement = pb.PLACEMENT_EDGE
            response.edge_id = query.edges[answer.choice].edge_id
        else:
            placement = pb.PLACEMENT_LOCAL if answer.choice == LOCAL else pb.PLACEMENT_NONE
        response.placement = placement
        response.expected_delay_seconds = answer.expected_delay_seconds
        response.task_id = query.task_id
        response.decision_id = f"{self._id_prefix}-{next(self._serials)}"
        response.policy_version = self._policy.version
        self._metrics.decisions[placement] += 1


def error_for(bad: BadRequest, task_id: str = "") -> pb.Error:
    """A refusal as an item of a batch or a stream."""
    code, _ = grpc.StatusCode.INVALID_ARGUMENT.value
    return pb.Error(code=code, message=str(bad), field=bad.field, task_id=task_id[:MAX_ID_LENGTH])
