"""Seeded fuzzing of the server's codec, against protobuf's own parser and the limits in the proto's comments.

Protobuf refuses the bytes, or the server names a field that is at fault, or it reads what protobuf reads.
"""

from collections import Counter
from math import inf
from random import Random

import numba
import pytest
from google.protobuf.message import DecodeError

from compiled.fuzzing import IDS, arbitrary, damaged, scrambled, variants
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.draws import id_key
from edgepick_policy.model.placement import WHOLE, Place
from edgepick_policy.model.records import NO_AIR, air_key
from edgepick_policy.policy import load_policy
from edgepick_policy.query import EDGE_FIELDS, QUERY_FIELDS, Edge, Limit, Query, fields_of
from edgepick_server.auth.access import Caller
from edgepick_server.refusals import BadRequest
from servers import InProcess, make_edge, make_request

ROUNDS = 10_000 if numba.config.BOUNDSCHECK else 1000
NOW = 5.0
REQUIRED_IDS = ("device_id", "run_id", "edge_id", "name")
ALLOWS = {
    Limit.ANY: lambda value: True,
    Limit.AMOUNT: lambda value: 0 <= value <= 1e30,
    Limit.POSITIVE: lambda value: 1e-30 <= value <= 1e30,
    Limit.RATE: lambda value: value == 0 or 1e-30 <= value <= 1e30,
    Limit.WORKERS: lambda value: 1 <= value <= 1e30 and value.is_integer(),
    Limit.SHARING: lambda value: value in pb.Sharing.values(),
    Limit.SHARE: lambda value: 0 <= value <= 1,
    Limit.AHEAD: lambda value: 0 <= value <= 60,
}


def parts_of(request):
    """Each message that it holds or must hold, by its path."""
    parts = {"": request, "task.": request.task, "device.": request.device}
    if request.HasField("simulation"):
        parts["simulation."] = request.simulation
    parts |= {f"task.splits[{i}].": split for i, split in enumerate(request.task.splits)}
    return parts | {f"edges[{i}].": edge for i, edge in enumerate(request.edges)}


def given(message):
    return {field.name: value for field, value in message.ListFields()}


def is_learned(request):
    return request.learned_times or request.site_edges


def faults_of(request):
    """The path of every field that the server may refuse it for, when no edge has reported."""
    faults = {"edges": len(request.edges) > 256, "task.splits": len(request.task.splits) > 16}
    for path, part in parts_of(request).items():
        values = given(part)
        for field in part.DESCRIPTOR.fields:
            if field.type == field.TYPE_STRING:
                length, is_required = len(getattr(part, field.name)), field.name in REQUIRED_IDS
                faults[path + field.name] = not is_required <= length <= 256
        for name, _, _, limit, absent in fields_of(part.DESCRIPTOR.name):
            faults[path + name] = not ALLOWS[limit](values[name]) if name in values else absent is None
    learned = is_learned(request)
    may_lack_speed = request.device.cannot_run or (learned and request.device.cpu_hz == 0)
    faults["device.cpu_hz"] |= not (may_lack_speed or request.device.cpu_hz >= 1e-30)
    for name in ("learned_times", "site_edges"):
        faults[name] = getattr(request, name) and request.HasField("simulation")
    if (slot := request.simulation.slot_seconds) > 0:
        faults["task.deadline_seconds"] |= request.task.deadline_seconds / slot < 2 - 1e-9
    names = [split.name for split in request.task.splits]
    for i, name in enumerate(names):
        faults[f"task.splits[{i}].name"] |= name in names[:i]
    seen = set()
    for i, edge in enumerate(request.edges):
        faults[f"edges[{i}].edge_id"] |= edge.edge_id in seen
        faults[f"edges[{i}].cpu_hz"] |= not (edge.cpu_hz or learned)
        faults[f"edges[{i}].uplink_bits_per_second"] |= not (
            edge.HasField("uplink_bits_per_second") or learned
        )
        faults[f"edges[{i}].load_history"] = len(edge.load_history) > 10_000
        for j, load in enumerate(edge.load_history):
            faults[f"edges[{i}].load_history[{j}]"] = not ALLOWS[Limit.AMOUNT](load)
        seen.add(edge.edge_id)
    return {path for path, is_at_fault in faults.items() if is_at_fault}


