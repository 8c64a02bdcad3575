"""Any encoding that protobuf takes must mean the same to compiled code, and so must any mix in a batch."""

import struct
from random import Random

import grpc
import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.draws import id_key
from edgepick_policy.policy import load_policy
from edgepick_server.auth.access import Caller
from servers import InProcess, make_edge, make_request


def test_fields_out_of_order_repeated_unpacked_or_unknown_are_read_as_protobuf_reads_them():
    edge = make_edge("b").SerializeToString() + b"".join(b"\x29" + struct.pack("<d", x) for x in (3, 4))
    unknown = b"\xf8\x07\x01" + b"\x7b\x08\x01\x7c" + b"\x3d\0\0\0\0"  # a number, a group, a wrong type
    later = pb.DecideRequest(device_id="second", task=pb.Task(cycles=5e8)).SerializeToString()
    data = b"\x32" + bytes([len(edge) + 3]) + edge + unknown[:3] + make_request().SerializeToString()
    query, edges = InProcess().read(pb.DecideRequest.FromString(data + unknown + later))
    assert [(edge.edge_id, edge.load_history) for edge in edges] == [("b", [3, 4]), ("a", [])]
    assert (query["size_bits"], query["cycles"], query["device_key"]) == (1e6, 5e8, id_key("second"))


@pytest.mark.parametrize("name", ["default", "home"])
def test_a_batch_of_mixed_sites_runs_and_mistakes_is_decided_as_its_queries_are_one_by_one(name):
    dice = Random(1)
    requests = [
        make_request(
            site_id=dice.choice("aab"),
            device_id=dice.choice(["", *map(str, range(30))]),
            task_id=str(dice.randrange(5)),
            edges=[make_edge(edge) for edge in dice.sample("stuvwxyz", dice.randrange(8))],
            simulation=dice.choice([None, None, {"run_id": "r"}, {"run_id": "r", "slot_seconds": 0.1}]),
        )
        for _ in range(300)
    ]
    together, alone = InProcess(load_policy(name)), InProcess(load_policy(name))
    together.state.now = lambda: 0.0
    answers = together.decider.decide_batch(pb.BatchDecideRequest(requests=requests), Caller())
    for request, result in zip(requests, pb.BatchDecideResponse.FromString(answers).results, strict=True):
        if not request.device_id:
            assert result.error.field == "device_id"
            continue
        expected = alone.decide(request)
        assert expected.decision_id.partition("-")[2] == result.decision.decision_id.partition("-")[2]
        expected.decision_id = result.decision.decision_id
        assert result.decision == expected


def test_ids_that_differ_have_different_keys_and_a_number_is_its_own():
    ids = ["", "0", "7", "07", "7 ", "\0", "\0\0", "é", *("x" * n + "y" + "x" * (20 - n) for n in range(21))]
    assert len(set(map(id_key, ids))) == len(ids)
    assert id_key("123456789012345678") == 123456789012345678


@pytest.mark.parametrize(("header", "site"), [("north", "south"), ("", "south"), ("north", "")])
def test_a_call_whose_site_differs_from_its_header_is_refused(greedy, header, site):
    stub, metadata = greedy.stub, [("edgepick-site", header)]
    for call, message in [
        (stub.Decide, make_request(site_id=site)),
        (stub.ReportLoad, pb.ReportLoadRequest(site_id=site, edge_id="a", load=0)),
        (stub.ReportOutcomes, pb.ReportOutcomesRequest(site_id=site)),
    ]:
        with pytest.raises(grpc.RpcError) as caught:
            call(message, metadata=metadata)
        assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert caught.value.details().startswith("site_id: differs from the edgepick-site header")


def test_the_header_is_percent_encoded_and_holds_for_each_item(greedy):
    requests, metadata = (
        [make_request(site_id=s) for s in ("é a", "b", "é a")],
        [("edgepick-site", "%C3%A9%20a")],
    )
    batch = greedy.stub.BatchDecide(pb.BatchDecideRequest(requests=requests), metadata=metadata).results
    for results in (batch, greedy.stub.StreamDecide(iter(requests), metadata=metadata)):
        assert [result.error.field for result in results] == ["", "site_id", ""]
