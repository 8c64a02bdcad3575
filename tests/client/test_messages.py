import subprocess
import sys

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_cli.replay.messages import answer_from, request_for
from edgepick_policy.jit.draws import id_key
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import LOCAL, Place, Placement, Reason, on_edge
from edgepick_policy.query import QUERY_FIELDS, SPLIT_FIELDS, Answer, Edge, Query, Split
from servers import InProcess

# Sevenths would not survive a float32, and no two fields are alike.
FULL_EDGE = Edge(
    "full", 1 / 7, 2 / 7, 3 / 7, [4 / 7, 5 / 7], 3.0, Discipline.FIFO, 6 / 7, 8 / 7, 9 / 7, 10 / 7
)._replace(surcharge_seconds=23 / 7, price_per_hour=24 / 7, max_batch=5.0, batch_increment=1 / 11)
FULL = Query(
    "d", "t", 11 / 7, 12 / 7, 13 / 7, 15 / 7, 16 / 7, [FULL_EDGE], 17 / 7, 18 / 7, 19 / 7, 20 / 7, 1 / 70
)._replace(
    importance=22 / 7,
    may_drop=True,
    kind="detect",
    has_unanswered=True,
    local_workers=6.0,
    ahead_seconds=25 / 7,
    surcharge_seconds=26 / 7,
    surcharge_per_compute_second=27 / 7,
    surcharge_per_upload_second=29 / 7,
    seconds_per_money=30 / 7,
    access_point="hall",
    splits=[Split("cut", 31 / 7, 32 / 7, 33 / 7)],
)
BARE = Query("d", "", 0.0, 0.0, 0.0, 1.0, 0.0, [Edge("bare", 1.0, 0.0, load_history=[])])
ZEROS = BARE._replace(edges=[Edge("zeros", 1.0, 0.0, 0.0, [0.0], 1.0, Discipline.EQUAL, 0.0, 0.0, 0.0, 0.0)])


@pytest.mark.parametrize("query", [FULL, BARE, ZEROS], ids=["full", "bare", "zeros"])
def test_a_query_reaches_the_servers_policy_unchanged(query):
    request = pb.DecideRequest.FromString(request_for(query, "run").SerializeToString())
    record, edges = InProcess().read(request, now=99.0)
    numbers = {field.name: field.type(record[field.name]) for field in QUERY_FIELDS}
    for position, (_, *parts) in enumerate(query.splits):
        assert [record[f"split_{field.name}"][position] for field in SPLIT_FIELDS] == parts
    assert (record["split_count"], bool(record["air_key"])) == (len(query.splits), bool(query.access_point))
    assert repr(query._replace(edges=edges, **numbers)) == repr(query)  # exact, and NaN equals NaN
    assert record["kind_key"] == id_key(query.kind)
    assert (record["device_key"], record["task_key"]) == (id_key(query.device_id), id_key(query.task_id))


@pytest.mark.parametrize(
    ("placement", "edge_id", "answer"),
    [
        (pb.PLACEMENT_LOCAL, "", Answer(LOCAL, 0.5)),
        (pb.PLACEMENT_NONE, "", Answer(Placement(Place.NONE), 0.5)),
        (pb.PLACEMENT_EDGE, "bare", Answer(on_edge(1), 0.5)),
        (pb.PLACEMENT_EDGE, "unknown", None),
        (pb.PLACEMENT_UNSPECIFIED, "", None),
    ],
)
def test_a_response_becomes_a_position_among_the_querys_edges(placement, edge_id, answer):
    response = pb.DecideResponse(placement=placement, edge_id=edge_id, expected_delay_seconds=0.5)
    assert answer_from(response, FULL._replace(edges=[FULL_EDGE, *BARE.edges])) == answer


@pytest.mark.parametrize(
    ("response", "placement"),
    [
        ({"placement": pb.PLACEMENT_DROP}, Placement(Place.DROP, reason=Reason.CROWDED_OUT)),
        (
            {"placement": pb.PLACEMENT_EDGE, "edge_id": "bare", "set_aside": True},
            Placement(Place.EDGE, 0, Reason.CROWDED_OUT),
        ),
    ],
)
def test_a_task_that_is_given_up_or_set_aside_keeps_its_reason(response, placement):
    assert answer_from(pb.DecideResponse(reason=pb.REASON_CROWDED_OUT, **response), BARE) == Answer(
        placement, 0
    )


def test_importing_the_client_package_loads_no_numerical_library():
    check = "import sys, edgepick_client; assert not {'numpy', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
