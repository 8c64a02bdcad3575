"""What a site learns of its running times and links, and what it tries out to learn it."""

from statistics import fmean

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.refusals import BadRequest
from servers import InProcess, make_edge, make_request
from virtual_site import LOCAL, Machine, VirtualSite, count_at, mean_cost, share_at


def three_edges():
    return {"fast": Machine(0.04, workers=2), "middling": Machine(0.1, workers=2), "slow": Machine(0.2)}


def state_the_truth(site):
    def edit(request):
        request.site_edges, request.device.cpu_hz = False, 1 / site.local_seconds
        for name, edge in site.edges.items():
            request.edges.add(
                edge_id=name, cpu_hz=1 / edge.seconds, uplink_bits_per_second=1e8, round_trip_seconds=0.002
            )

    site.edit_query = edit


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_with_no_hints_a_site_is_soon_as_good_as_with_true_ones(noise):
    def cost(seed, knows):
        site = VirtualSite(three_edges(), local_seconds=0.25, seed=seed, noise=noise)
        if knows:
            state_the_truth(site)
        site.play(5, rate=45)
        return mean_cost(site.play(15, rate=45))

    assert fmean(cost(seed, False) for seed in range(4)) < 1.03 * fmean(cost(seed, True) for seed in range(4))


def test_a_new_device_starts_from_what_the_site_and_its_like_have_learned():
    site = VirtualSite(three_edges(), local_seconds=0.01)
    site.play(5, rate=20)
    first = site.ask("newcomer").decision
    assert (first.placement, first.trial) == (pb.PLACEMENT_LOCAL, False)
    assert first.expected_delay_seconds == first.run_seconds == pytest.approx(0.01)


def test_what_one_device_has_measured_serves_others_that_report_nothing():
    site = VirtualSite({"quick": Machine(0.02, workers=4), "slow": Machine(0.4), "late": Machine(0.6)})
    site.play(10, rate=10, devices=["veteran"])
    site.edit_query, site.edit_outcome = lambda request: setattr(request, "no_outcome", True), lambda _: False
    assert share_at(site.play(5, rate=10), "quick") == 1


def test_devices_of_another_model_are_learned_apart():
    site = VirtualSite(three_edges(), local_seconds=0.01)
    site.edit_query = lambda request: setattr(request.device, "model", request.device_id.split("-")[0])
    site.processors |= {f"slow-{n}": Machine(2.0) for n in range(10)}
    site.play(10, rate=20, devices=["device-0", "device-1", "slow-0", "slow-1", "slow-2"])
    assert [site.ask(name).place for name in ("device-9", "slow-9")] == [LOCAL, "fast"]


def test_a_links_round_trip_is_told_from_its_rate():
    site = VirtualSite({"a": Machine(0.001)})
    site.network_seconds = lambda device, edge, bits: 0.03 + bits / 2e7
    for size in [1e3] * 12 + [4e6, 1e3] * 2 + [1e3] * 12:
        site.ask("device", size_bits=size)
        site.wait_until(site.now + 1)
    link = site.server.list_edges(site.now)["a"]
    assert (link.round_trip_seconds, link.bits_per_second) == pytest.approx((0.03, 2e7), rel=0.03)
    decision = site.ask("device", size_bits=2e6).decision
    assert (decision.upload_seconds, decision.network_seconds) == pytest.approx((0.1, 0.13), rel=0.03)


def test_tiny_tasks_go_to_the_nearer_edge():
    site = VirtualSite({"far": Machine(0.01), "near": Machine(0.04)})
    site.network_seconds = lambda device, edge, bits: 0.2 if edge == "far" else 0.02
    site.play(5, rate=5, devices=2, size_bits=200)
    assert share_at(site.play(10, rate=5, devices=2, size_bits=200), "near") > 0.9


def test_each_device_has_its_own_link():
    site = VirtualSite(three_edges(), local_seconds=0.1)
    site.network_seconds = lambda device, edge, bits: 0.3 if device == "device-0" else 0.002
    site.play(10, rate=10, devices=4)
    assert share_at(site.play(10, rate=2, devices=["device-0"]), LOCAL) > 0.8
    assert share_at(site.play(10, rate=2, devices=["device-1"]), "fast") > 0.8