def check_numbers(record, fields, expected):
    got = {field.name: record[field.name] for field in fields}
    assert got == pytest.approx({name: float(expected[name]) for name in got}, rel=0, abs=0, nan_ok=True)


def check_read(buffer, request, now):
    query, expected = buffer.queries[0], dict(Query._field_defaults)
    for part in (request, request.task, request.device, request.simulation):
        expected |= given(part)
    expected["now_seconds"] = now
    expected["cpu_hz"] = 0.0 if request.device.cannot_run else request.device.cpu_hz
    if request.device.has_unanswered:
        for wait in ("compute_wait_seconds", "uplink_wait_seconds"):
            expected[wait] = max(expected[wait], query[wait])
    check_numbers(query, QUERY_FIELDS, expected)
    keys = buffer.head[0]["site_key"], query["device_key"], query["task_key"]
    assert keys == tuple(map(id_key, (request.site_id, request.device_id, request.task_id)))
    assert query["air_key"] == (air_key(id_key(point)) if (point := request.device.access_point) else NO_AIR)
    for name in ("device_cycles", "size_bits", "edge_cycles"):
        read = query[f"split_{name}"][: query["split_count"]].tolist()
        assert read == [getattr(split, name) for split in request.task.splits]
    for record, edge in zip(buffer.edges[: query["edge_count"]], request.edges, strict=True):
        check_numbers(record, EDGE_FIELDS, Edge._field_defaults | given(edge))
        assert record["key"] == id_key(edge.edge_id)
        assert (
            buffer.loads[record["first_load"] :][: record["load_count"]].tolist() == edge.load_history[-10:]
        )


class CheckedServer(InProcess):
    def __init__(self, policy):
        super().__init__(load_policy(policy))
        self.state.now = lambda: NOW
        self.responses, self.clocks, self.endings = {}, Counter(), Counter()

    def take(self, data):
        """Checks all that becomes of a query's bytes. Gives its DecideResult, unless protobuf refuses it."""
        try:
            request = pb.DecideRequest.FromString(data)
        except DecodeError:
            self.endings["unparsed"] += 1
            return None
        try:
            result = pb.DecideResult.FromString(self.decider.decide_streamed(request, Caller()))
        except BadRequest as refusal:
            result = pb.DecideResult(error=refusal.as_error(request.task_id))
        self.endings[result.WhichOneof("result")] += 1
        if result.HasField("error"):
            assert result.error.field in faults_of(request)
        else:
            assert not faults_of(request)
            if not is_learned(request):
                check_read(self.decider._buffer, request, self.clock_of(request))
            self.check_response(result.decision, request)
        return result

    def clock_of(self, request):
        """A run's clock never goes back, for as long as the server keeps the run."""
        if not request.HasField("simulation"):
            return NOW
        run = request.site_id, request.simulation.run_id, request.simulation.slot_seconds
        held = self.state.runs.find(run)
        self.clocks[held] = max(self.clocks[held], request.simulation.now_seconds)
        return self.clocks[held]

    def check_response(self, response, request):
        assert response.task_id == request.task_id
        if response.decision_id not in self.responses:  # or else it is a retry
            query = self.decider._buffer.queries[0]
            kind, edge = query["placement"]["kind"], query["placement"]["edge"]
            reason, split = query["placement"]["reason"].item(), query["placement"]["split"].item()
            self.responses[response.decision_id] = pb.DecideResponse(
                placement=kind.item(),
                edge_id=request.edges[edge].edge_id if kind == Place.EDGE else "",
                expected_delay_seconds=query["expected_delay_seconds"],
                task_id=request.task_id,
                decision_id=response.decision_id,
                policy_version=self.decider._policy.version,
                reason=reason,
                split="" if split == WHOLE else request.task.splits[split].name,
                set_aside=bool(reason and kind == Place.EDGE),
            )
            self.responses[response.decision_id].options.extend(response.options)
            assert bool(response.options) == request.explain
            if is_learned(request):
                for name in (
                    "trial",
                    "device_run_seconds",
                    "run_seconds",
                    "network_seconds",
                    "upload_seconds",
                ):
                    assert 0 <= getattr(response, name) < inf
                    setattr(self.responses[response.decision_id], name, getattr(response, name))
        else:
            self.responses[response.decision_id].ClearField("options")  # a retry gets none
        assert response == self.responses[response.decision_id]
        assert self.state.decision_ids.serial_of(response.decision_id) in range(1, len(self.responses) + 1)


