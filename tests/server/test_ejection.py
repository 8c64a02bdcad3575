"""Which places a site ejects, and which it must not."""

from random import Random

import pytest

from edgepick.v1 import offloading_pb2 as pb
from servers import InProcess, make_edge, make_request, outcome_of, report
from virtual_site import LOCAL, Machine, VirtualSite, count_at, share_at


def warm_site(rate=15, devices=60, **options):
    edges = {"a": Machine(0.02, workers=4), "b": Machine(0.05, workers=4), "c": Machine(0.05, workers=4)}
    site = VirtualSite(edges, **options)
    site.play(10, rate, devices)
    return site


@pytest.mark.parametrize("devices", [1, 3, 60, 600])
@pytest.mark.parametrize("fault", ["error", "hang"])
def test_a_broken_edge_costs_about_ten_tasks_and_then_a_probe_every_few_seconds(fault, devices):
    site = warm_site(devices=devices)
    site.edges["a"].fault = fault
    assert count_at(site.play(3, 15, devices), "a") <= (25 if devices == 1 and fault == "hang" else 12)
    probes = [attempt for attempt in site.play(40, 15, devices) if attempt.place == "a"]
    assert 5 <= len(probes) <= 15 * (3 if devices == 3 else 1)
    assert all(probe.decision.trial for probe in probes)
    site.edges["a"].fault = ""
    site.play(6, 15, devices)
    assert share_at(site.play(5, 15, devices), "a") > 0.8


def test_outcomes_that_never_come_count_against_an_edge():
    site = warm_site()
    site.edges["a"].fault, site.edges["a"].counts_arrivals = "hang", False
    site.edit_outcome = lambda outcome: outcome.edge_id != "a"
    site.play(3, 15, 60)
    assert count_at(site.play(10, 15, 60), "a") <= 5


@pytest.mark.parametrize(("delay", "is_ejected"), [(0.5, True), (0.005, False)])
def test_a_cancellation_counts_only_if_the_task_was_overdue(delay, is_ejected):
    site = warm_site()

    def cancel(outcome):
        if outcome.edge_id == "a":
            outcome.cancelled, outcome.delay_seconds = True, delay

    site.edit_outcome = cancel
    site.play(3, 15, 60)
    assert (share_at(site.play(10, 15, 60), "a") < 0.1) == is_ejected


def test_invalid_tasks_are_neither_an_edges_fault_nor_misses():
    site = warm_site()
    site.wait_until(site.now + 1)
    before = sum(site.server.metrics.outcomes.values())
    site.edit_outcome = lambda outcome: outcome.MergeFrom(pb.Outcome(failed=True, invalid=True))
    assert share_at(site.play(10, 15, 60), "a") > 0.9
    assert sum(site.server.metrics.outcomes.values()) == before
    assert site.server.metrics.invalid_tasks > 100


def test_an_edge_comes_back_gently():
    site = warm_site(rate=100)
    site.edges["a"].fault = "error"
    site.play(1, 100, 60)
    site.edges["a"].fault = ""
    attempts = site.play(6, 100, 60)
    back_at = next(attempt.at for attempt in attempts if attempt.place == "a")
    first = [attempt for attempt in attempts if back_at < attempt.at < back_at + 0.3]
    assert share_at(first, "a") < 0.65 < share_at(attempts[-100:], "a")


def test_only_the_kind_that_fails_is_kept_away():
    site = warm_site()
    site.fails = lambda device, place, task: (place, task.kind) == ("a", "plan")
    site.play(3, 15, 60, kind="plan")
    assert share_at(site.play(3, 15, 60, kind="plan"), "a") < 0.1
    assert share_at(site.play(3, 15, 60), "a") > 0.8


def test_one_devices_bad_link_keeps_only_that_device_away():
    site, names = warm_site(), ["unlucky"] * 20 + [f"device-{n}" for n in range(5)]
    site.fails = lambda device, place, task: (device, place) == ("unlucky", "a")
    attempts = site.play(20, 30, names)
    assert share_at([each for each in attempts if each.device == "unlucky"], "a") < 0.05
    assert share_at([each for each in attempts if each.device != "unlucky"], "a") > 0.85


@pytest.mark.parametrize(("share", "rate"), [(0.01, 150), (0.2, 15), (1.0, 15)])
def test_tasks_that_fail_everywhere_eject_nothing_for_long(share, rate):
    site, dice = warm_site(rate), Random(1)
    usual = share_at(site.play(10, rate, 60), "a")
    site.fails = lambda device, place, task: dice.random() < share
    site.play(5, rate, 60)
    attempts = site.play(20, rate, 60)
    assert count_at(attempts, None) == 0
    assert share_at(attempts, "a") > 0.6 * usual


def test_a_local_function_that_fails_is_avoided_by_its_own_device_only():
    site = warm_site(devices=2, local_seconds=0.005)
    site.processors["device-0"].fault = "error"
    assert share_at(site.play(20, 10, ["device-0"]), LOCAL) < 0.06
    assert share_at(site.play(5, 10, ["device-1"]), LOCAL) > 0.9


def test_the_only_place_is_used_even_while_it_fails():
    site = VirtualSite({"a": Machine(0.02, fault="error")})
    assert share_at(site.play(10, 15), "a") == 1


@pytest.mark.parametrize(("fault", "least", "most"), [("hang", 0, 0.04), ("", 0.8, 1)])
def test_an_edge_that_never_reported_must_prove_itself(fault, least, most):
    site = warm_site()
    site.edges["unheard"] = Machine(0.005, fault=fault, reports=False)
    assert least <= share_at(site.play(15, 15, 60), "unheard") <= most


def test_with_stated_times_an_edge_that_never_reported_takes_only_what_the_others_cannot():
    server, edges = InProcess(), [make_edge("a"), make_edge("unheard", cpu_hz=1e11)]
    assert server.decide(make_request(edges=edges)).edge_id == "unheard"
    server.report_load(report(load=0))
    assert server.decide(make_request(edges=edges)).edge_id == "a"
    server.report_load(report(load=1))
    assert server.decide(make_request(edges=edges)).edge_id == "unheard"


def test_failures_of_queries_with_stated_times_count_and_are_forgiven_in_the_end():
    server, chosen = InProcess(), []
    for number in range(100):
        now, request = 1 + number / 100, make_request(device_id=str(number), task_id="t")
        chosen.append(server.decide(request, now))
        if chosen[-1].edge_id:
            server.report_outcomes(outcome_of(chosen[-1], device_id=str(number), failed=True), now=now)
    assert sum(decision.edge_id == "a" for decision in chosen) == 4
    assert [server.decide(make_request(task_id=name), now=40).edge_id for name in "abc"][1:] != ["a", "a"]
    assert [server.decide(make_request(task_id=name), now=42).edge_id for name in "def"] == ["a"] * 3
