"""Splits, shared air, batches and surcharges on the live path. Times are worked by hand."""

from math import nan

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from edgepick_server.auth.access import Caller
from edgepick_server.refusals import BadRequest
from servers import InProcess, make_edge, make_request, outcome_of, report

# With `make_request`'s speeds, it takes 0.1 s on the device, 0.01 s to upload, and 0.09 s on the edge.
CUT = pb.Split(name="cut", device_cycles=1e8, size_bits=1e5, edge_cycles=9e8)
RAN = {"split": "cut", "device_run_seconds": 0.15, "run_seconds": 0.18, "network_seconds": 0.02}


@pytest.fixture
def server():
    return InProcess(load_policy("default"))


def cut_task(**fields):
    """Whole, it takes 1 s on the device, and 1 s to upload."""
    return pb.Task(**{"size_bits": 1e7, "cycles": 1e9, "deadline_seconds": 0.8, "splits": [CUT]} | fields)


def ask(server, now=0.0, **fields):
    return server.decide(make_request(**{"task": cut_task(), "learned_times": True} | fields), now)


def parts(answer):
    return answer.device_run_seconds, answer.upload_seconds, answer.run_seconds


@pytest.mark.parametrize(
    ("splits", "message"),
    [
        ([CUT, CUT], r"task.splits\[1\].name: 'cut' is repeated"),
        ([pb.Split(device_cycles=1, size_bits=1, edge_cycles=1)], r"task.splits\[0\].name: is required"),
        ([CUT, pb.Split(name="b", device_cycles=nan)], r"task.splits\[1\].device_cycles: must"),
        ([CUT] * 17, "task.splits: takes at most 16"),
    ],
)
def test_a_bad_split_is_refused_by_name_in_a_query_and_in_an_outcome(server, splits, message):
    with pytest.raises(BadRequest, match=message):
        ask(server, task=cut_task(splits=splits))
    outcome = outcome_of(ask(server), task=cut_task(splits=splits))
    (error,) = server.feedback.report_outcomes(pb.ReportOutcomesRequest(outcomes=[outcome]), Caller()).errors
    assert error.field == "outcomes[0]." + message.partition(":")[0].replace("\\", "")


@pytest.mark.parametrize("fields", [{"split": "other"}, {"device_run_seconds": -1}])
def test_a_bad_outcome_of_a_split_is_refused_by_name(server, fields):
    outcome = outcome_of(ask(server), task=cut_task(), **fields)
    (error,) = server.feedback.report_outcomes(pb.ReportOutcomesRequest(outcomes=[outcome]), Caller()).errors
    assert error.field == f"outcomes[0].{next(iter(fields))}"


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_batch", 0), ("max_batch", 1.5), ("batch_increment", 1.1), ("price_per_hour", -1)],
)
def test_a_bad_report_is_refused_by_name(server, name, value):
    with pytest.raises(BadRequest, match=f"^{name}: must"):
        server.report_load(report(**{name: value}))


def test_a_report_fills_in_the_batches_and_the_price_that_a_query_leaves_out(server):
    def read(**stated):
        (edge,) = server.read(make_request(edges=[make_edge(**stated)]))[1]
        return edge.max_batch, edge.batch_increment, edge.price_per_hour

    assert read() == (1, 0.25, 0)
    server.report_load(report(max_batch=8, batch_increment=0, price_per_hour=3))
    assert read() == (8, 0, 3)
    assert read(max_batch=1, batch_increment=0.5, price_per_hour=0) == (1, 0.5, 0)


@pytest.mark.parametrize("policy", ["default", "greedy", "booking"])
def test_the_answer_gives_each_part_of_a_split(policy):
    answer = ask(InProcess(load_policy(policy)))
    assert (answer.split, parts(answer)) == ("cut", pytest.approx((0.1, 0.01, 0.09)))
    assert answer.expected_delay_seconds == pytest.approx(0.2, rel=0.01)


def test_a_query_that_offers_no_split_gets_none_even_as_a_retry(server):
    first = ask(server, task_id="again")
    assert ask(server, task_id="again") == first
    for task_id in ("again", "new"):
        answer = ask(server, task_id=task_id, task=cut_task(splits=[], size_bits=1e5))
        assert (answer.edge_id, answer.split, answer.device_run_seconds) == ("a", "", 0)


@pytest.mark.parametrize("described", [{}, {"task": cut_task()}, {"task": cut_task(), "decision_id": ""}])
def test_a_splits_outcome_teaches_the_device_the_link_and_the_edge(server, described):
    for now in range(3):
        server.report_outcomes(
            outcome_of(ask(server, now), delay_seconds=0.35, **RAN | described), now=now + 0.5
        )
    answer = ask(server, 3)
    assert (answer.split, parts(answer)) == ("cut", pytest.approx((0.15, 0.02, 0.18), rel=0.01))


def test_times_of_another_split_than_the_decisions_teach_nothing(server):
    server.report_outcomes(outcome_of(ask(server), **RAN | {"split": "other"}), now=1)
    assert parts(ask(server, 2)) == pytest.approx((0.1, 0.01, 0.09))


def test_a_splits_delay_alone_is_shared_between_its_parts(server):
    for now in range(6):
        ended = outcome_of(ask(server, now), split="cut", delay_seconds=0.39, network_seconds=0.01)
        server.report_outcomes(ended, now=now + 0.5)
    assert parts(ask(server, 6)) == pytest.approx((0.2, 0.01, 0.18), rel=0.02)


