"""The options that an answer lists. Delays are worked by hand from `make_request` and `make_edge`."""

from pathlib import Path

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from edgepick_server.auth.access import Caller
from servers import InProcess, make_edge, make_request, report
from virtual_site import Machine, VirtualSite

PAPER = str(Path(__file__).parents[1] / "released/0.1.0/paper.safetensors")


def by_name(response):
    return {option.edge_id or pb.Placement.Name(option.placement): option for option in response.options}


def test_each_option_has_its_forecast_and_the_highest_value_is_chosen():
    server = InProcess(load_policy("default"))
    edges = [make_edge("a"), make_edge("b", cpu_hz=8e9), make_edge("late", cpu_hz=1e8)]
    edges.append(make_edge("far", uplink_bits_per_second=0))
    first = server.decide(make_request(edges=edges, explain=True))
    options = by_name(first)
    assert list(options) == ["PLACEMENT_LOCAL", "a", "b", "late", "far"]
    assert [options[name].delay_seconds for name in options] == pytest.approx(
        [1, 0.2, 0.225, 10.1, 0], rel=0.01
    )
    assert (options["late"].ruled_out, options["far"].ruled_out) == (
        pb.REASON_TOO_LATE,
        pb.REASON_OUT_OF_REACH,
    )
    assert (
        max((one for one in first.options if not one.ruled_out), key=lambda one: one.value).edge_id
        == first.edge_id
    )
    second = by_name(server.decide(make_request(device_id="next", edges=edges, explain=True)))
    assert second[first.edge_id].cost_to_others_seconds > options[first.edge_id].cost_to_others_seconds


def test_a_task_that_is_given_up_shows_why():
    task = pb.Task(size_bits=0, cycles=1e12, deadline_seconds=1, may_drop=True)
    response = InProcess(load_policy("default")).decide(make_request(task=task, explain=True))
    assert (response.placement, response.reason) == (pb.PLACEMENT_DROP, pb.REASON_TOO_LATE)
    assert [option.ruled_out for option in response.options] == [pb.REASON_TOO_LATE] * 2 + [0]
    assert response.options[-1].placement == pb.PLACEMENT_DROP


def test_an_edge_that_the_service_keeps_out_has_the_services_reason():
    edges = {name: Machine(0.02) for name in ("well", "silent", "deaf", "failing", "bad link")}
    edges["well"].seconds, edges["picky"] = 0.1, Machine(0.02, kinds=("plan",))
    site = VirtualSite(edges)
    site.play(5, 40, 30)
    edges["silent"].reports = False
    edges["deaf"].fault, edges["failing"].fault = "hang", "error"
    site.fails = lambda device, place, task: (device, place) == ("unlucky", "bad link")
    site.play(3, 40, 30)
    site.play(1, 10, ["unlucky"])
    site.server.report_load(report(edge_id="draining", draining=True), site.now)

    def edit(request):
        request.explain, request.attempt = True, 1  # which is never a probe
        request.edges.add(edge_id="misspelt", cpu_hz=1e-3)

    site.edit_query = edit
    reasons = {
        name: pb.Reason.Name(one.ruled_out) for name, one in by_name(site.ask("unlucky").decision).items()
    }
    assert reasons == {
        "PLACEMENT_LOCAL": "REASON_CANNOT_RUN",
        "well": "REASON_UNSPECIFIED",
        "silent": "REASON_SILENT",
        "deaf": "REASON_LOSING_TASKS",
        "failing": "REASON_EJECTED",
        "bad link": "REASON_FAILING_FOR_DEVICE",
        "picky": "REASON_OTHER_KINDS",
        "draining": "REASON_DRAINING",
        "misspelt": "REASON_UNPROVEN",
    }


@pytest.mark.parametrize("policy", ["default", "greedy", PAPER])
def test_only_the_queries_of_a_batch_that_ask_get_options_and_asking_changes_nothing(policy):
    def answers(asks):
        edges = [make_edge(name) for name in "ab"]
        server = InProcess(load_policy(policy))
        server.state.now = lambda: 0.0
        requests = [make_request(task_id=str(n), edges=edges, explain=n in asks) for n in range(1, 7)]
        answer = server.decider.decide_batch(pb.BatchDecideRequest(requests=requests), Caller())
        return [result.decision for result in pb.BatchDecideResponse.FromString(answer).results]

    explained = answers({2, 3, 6})
    assert [len(each.options) for each in explained] == [0, 3, 3, 0, 0, 3]
    assert [each.edge_id for each in explained] == [each.edge_id for each in answers(())]
    for each in explained[1:3]:
        chosen = by_name(each)[each.edge_id or "PLACEMENT_LOCAL"]
        assert (chosen.ruled_out, chosen.delay_seconds) == (0, pytest.approx(each.expected_delay_seconds))


def test_every_one_of_many_edges_is_listed():
    edges = [make_edge(str(number), cpu_hz=1e10 + 1e8 * number) for number in range(256)]
    response = InProcess(load_policy("default")).decide(make_request(edges=edges, explain=True))
    assert len(response.options) == 257
    assert all(bool(option.ruled_out) != option.HasField("value") for option in response.options)
