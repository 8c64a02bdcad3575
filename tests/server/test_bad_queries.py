from math import inf, isfinite, nan
from types import SimpleNamespace

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from edgepick_server.auth.access import Caller
from edgepick_server.refusals import BadRequest
from servers import InProcess, make_edge, make_request

PATH = "/edgepick.v1.OffloadingService/"
SERVED = ("program", "shared_workspace", "keeps_timelines", "version", "reads_ranks", "name")
REQUIRED = [
    "device_id",
    "task.size_bits",
    "task.cycles",
    "task.deadline_seconds",
    "device.cpu_hz",
    "edges[1].edge_id",
    "edges[1].cpu_hz",
    "edges[1].uplink_bits_per_second",
    "simulation.run_id",
]
ABOVE_ZERO = [
    "device.local_workers",
    "task.deadline_seconds",
    "task.importance",
    "device.cpu_hz",
    "edges[1].cpu_hz",
    "edges[1].workers",
    "edges[1].max_batch",
    "load_period_seconds",
    "simulation.slot_seconds",
]


def paths_of(field_type):
    """Every single field of this type in a request, from the proto itself, so that none can go unchecked."""
    parts = {
        "": pb.DecideRequest,
        "task.": pb.Task,
        "device.": pb.Device,
        "edges[1].": pb.Edge,
        "simulation.": pb.Simulation,
    }
    return [
        prefix + field.name
        for prefix, message in parts.items()
        for field in message.DESCRIPTOR.fields
        if field.type == getattr(field, field_type) and not field.is_repeated
    ]


NUMBERS = paths_of("TYPE_DOUBLE")


def request_with(path, value):
    """A valid request, but for one field. None leaves the field out."""
    request = make_request(edges=[make_edge("a"), make_edge("b")], simulation=pb.Simulation(run_id="bad"))
    part, _, name = path.rpartition(".")
    message = request.edges[1] if part == "edges[1]" else getattr(request, part) if part else request
    if value is None:
        message.ClearField(name)
    else:
        setattr(message, name, value)
    return request


def refusal(call, request):
    with pytest.raises(grpc.RpcError) as caught:
        call(request)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    return caught.value.details()


@pytest.mark.parametrize("path", NUMBERS)
def test_a_negative_nan_infinite_or_huge_number_is_refused_by_name(greedy, path):
    for value in (-1.0, nan, inf, -inf, 1e31):
        assert refusal(greedy.stub.Decide, request_with(path, value)).startswith(f"{path}: ")


@pytest.mark.parametrize("path", REQUIRED)
def test_a_missing_field_is_refused_by_name(greedy, path):
    assert refusal(greedy.stub.Decide, request_with(path, None)).startswith(f"{path}: ")


@pytest.mark.parametrize("path", NUMBERS)
def test_zero_is_refused_only_where_it_makes_no_sense(greedy, path):
    if path in ABOVE_ZERO:
        for value in (0.0, 1e-300):
            assert refusal(greedy.stub.Decide, request_with(path, value)).startswith(f"{path}: ")
    else:
        assert greedy.stub.Decide(request_with(path, 0.0)).placement


@pytest.mark.parametrize("path", paths_of("TYPE_STRING"))
def test_ids_may_have_256_characters_and_no_more(greedy, path):
    assert greedy.stub.Decide(request_with(path, "é" * 256)).placement
    assert refusal(greedy.stub.Decide, request_with(path, "é" * 257)).startswith(f"{path}: ")


@pytest.mark.parametrize(
    ("edges", "path"),
    [
        ([make_edge("a"), make_edge("b"), make_edge("a")], "edges[2].edge_id"),
        ([make_edge(str(number)) for number in range(257)], "edges"),
        ([make_edge(workers=1.5)], "edges[0].workers"),
        ([make_edge(sharing=7)], "edges[0].sharing"),
        ([make_edge(uplink_bits_per_second=1e-300)], "edges[0].uplink_bits_per_second"),
        ([make_edge(load_history=[1, nan, 1])], "edges[0].load_history[1]"),
        ([make_edge(load_history=[-1] + [0] * 20)], "edges[0].load_history[0]"),
        ([make_edge(load_history=[0, 0, inf])], "edges[0].load_history[2]"),
        ([make_edge(load_history=[0] * 10_001)], "edges[0].load_history"),
    ],
)
def test_bad_edges_are_refused_by_name(greedy, edges, path):
    assert refusal(greedy.stub.Decide, make_request(edges=edges)).startswith(f"{path}: ")


def test_256_edges_are_fine(greedy):
    edges = [make_edge(str(number)) for number in range(255)] + [make_edge("best", cpu_hz=1e11)]
    assert greedy.stub.Decide(make_request(edges=edges)).edge_id == "best"


def test_a_policy_may_take_fewer_edges():
    server = InProcess(
        SimpleNamespace(**{name: getattr(load_policy("greedy"), name) for name in SERVED}, max_edges=1)
    )
    with pytest.raises(BadRequest, match=r"^edges: .*at most 1\b"):
        server.decide(make_request(edges=[make_edge("a"), make_edge("b")]))


