"""From queries to decisions, with no network in sight."""

from collections.abc import Sequence
from time import time

import numpy as np

from edgepick.serving.tokens import DEVICE
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, bound_to_types
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.policy import Policy
from edgepick_server.answers import Context, answer_queries
from edgepick_server.auth.access import Caller, check_access
from edgepick_server.codec.fields import check_length
from edgepick_server.codec.parse_buffer import OUTSIZED, edge_ids_of, empty_buffer
from edgepick_server.codec.requests import problem_of
from edgepick_server.codec.responses import BATCHED, STREAMED, UNARY, Stamp
from edgepick_server.codec.wire import end_of_field, plain_bytes
from edgepick_server.explaining import Explainer
from edgepick_server.learning.samples import BALLOT
from edgepick_server.limits import MAX_BATCH, MAX_RESPONSE_BYTES
from edgepick_server.notes.decision_lines import decision_page
from edgepick_server.refusals import Refusal
from edgepick_server.slices import SLICE_ITEMS, Sliced, whole
from edgepick_server.state.server_state import State
from edgepick_server.state.site import Site
from edgepick_server.state.sites import live_key
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_server.telemetry.metrics import Metrics


class Decider:
    """Runs on one thread, so each decision sees all those before it. Answers are bytes."""

    def __init__(
        self, policy: Policy, state: State, metrics: Metrics, log: DecisionLog | None = None
    ) -> None:
        self._state = state
        self._metrics = metrics
        self._log = log
        self._buffer = empty_buffer()
        self._lag_seconds = self._buffer.head["lag_seconds"]
        self._page = decision_page()
        self._page_time = self._page.counts["time"]
        self._out = np.empty(SLICE_ITEMS * MAX_RESPONSE_BYTES, np.uint8)
        self._written = self._out.data
        self.use(policy)

    def use(self, policy: Policy) -> None:
        self._policy = self._metrics.policy = policy
        self._explainer = Explainer(policy, self._buffer)
        self._context = Context(
            program=policy.program,
            workspace=policy.shared_workspace,
            max_edges=policy.max_edges,
            reads_ranks=policy.reads_ranks,
            buffer=self._buffer,
            ballot=np.zeros(1, BALLOT),
            stamp=Stamp(self._state.decision_ids.latest, np.array(bytearray(policy.version.encode()))),
            tally=self._metrics.tally,
            out=self._out,
            logs=self._log is not None,
            options=self._explainer.rows,
            page=self._page,
        )
        # Bound to its arguments' types here, as working those out on each call costs as much as deciding.
        arguments = self._context, Site().open(), plain_bytes(pb.Task(cycles=1)), 0, 0, 0, False, 0.0
        self._answer_queries = bound_to_types(answer_queries, *arguments)

    def decide(self, request: pb.DecideRequest, caller: Caller) -> bytes:
        """A DecideResponse. Raises a Refusal, with nothing booked."""
        return self._answer(request, caller, plain_bytes(request), UNARY, 0)[0]

    def decide_streamed(self, request: pb.DecideRequest, caller: Caller) -> bytes:
        """A DecideResult. Raises a Refusal, with nothing booked."""
        return self._answer(request, caller, plain_bytes(request), STREAMED, 0)[0]

    def decide_batch(self, batch: pb.BatchDecideRequest, caller: Caller) -> bytes:
        return whole(self.decide_in_slices(batch, caller))

    def decide_in_slices(self, batch: pb.BatchDecideRequest, caller: Caller) -> Sliced[bytes]:
        """Raises a Refusal only if the batch is too long. A refused query becomes an error in its place."""
        requests: Sequence[pb.DecideRequest] = batch.requests
        check_length(requests, "requests", MAX_BATCH)
        requests = list(requests)  # which is quicker to slice
        data, pieces, done, at = plain_bytes(batch), [], 0, 0
        while done < len(requests):
            if done and done % SLICE_ITEMS == 0:
                yield
            following = requests[done + 1 : done + SLICE_ITEMS - done % SLICE_ITEMS]
            try:
                piece, count, at = self._answer(requests[done], caller, data, BATCHED, at, following)
            except Refusal as refusal:
                result = pb.DecideResult(error=refusal.as_error(requests[done].task_id))
                piece = pb.BatchDecideResponse(results=[result]).SerializeToString()
                count, at = 1, end_of_field(data, at)
            pieces.append(piece)
            done += count
        return b"".join(pieces)  # messages end to end are one message

    def _answer(
        self,
        request: pb.DecideRequest,
        caller: Caller,
        data: Array,
        call: int,
        at: int,
        following: Sequence[pb.DecideRequest] = (),
    ) -> tuple[bytes, int, int]:
        """Answers `request`, which lies at `at`, and those of `following` that share its site.

        Gives the answers, their number, and where the next query lies.
        """
        state, site_id, now = self._state, request.site_id, self._state.now()
        if request.HasField("simulation"):
            sites, key = state.runs, (site_id, request.simulation.run_id, request.simulation.slot_seconds)
        else:
            sites, key = state.sites, live_key(site_id)
        site, self._lag_seconds[0] = sites.lend(key), state.strain.lag_seconds(now, site_id)
        try:
            check_access(caller, DEVICE, site_id)
            if self._log:
                self._page_time[0] = time()
            count, decided, at, size = self._run(site, request, data, call, at, 1 + len(following), now)
        except Refusal as refusal:
            self._metrics.refused_queries += 1
            if self._log:
                self._log.refusal(request, refusal.as_error(request.task_id))
            raise
        answers = self._written[:size].tobytes()
        if decided:
            if self._log:
                self._log.decisions(site_id, self._page)
            sites.note_use(key, site, now)
            for each in (request, *following[: count - 1]) if count > 1 else (request,):
                if (kind := each.task.kind) not in site.activity.kinds:
                    site.activity.note_kind(kind)
            if request.explain:
                answers = self._with_options(request, site, answers, call)
            self._metrics.decision_seconds.observe((state.now() - now) / decided, decided)
        return answers, count, at

    def _with_options(self, request: pb.DecideRequest, site: Site, answer: bytes, call: int) -> bytes:
        """The answer to the query that has just been decided."""
        response = answer[-self._metrics.tally["response_bytes"][0] :]
        options = self._explainer.options(site, edge_ids_of(self._buffer), request.task.splits)
        decision = pb.DecideResponse.FromString(response)
        for option in options:  # NaN is not equal to itself
            decision.options.add(
                **{name: value for name, value in option._asdict().items() if value == value}
            )
        result = pb.DecideResult(decision=decision)
        wrapped = {UNARY: decision, STREAMED: result, BATCHED: pb.BatchDecideResponse(results=[result])}
        return wrapped[call].SerializeToString()

    def _run(
        self, site: Site, request: pb.DecideRequest, data: Array, call: int, at: int, most: int, now: float
    ) -> tuple[int, int, int, int]:
        """Calls `answer_queries` until it has answered, making room as it asks."""
        timelines, spare = self._policy.keeps_timelines, None
        while True:
            opened = site.open(timelines)
            if spare:
                opened, most = opened._replace(ledger=spare.open(timelines)), 1
            result = self._answer_queries(self._context, opened, data, call, at, most, bool(spare), now)
            if result[0]:
                return result
            if self._buffer.head["problem"][0] == OUTSIZED:
                spare = Ledger()
                self._metrics.outsized_queries += 1
            elif problem := problem_of(self._buffer, request, self._policy.max_edges):
                raise problem
            elif spare:
                spare.make_room()
            site.make_room(now, self._lag_seconds[0])
