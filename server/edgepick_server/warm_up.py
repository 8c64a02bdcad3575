"""Runs the request path on throwaway state, so that no client waits for compiling or a first use."""

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import Policy
from edgepick_server.auth.access import Caller
from edgepick_server.decider import Decider
from edgepick_server.directory import Directory
from edgepick_server.feedback import Feedback
from edgepick_server.notes.decision_lines import PHRASES, decision_page
from edgepick_server.notes.shorthand import Speller
from edgepick_server.state.server_state import State
from edgepick_server.telemetry.metrics import Metrics

_ROUNDS = 10  # Python specialises a function after its first few calls


def warm_up(policy: Policy) -> None:
    """May run beside a serving loop, as long as that does not use `policy` yet."""
    Speller(PHRASES, decision_page())  # so that an image holds its code, even if it was built with no log
    state = State()
    metrics = Metrics(state)
    decider, feedback = Decider(policy, state, metrics), Feedback(state, metrics)
    request = pb.DecideRequest(
        device_id="device",
        task=pb.Task(size_bits=1e6, cycles=1e9, deadline_seconds=1),
        device=pb.Device(cannot_run=True),
        edges=[pb.Edge(edge_id="edge", uplink_bits_per_second=1e7)][: policy.max_edges],
    )
    caller, directory = Caller(), Directory(state)
    unasked = pb.Outcome(device_id="device", task_id="task", placement=pb.PLACEMENT_LOCAL, delay_seconds=1)
    for _ in range(_ROUNDS):
        feedback.report_load(pb.ReportLoadRequest(edge_id="edge", load=1, cpu_hz=1e10), caller)
        decider.decide_batch(pb.BatchDecideRequest(requests=[request, pb.DecideRequest()]), caller)
        decision = pb.DecideResponse.FromString(decider.decide(request, caller))
        outcome = pb.Outcome(
            decision_id=decision.decision_id,
            device_id="device",
            placement=pb.PLACEMENT_LOCAL,
            delay_seconds=1,
        )
        directory.list_edges(pb.ListEdgesRequest(device_id="device", kinds=[""]), caller)
        feedback.report_outcomes(pb.ReportOutcomesRequest(outcomes=[outcome, unasked]), caller)