@pytest.mark.parametrize("others", [0, 3])
def test_one_slow_call_does_not_lose_a_device_its_edge(others):
    site = VirtualSite({"a": Machine(0.02)}, local_seconds=0.2)
    if others:
        site.play(5, rate=10, devices=others)
    usual, site.network_seconds = site.network_seconds, lambda *_: 1.0
    while site.ask("unlucky").place != "a":
        site.wait_until(site.now + 1)
    site.network_seconds, everyone = usual, ["unlucky", *(f"device-{n}" for n in range(others))]
    site.play(40, rate=4, devices=everyone)
    assert share_at(site.play(5, rate=2, devices=["unlucky"]), "a") > 0.8


def test_outcomes_with_only_a_delay_teach_it_too():
    site = VirtualSite(three_edges(), local_seconds=0.25)
    site.edit_outcome = lambda outcome: [outcome.ClearField(f"{name}_seconds") for name in ("run", "network")]
    site.play(15, rate=35)
    learned = site.server.list_edges(site.now, kinds=["detect"])
    assert learned["fast"].kinds[0].seconds_per_cycle == pytest.approx(0.043, rel=0.3)
    assert learned["middling"].kinds[0].seconds_per_cycle == pytest.approx(0.103, rel=0.3)


def test_the_mean_and_the_spread_of_a_noisy_time_are_learned():
    site, readings = VirtualSite({"a": Machine(0.02, workers=8)}, noise=0.5), []
    for _ in range(30):
        site.play(1, rate=30)
        readings.append(site.server.list_edges(site.now, kinds=["detect"])["a"].kinds[0])
    assert fmean(each.seconds_per_cycle for each in readings) == pytest.approx(0.02 * 1.133, rel=0.12)
    assert fmean(each.spread for each in readings) == pytest.approx(0.5, rel=0.25)


@pytest.mark.parametrize(("stated_hz", "most"), [(0.5, 0), (None, 2)])
def test_a_place_that_is_known_to_be_far_too_slow_is_not_tried(stated_hz, most):
    site = VirtualSite({"a": Machine(0.01)}, local_seconds=2.0)
    if stated_hz:
        site.edit_query = lambda request: setattr(request.device, "cpu_hz", stated_hz)
    assert count_at(site.play(25, rate=40, devices=20, deadline_seconds=0.1), LOCAL) <= most


def test_trials_are_made_once_for_the_site_and_thin_out():
    site = VirtualSite(three_edges(), local_seconds=0.15)
    site.play(20, rate=10, devices=60)
    assert fmean(attempt.decision.trial for attempt in site.play(100, rate=10, devices=60)) < 0.02


def test_a_wrong_hint_is_corrected():
    site = VirtualSite({"a": Machine(0.02)}, local_seconds=0.1)
    site.edit_query = lambda request: request.edges.add(edge_id="a", cpu_hz=1 / 0.2)
    site.play(20, rate=10)
    assert share_at(site.play(5, rate=10), "a") > 0.9


@pytest.mark.parametrize("factor", [4, 30])
def test_an_edge_that_slows_down_is_left_and_then_used_again(factor):
    site = VirtualSite({"a": Machine(0.03, workers=2), "b": Machine(0.06, workers=4)})
    site.play(5, rate=20)
    site.edges["a"].seconds *= factor
    site.play(6, rate=20)
    assert share_at(site.play(5, rate=20), "a") < 0.1
    site.edges["a"].seconds /= factor
    site.play(8, rate=20)
    assert share_at(site.play(5, rate=20), "a") > 0.6


def test_a_cold_start_does_not_rule_an_edge_out_for_good():
    site = VirtualSite({"a": Machine(3.0)}, local_seconds=0.2)
    site.play(10, rate=2, devices=1)
    site.edges["a"].seconds = 0.02
    site.play(40, rate=2, devices=1)
    assert share_at(site.play(10, rate=2, devices=1), "a") > 0.8


