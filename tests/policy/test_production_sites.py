"""Batches, surcharges, shared air and splits, as the ledger and the policies see them."""

import pytest

from benchmarks.harness.asking import decide
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import WHOLE, Place
from edgepick_policy.policy import load_policy
from edgepick_policy.query import Split
from policies import ask, edge, forecast_only, query

FIFO, DEADLINE = Discipline.FIFO, Discipline.DEADLINE
POLICIES = ("default", "greedy", "booking", "least-work")


def gpu(name="a", **fields):
    return edge(name, **{"sharing": FIFO, "max_batch": 4, "batch_increment": 0.25} | fields)


def delays(*queries):
    return [answer.expected_delay_seconds for answer in decide(forecast_only(), queries)]


def allow_for_later_tasks(found, exact):
    """The forecast adds a little to a wait, as tasks that come later may join the batches."""
    return all(
        delay <= forecast <= delay + 0.3 * (delay - 1) for forecast, delay in zip(found, exact, strict=True)
    )


@pytest.mark.parametrize("sharing", list(Discipline))
def test_joining_a_waiting_batch_costs_only_its_increment(sharing):
    later = [query(n, 0.5, edges=[gpu(sharing=sharing)]) for n in range(1, 6)]
    assert allow_for_later_tasks(
        delays(query(0, edges=[gpu(sharing=sharing)]), *later), [1, 1.5, 1.75, 2, 2.25, 3.25]
    )


def test_another_kind_waits_for_a_batch_of_its_own():
    kinds = [query(n, 0.5, edges=[gpu()], kind=kind) for n, kind in enumerate("aba", 1)]
    assert allow_for_later_tasks(delays(query(0, edges=[gpu()]), *kinds), [1, 1.5, 2.5, 1.75])


def test_a_deadline_edge_is_expected_to_run_a_full_batch_first():
    edges = [gpu(sharing=DEADLINE)]
    urgent, others = (
        query(1, 0.5, deadline=1.6, edges=edges),
        [query(n, 0.5, edges=edges) for n in range(2, 6)],
    )
    assert allow_for_later_tasks(delays(query(0, edges=edges), urgent, *others)[2:], [2.5, 2.75, 3, 2.25])


def test_more_tasks_than_the_ledger_has_places_for_still_fill_batches():
    edges = [gpu(max_batch=20, batch_increment=0.05)]
    # After the first, five batches of 20 take 1.95 each.
    waiting = [query(n, 0.5, edges=edges) for n in range(1, 101)]
    assert delays(query(0, edges=edges), *waiting)[-1] == pytest.approx(0.5 + 5 * 1.95, rel=0.12)


def test_each_kind_settles_on_an_edge_of_its_own():
    edges = [gpu(name, max_batch=16, batch_increment=0.05) for name in "ab"]
    queries = [query(n % 50, n / 8, edges=edges, kind="xy"[n % 2]) for n in range(400)]
    chosen = [answer.placement.edge for answer in decide(load_policy("default"), queries)[200:]]
    assert abs(sum(chosen[::2]) - sum(chosen[1::2])) > 80


@pytest.mark.parametrize("name", POLICIES)
def test_a_surcharge_sways_the_choice_and_leaves_the_delay(name):
    def answer(device, at_edge):
        edges = [edge(cpu_hz=2e9, surcharge_seconds=at_edge)]
        placement, delay = ask(load_policy(name), query(local_speed=1, edges=edges, surcharge_seconds=device))
        return placement.kind, delay

    assert [answer(0, 0), answer(0, 3), answer(6, 3)] == [
        (Place.EDGE, 0.5),
        (Place.LOCAL, 1),
        (Place.EDGE, 0.5),
    ]


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize(
    ("rates", "place"),
    [
        ({}, Place.LOCAL),
        ({"surcharge_per_compute_second": 9}, Place.EDGE),
        ({"surcharge_per_compute_second": 9, "surcharge_per_upload_second": 12}, Place.LOCAL),
        ({"surcharge_per_compute_second": 9, "seconds_per_money": 12}, Place.LOCAL),
    ],
)
def test_surcharges_may_be_given_as_rates(name, rates, place):
    asked = query(mbit=1, local_speed=1, edges=[edge(price_per_hour=3600)], **rates)
    assert ask(load_policy(name), asked).placement.kind == place


@pytest.mark.parametrize("name", [*POLICIES, "two-choices"])
def test_a_dear_edge_that_is_in_time_beats_a_cheap_one_that_is_late(name):
    edges = [edge("cheap"), edge("dear", cpu_hz=2e9, surcharge_seconds=0.7)]
    assert ask(load_policy(name), query(deadline=0.9, edges=edges)).placement.edge == 1


def test_a_task_is_given_up_if_it_would_cost_more_than_its_miss():
    asked = query(deadline=2, may_drop=True, edges=[edge(surcharge_seconds=100)])
    assert ask(load_policy("default"), asked).placement.kind == Place.DROP


def test_uploads_through_one_access_point_take_turns():
    def second(access_point):
        slow, fast = [edge(workers=9)], [edge(workers=9, uplink_bits_per_second=4e6)]
        first = query(0, mbit=4, work=0, edges=slow, access_point="hall")
        return delays(first, query(1, mbit=8, work=0, edges=fast, access_point=access_point))[1]

    assert (second(""), second("yard")) == (2, 2)
    # It is 6 if no more uploads come, and the forecast allows for some.
    assert 6 <= second("hall") < 10


def test_a_device_keeps_its_task_while_the_air_is_full():
    def last(access_point):
        edges = [edge(workers=99, cpu_hz=1e11)]
        others = [query(n, mbit=1, edges=edges, access_point="hall") for n in range(1, 9)]
        own = query(0, mbit=1, work=3, local_speed=1, edges=edges, access_point=access_point)
        return ask(load_policy("default"), *others, own).placement.kind

    assert (last("yard"), last("hall")) == (Place.EDGE, Place.LOCAL)


SPLITS = [Split("early", 1e9, 3e6, 9e9), Split("late", 5e9, 0.2e6, 5e9)]


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize(("mbps", "split", "delay"), [(100, WHOLE, 1.1), (2, 0, 3.4), (0.25, 1, 6.3)])
def test_the_cut_moves_later_as_the_link_slows(name, mbps, split, delay):
    edges = [edge(cpu_hz=1e10, uplink_bits_per_second=mbps * 1e6)]
    answer = ask(load_policy(name), query(work=10, mbit=10, local_speed=1, edges=edges, splits=SPLITS))
    assert (answer.placement.split, answer.expected_delay_seconds) == (split, pytest.approx(delay))


def test_the_cut_moves_later_when_others_hold_the_air():
    edges = [edge(cpu_hz=1e10, uplink_bits_per_second=2e6)]
    others = [query(n, mbit=20, work=0, edges=edges, access_point="hall") for n in range(1, 4)]
    own = query(work=10, mbit=10, local_speed=1, edges=edges, splits=SPLITS, access_point="hall")
    assert ask(load_policy("default"), *others, own).placement.split == 1


def test_a_device_that_cannot_run_the_task_sends_it_whole():
    assert ask(load_policy("default"), query(work=10, mbit=50, splits=SPLITS)).placement.split == WHOLE