def small_request(**fields):
    """It has no task id, so it is never a retry."""
    edges = [make_edge(name, load_history=range(12), sharing="SHARING_FIFO") for name in ("first", "last")]
    request = make_request(**{"task_id": "", "edges": edges} | fields)
    for name in ("early", "late"):
        request.task.splits.add(name=name, device_cycles=1e7, size_bits=1e4, edge_cycles=9e8)
    return request


def any_request(dice):
    request = arbitrary(pb.DecideRequest.DESCRIPTOR, dice, dice.choice([0, 0, 0.02, 0.3]))
    if dice.random() < 0.5:  # so that queries meet in one ledger
        request.site_id = request.task_id = ""
    return request


def check_batch(together, alone, data):
    """Each query of a batch must end as it does by itself, where it is checked in full."""
    try:
        batch = pb.BatchDecideRequest.FromString(data)
    except DecodeError:
        return
    expected = [alone.take(request.SerializeToString()) for request in batch.requests]
    results = pb.BatchDecideResponse.FromString(together.decider.decide_batch(batch, Caller())).results
    for result in (*expected, *results):
        if result.HasField("decision"):  # each server has a prefix of its own
            result.decision.decision_id = result.decision.decision_id.partition("-")[2]
    assert results == expected


@pytest.mark.parametrize("policy", ["default", "booking", "home"])
@pytest.mark.parametrize("simulation", [None, {"run_id": "run", "slot_seconds": 0.1}], ids=["live", "run"])
def test_each_field_at_and_around_its_limits(policy, simulation):
    server = CheckedServer(policy)
    for request in variants(small_request(simulation=simulation)):
        server.take(request.SerializeToString())
    assert min(server.endings["decision"], server.endings["error"]) > 100


@pytest.mark.parametrize("policy", ["default", "least-work"])
def test_random_queries_with_their_fields_out_of_order_and_unknown_ones_among_them(policy):
    server, dice = CheckedServer(policy), Random(policy)
    for _ in range(ROUNDS):
        server.take(scrambled(any_request(dice), dice))
    assert min(server.endings["decision"], server.endings["error"]) > ROUNDS / 5


def test_damaged_and_cut_queries():
    server, dice = CheckedServer("default"), Random(0)
    whole = small_request(simulation={"run_id": "run"}).SerializeToString()
    for end in range(len(whole)):
        server.take(whole[:end])
    for _ in range(3 * ROUNDS):
        server.take(damaged(whole if dice.random() < 0.7 else any_request(dice).SerializeToString(), dice))
    assert min(server.endings[ending] for ending in ("unparsed", "error", "decision")) > ROUNDS / 10


@pytest.mark.parametrize("policy", ["default", "home"])
def test_random_and_damaged_batches(policy):
    together, alone, dice = CheckedServer(policy), CheckedServer(policy), Random(policy)
    for _ in range(ROUNDS // 10):
        batch = pb.BatchDecideRequest(requests=[any_request(dice) for _ in range(dice.randint(1, 8))])
        data = scrambled(batch, dice)
        check_batch(together, alone, damaged(data, dice) if dice.random() < 0.3 else data)
    assert alone.endings["decision"] > ROUNDS / 20


@pytest.mark.parametrize("length", [0, 1024])
@pytest.mark.parametrize("is_empty", [False, True])
def test_a_batch_of_the_longest_answers_or_of_empty_queries(length, is_empty):
    longest = max(IDS, key=lambda text: len(text.encode()))
    query = small_request(task_id=longest, edges=[make_edge(longest)], simulation={"run_id": "run"})
    query.task.splits[0].name = longest
    batch = pb.BatchDecideRequest(requests=[pb.DecideRequest() if is_empty else query] * length)
    check_batch(CheckedServer("edge"), CheckedServer("edge"), batch.SerializeToString())


def test_a_batch_of_one_more_is_refused_whole():
    with pytest.raises(BadRequest, match="requests: takes at most 1024"):
        InProcess().decider.decide_batch(pb.BatchDecideRequest(requests=[small_request()] * 1025), Caller())