def test_one_devices_word_stands_where_it_leaves_a_split_in_time(server):
    """By the whole task's time, that word would seem to keep the others off every edge."""
    server.report_outcomes(outcome_of(ask(server), **RAN), now=0.5)
    for now in range(1, 9):
        answer = ask(server, now, device_id="other")
        assert answer.run_seconds == pytest.approx(0.18)
        server.report_outcomes(outcome_of(answer, device_id="other", failed=True, invalid=True), now=now)


def upload(server, device, now=0.0, access_point="hall"):
    """It takes 0.1 s with the air to itself, and next to no time on the edge."""
    task = pb.Task(size_bits=1e6, cycles=1e6, deadline_seconds=2)
    return ask(
        server, now, device_id=device, task=task, device=pb.Device(cannot_run=True, access_point=access_point)
    )


def test_an_outcome_frees_the_air(server):
    first, second = upload(server, "device"), upload(server, "second")
    assert first.upload_seconds == pytest.approx(0.1)
    assert second.upload_seconds >= 0.2
    assert upload(server, "elsewhere", access_point="yard").upload_seconds == pytest.approx(0.1)
    cancelled = {"failed": True, "invalid": True, "delay_seconds": 0}
    server.report_outcomes(
        outcome_of(first, **cancelled), outcome_of(second, device_id="second", **cancelled)
    )
    assert upload(server, "third").upload_seconds < 0.2


def test_a_link_is_learned_without_the_wait_for_the_air(server):
    for now in range(0, 40, 4):
        for other in "abc":
            upload(server, other, now)
        answer = upload(server, "device", now)
        assert answer.upload_seconds > 0.3
        server.report_outcomes(outcome_of(answer, network_seconds=0.4, delay_seconds=0.4), now=now + 0.5)
    # It is 0.1, but the forecast also allows for later senders, who never come here.
    assert 0.06 < upload(server, "device", 41, access_point="").upload_seconds < 0.11


def test_an_upload_in_the_wrong_unit_does_not_hold_the_air(server):
    upload(server, "device")
    task = pb.Task(size_bits=1e12, cycles=1, deadline_seconds=1e6)
    ask(server, 1, device_id="odd", task=task, device=pb.Device(cannot_run=True, access_point="hall"))
    assert upload(server, "device", 2).upload_seconds < 0.15


def test_delays_in_batches_teach_the_time_of_a_task_alone(server):
    """Five tasks come at once. The first runs alone for 0.1 s, and the rest together for 0.175 s."""
    task, device = pb.Task(size_bits=0, cycles=1e9, deadline_seconds=2), pb.Device(cannot_run=True)
    fields = {"task": task, "device": device, "edges": [make_edge(cpu_hz=5e9, max_batch=8)]}
    for now in range(0, 60, 3):
        answers = [ask(server, now + n / 1e3, device_id=str(n), **fields) for n in range(5)]
        for n, answer in enumerate(answers):
            server.report_outcomes(
                outcome_of(answer, device_id=str(n), delay_seconds=0.275 if n else 0.1), now=now + 0.5
            )
    assert ask(server, 60, **fields).run_seconds == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(("max_batch", "is_blamed"), [(1, True), (32, False)])
def test_a_task_that_is_cancelled_within_a_full_batchs_time_is_no_fault_of_its_edge(
    server, max_batch, is_blamed
):
    fields = {"edges": [make_edge(max_batch=max_batch)], "explain": True}
    for now in (0, 1):
        answer = server.decide(make_request(**fields), now)
        server.report_outcomes(outcome_of(answer, cancelled=True, delay_seconds=0.9), now=now + 0.9)
    ruled_out = server.decide(make_request(**fields), 2).options[1].ruled_out
    assert (ruled_out == pb.REASON_FAILING_FOR_DEVICE) == is_blamed


@pytest.mark.parametrize(("load", "share"), [(0, 0), (2, 0.4375), (4, 0.7), (8, 1), (50, 1)])
def test_a_batching_edges_busy_share_is_of_what_full_batches_would_do(server, load, share):
    """A worker does 1, 1.6 and 2.29 tasks in the time of one, with batches of 1, 2 and 4."""
    server.report_load(report(load=load, workers=2, max_batch=4))
    assert server.status(site_id="")[0].edges[0].busy_share == pytest.approx(share)


@pytest.mark.parametrize("policy", ["default", "greedy"])
def test_options_name_their_split_and_their_surcharge(policy):
    device = pb.Device(cpu_hz=1e9, surcharge_seconds=0.5, surcharge_per_compute_second=0.2)
    device.surcharge_per_upload_second, device.seconds_per_money = 1, 100
    edges = [
        make_edge(price_per_hour=3.6, surcharge_seconds=0.001),
        make_edge("near", uplink_bits_per_second=1e10, cpu_hz=1.5e9),
    ]
    answer = ask(InProcess(load_policy(policy)), device=device, edges=edges, explain=True)
    assert [option.split for option in answer.options] == ["", "cut", ""]
    assert [option.surcharge_seconds for option in answer.options] == pytest.approx([0.7, 0.04, 0.001])
    assert (answer.split, answer.options[1].delay_seconds) == ("cut", answer.expected_delay_seconds)


def test_devices_are_told_which_edges_batch_and_what_they_cost(server):
    server.report_load(report(max_batch=9, batch_increment=0.25, price_per_hour=2))
    server.report_load(report(edge_id="b"))
    listed = [(edge.batch_gain, edge.price_per_hour) for edge in server.list_edges().values()]
    assert listed == [(3, 2), (1, 0)]