def test_tasks_that_are_all_given_up_are_still_tried_now_and_then():
    site = VirtualSite({"a": Machine(0.02)})
    site.edit_query = lambda request: request.edges.add(edge_id="a", cpu_hz=0.1)
    site.play(15, rate=20, may_drop=True)
    assert share_at(site.play(5, rate=20, may_drop=True), "a") > 0.9


def test_a_new_edge_takes_work_within_a_second_and_only_of_its_kinds():
    site = VirtualSite(three_edges())
    site.play(5, rate=20)
    site.edges |= {"new": Machine(0.02, kinds=("plan", "detect")), "other": Machine(0.001, kinds=("plan",))}
    soon = [attempt.decision for attempt in site.play(1, rate=20) if attempt.place == "new"]
    assert (soon[0].trial, soon[0].edge_address) == (True, "http://new")
    assert count_at(site.play(3, rate=20), "other") == 0
    listed = site.server.list_edges(site.now, kinds=["detect", "plan"])
    assert [kind.taken for kind in listed["other"].kinds] == [False, True]
    assert (listed["fast"].takes_all_kinds, listed["fast"].workers) == (True, 2)


def test_a_site_with_more_edges_than_a_query_holds_uses_them_all():
    server, used = InProcess(), set()
    for number in range(300):
        server.report_load(pb.ReportLoadRequest(edge_id=f"edge-{number}", load=0))
    for number in range(20):
        edges = server.read(make_request(device_id=str(number), edges=[], site_edges=True))[1]
        assert len(edges) == len(server.list_edges(device_id=str(number))) == 256
        used |= {edge.edge_id for edge in edges}
    assert len(used) == 300


def test_a_restarted_server_learns_from_outcomes_that_it_never_decided():
    server, task = InProcess(), pb.Task(kind="detect", cycles=2, size_bits=1e6)
    for device in "ab":
        outcome = pb.Outcome(
            device_id=device, task_id="1", placement=pb.PLACEMENT_EDGE, edge_id="a", task=task
        )
        outcome.delay_seconds, outcome.run_seconds, outcome.network_seconds, outcome.age_seconds = (
            1,
            0.4,
            0.1,
            20,
        )
        server.report_outcomes(outcome, now=1)
    edge = server.list_edges(1, edge_ids=["a"], kinds=["detect"])["a"]
    assert (edge.kinds[0].seconds_per_cycle, edge.bits_per_second) == pytest.approx((0.2, 1e7))


def test_a_query_with_no_outcome_is_never_a_trial():
    site = VirtualSite(three_edges(), local_seconds=0.25)
    site.edit_query = lambda request: setattr(request, "no_outcome", True)
    assert not any(attempt.decision.trial for attempt in site.play(10, rate=20))


def test_a_second_try_is_decided_anew_and_is_one_task_in_the_metrics():
    server = InProcess()
    first = server.decide(make_request(task_id="1"))
    second = server.decide(make_request(task_id="1", attempt=1, edges=[make_edge(uplink_bits_per_second=0)]))
    assert (first.placement, second.placement) == (pb.PLACEMENT_EDGE, pb.PLACEMENT_LOCAL)
    ended = {"device_id": "device", "task_id": "1", "delay_seconds": 0.5}
    server.report_outcomes(
        pb.Outcome(**ended, placement=pb.PLACEMENT_EDGE, edge_id="a", failed=True, retried=True),
        pb.Outcome(**ended, placement=pb.PLACEMENT_LOCAL, attempt=1, earlier_seconds=0.5),
    )
    metrics = server.metrics
    assert (metrics.second_tries, sum(metrics.outcomes.values()), sum(metrics.missed_deadlines.values())) == (
        1,
        1,
        0,
    )
    assert metrics.task_delay_seconds[pb.PLACEMENT_LOCAL].sum == 1.0


def test_a_simulated_query_cannot_use_learned_times():
    with pytest.raises(BadRequest, match=r"^learned_times: is for live"):
        InProcess().decide(make_request(learned_times=True, simulation={"run_id": "run"}))