def test_a_bad_query_leaves_no_ledger_behind():
    server = InProcess()
    with pytest.raises(BadRequest):
        server.decide(make_request(site_id="new", edges=[make_edge(cpu_hz=None)]))
    assert len(server.state.sites) == 0


def test_a_slotted_deadline_needs_two_slots(greedy):
    assert greedy.stub.Decide(request_with("simulation.slot_seconds", 1 + 1e-12)).placement
    message = refusal(greedy.stub.Decide, request_with("simulation.slot_seconds", 1.01))
    assert message.startswith("task.deadline_seconds: must be at least 2 slots")


@pytest.mark.parametrize("how", ["batch", "stream"])
def test_a_bad_query_fails_alone(greedy, how):
    requests = [make_request(task_id="1"), request_with("edges[1].cpu_hz", 0), make_request(task_id="3")]
    if how == "batch":
        first, bad, last = greedy.stub.BatchDecide(pb.BatchDecideRequest(requests=requests)).results
    else:
        first, bad, last = greedy.stub.StreamDecide(iter(requests))
    assert (first.decision.task_id, last.decision.task_id) == ("1", "3")
    assert (bad.error.code, bad.error.field, bad.error.task_id) == (3, "edges[1].cpu_hz", requests[1].task_id)
    assert bad.error.message == refusal(greedy.stub.Decide, requests[1])


def test_a_batch_holds_at_most_1024_queries(greedy):
    full = pb.BatchDecideRequest(requests=[make_request()] * 1024)
    assert len(greedy.stub.BatchDecide(full).results) == 1024
    full.requests.append(make_request())
    assert refusal(greedy.stub.BatchDecide, full).startswith("requests: ")


def test_bytes_that_are_no_request_are_refused_and_a_stream_goes_on(greedy):
    assert "not a valid edgepick.v1.DecideRequest" in refusal(
        greedy.channel.unary_unary(PATH + "Decide"), b"\xff"
    )
    stream = greedy.channel.stream_stream(PATH + "StreamDecide", None, pb.DecideResult.FromString)
    torn, empty, good = stream(iter([b"\xff", b"", make_request().SerializeToString()]))
    assert (torn.error.code, empty.error.code, good.decision.edge_id) == (3, 3, "a")


positive = st.sampled_from([1e-30, 1e-9, 0.1, 1.0, 1e9, 1e30]) | st.floats(1e-30, 1e30)
amount = st.just(0.0) | positive
edge_fields = st.fixed_dictionaries(
    {"cpu_hz": positive, "uplink_bits_per_second": amount},
    optional={
        "backlog_cycles": amount,
        "load_history": st.lists(amount, max_size=12),
        "workers": st.sampled_from([1, 3, 1e30]),
        "sharing": st.sampled_from(pb.Sharing.values()),
        "queued_seconds": amount,
        "round_trip_seconds": amount,
        "downlink_bits_per_second": amount,
        "load_age_seconds": amount,
    },
)
extreme_request = st.builds(
    pb.DecideRequest,
    device_id=st.sampled_from("xy"),
    task=st.builds(pb.Task, size_bits=amount, cycles=amount, deadline_seconds=positive, result_bits=amount),
    device=st.builds(
        pb.Device,
        cpu_hz=positive,
        compute_wait_seconds=amount,
        uplink_wait_seconds=amount,
        cannot_run=st.booleans(),
    ),
    edges=st.lists(edge_fields, max_size=3).map(
        lambda edges: [pb.Edge(edge_id=str(number), **fields) for number, fields in enumerate(edges)]
    ),
    load_period_seconds=st.none() | positive,
    simulation=st.none()
    | st.builds(
        pb.Simulation,
        run_id=st.just("run"),
        now_seconds=amount,
        slot_seconds=st.sampled_from([None, 1e-30, 0.1]),
    ),
)


@pytest.mark.parametrize("name", ["greedy", "booking", "home", "least-work", "default"])
def test_extreme_numbers_within_the_limits_get_a_finite_answer(name):
    policy = load_policy(name)

    @settings(max_examples=40, deadline=None, derandomize=True)
    @given(st.lists(extreme_request, min_size=2, max_size=5))
    def check(requests):
        answers = InProcess(policy).decider.decide_batch(pb.BatchDecideRequest(requests=requests), Caller())
        results = pb.BatchDecideResponse.FromString(answers).results
        for request, result in zip(requests, results, strict=True):
            if result.HasField("error"):
                assert "slots" in result.error.message
                continue
            decision = result.decision
            assert isfinite(decision.expected_delay_seconds)
            assert decision.expected_delay_seconds >= 0
            in_reach = {
                edge.edge_id
                for edge in request.edges
                if edge.uplink_bits_per_second
                and (
                    edge.downlink_bits_per_second
                    or not (request.task.result_bits and edge.HasField("downlink_bits_per_second"))
                )
            }
            if decision.placement == pb.PLACEMENT_EDGE:
                assert decision.edge_id in in_reach
            elif decision.placement == pb.PLACEMENT_LOCAL:
                assert not request.device.cannot_run
            else:
                assert request.device.cannot_run
                assert not in_reach

    check()
