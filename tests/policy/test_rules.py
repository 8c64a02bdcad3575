"""Hand-worked decisions. Speeds are 1 GHz and 1 Mbit/s unless stated, so sizes and work read as seconds."""

import random
from collections import Counter

import pytest

from benchmarks.harness import asking
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import LOCAL, NOWHERE, Place, on_edge
from edgepick_policy.policy import rule_policy
from edgepick_policy.query import Edge, Query
from edgepick_policy.rules.catalogue import RULES

ESTIMATING = ("greedy", "one-choice", "two-choices", "home", "booking", "least-work")


def edge(name="a", ghz=1, mbps=1, **fields):
    return Edge(name, ghz * 1e9, mbps * 1e6, **fields)


def fifo(name="a", **fields):
    return edge(name, sharing=Discipline.FIFO, **fields)


def query(*edges, work=1, mbit=1, deadline=100, at=0, ghz=0.01, device="d", task="t", **fields):
    return Query(device, task, at, mbit * 1e6, work * 1e9, deadline, ghz * 1e9, edges, **fields)


def decide(rule, *queries):
    return asking.decide(rule_policy(rule), queries)


def placements(rule, *queries):
    return [answer.placement for answer in decide(rule, *queries)]


def delays(rule, *queries):
    return [answer.expected_delay_seconds for answer in decide(rule, *queries)]


def shares(rule, *edges, count=3000):
    """Of tasks that are too far apart to meet."""
    found = Counter(placements(rule, *(query(*edges, at=1000 * i, task=f"t{i}") for i in range(count))))
    return [found[placement] / count for placement in [LOCAL, *map(on_edge, range(len(edges)))]]


UNEQUAL = (edge("a", ghz=3), edge("b", ghz=2), edge("c", ghz=1))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("local", [1, 0, 0, 0]),
        ("edge", [0, 1 / 3, 1 / 3, 1 / 3]),
        ("random", [1 / 4] * 4),
        ("greedy", [0, 1, 0, 0]),
        ("one-choice", [0, 1 / 3, 1 / 3, 1 / 3]),
        ("two-choices", [0, 2 / 3, 1 / 3, 0]),  # of the three pairs, two hold the quickest edge
    ],
)
def test_a_rule_looks_at_its_share_of_the_edges(rule, expected):
    assert shares(rule, *UNEQUAL) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("rule", ["greedy", "two-choices", "booking", "least-work"])
def test_ties_fall_evenly(rule):
    assert shares(rule, *map(edge, "abcd")) == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], rel=0.1)


def test_tasks_with_no_id_are_spread_too():
    assert set(placements("edge", *[query(*UNEQUAL, task="")] * 50)) == {on_edge(0), on_edge(1), on_edge(2)}


@pytest.mark.parametrize("rule", RULES)
def test_the_order_of_the_edges_makes_no_difference(rule):
    def edge_ids(seed):
        rng, edges = random.Random(seed), [*map(edge, "abc"), fifo("d"), fifo("e"), edge("f", mbps=0)]
        queries = [
            query(*rng.sample(edges, 6), at=i / 4, device=f"d{i % 7}", task=f"t{i}") for i in range(100)
        ]
        found = zip(queries, placements(rule, *queries), strict=True)
        return [asked.edges[to.edge].edge_id if to.kind == Place.EDGE else to for asked, to in found]

    assert edge_ids(1) == edge_ids(2)


@pytest.mark.parametrize("rule", RULES)
def test_a_task_goes_to_the_only_place_that_it_can(rule):
    unreached = (edge("a", ghz=99, mbps=0), edge("b", ghz=99, downlink_bits_per_second=0))
    asked = [
        query(),
        query(*unreached, result_bits=1),
        query(*unreached, edge("c"), result_bits=1, ghz=0, deadline=0.5),
        query(*unreached, result_bits=1, ghz=0),
    ]
    assert placements(rule, *asked) == [LOCAL, LOCAL, on_edge(2), NOWHERE]


@pytest.mark.parametrize("rule", ESTIMATING)
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"ghz": 0.5}, (LOCAL, 2)),  # the edge also takes 2 s
        ({"ghz": 0.5, "compute_wait_seconds": 0.1}, (on_edge(0), 2)),
        ({"deadline": 2}, (on_edge(0), 2)),
        ({"deadline": 1.9}, (LOCAL, 100)),
    ],
)
def test_a_task_is_offloaded_only_if_that_is_strictly_sooner_and_in_time(rule, fields, expected):
    assert decide(rule, query(edge(), **fields)) == [expected]


@pytest.mark.parametrize("rule", ESTIMATING)
def test_an_estimate_has_the_uplink_wait_and_the_return_delay(rule):
    far = edge(round_trip_seconds=0.25, downlink_bits_per_second=2e6)
    assert delays(rule, query(far, uplink_wait_seconds=3, result_bits=1e6)) == [3 + 1 + 1 + 0.25 + 0.5]


@pytest.mark.parametrize("rule", ESTIMATING)
def test_in_slots_the_upload_and_the_work_are_each_rounded_up(rule):
    asked = query(edge(mbps=14), mbit=4.2, work=0.11, slot_seconds=0.1)
    assert delays(rule, asked) == pytest.approx([0.3 + 0.2])


@pytest.mark.parametrize(
    ("seen", "at_edge"),
    [
        (edge(load_history=[9, 2]), 3),
        (edge(load_history=[2], backlog_cycles=0.5e9), 4.5),
        (edge(load_history=[2], workers=4), 1),
        (edge(load_history=[5], workers=4), 1.5),
        (fifo(load_history=[1], queued_seconds=30), 31),
        (fifo(load_history=[2], queued_seconds=30, workers=2), 16),
        (fifo(load_history=[1], queued_seconds=30, workers=2), 1),
        (fifo(load_history=[3]), 4),
    ],
)
def test_greedy_takes_the_edge_to_stay_as_it_last_reported(seen, at_edge):
    assert delays("greedy", query(seen)) == pytest.approx([1 + at_edge])


def test_greedy_does_not_let_an_old_report_drain():
    assert delays("greedy", query(fifo(load_history=[1], queued_seconds=10, load_age_seconds=5), at=9)) == [
        12
    ]


def test_greedy_herds_onto_the_edge_that_looked_best():
    assert placements("greedy", *(query(*UNEQUAL, device=f"d{i}") for i in range(9))) == [on_edge(0)] * 9


def test_home_deals_devices_over_the_sorted_edges_as_they_first_ask():
    edges = (edge("c"), edge("a"), edge("b"))
    assert placements("home", *(query(*edges, device=name) for name in "zyzxwy")) == [
        on_edge(e) for e in (1, 2, 1, 0, 1, 2)
    ]


def test_home_stays_local_when_its_edge_is_busy_though_another_is_idle():
    assert placements("home", query(edge("a", load_history=[500]), edge("b"))) == [LOCAL]


def test_booking_shares_the_edge_with_booked_tasks_for_as_long_as_they_stay():
    # The first is there from 1 to 2. The second gets half until then, and stays until 2.5.
    # The third gets a third until 2, a half until 2.5, and the whole for its last 5/12.
    assert delays("booking", *[query(edge())] * 3) == pytest.approx([2, 2.5, 2.5 + 5 / 12])


def test_booking_reads_neither_load_nor_backlog():
    assert delays("booking", query(edge(load_history=[50], backlog_cycles=9e9))) == [2]


def test_booking_waits_for_a_free_fifo_worker():
    asked = [query(fifo(workers=2), work=work) for work in (5, 3, 1)]
    assert delays("booking", *asked) == [6, 4, 5]


def test_booking_counts_a_devices_tasks_as_one_at_an_edge_with_several_workers():
    asked = [query(edge(workers=2), device=name) for name in "aaab"]
    assert delays("booking", *asked) == [2, 3, 4, 2]


@pytest.mark.parametrize("rule", ["booking", "least-work"])
class TestRulesThatKeepReservations:
    def test_one_long_job_turns_the_next_short_task_away(self, rule):
        edges = (fifo("a"), fifo("b", ghz=0.5))
        assert placements(rule, query(*edges, work=20), query(*edges, at=0.1)) == [on_edge(0), on_edge(1)]

    def test_tasks_asked_at_once_spread_by_capacity(self, rule):
        edges = (fifo("a", ghz=3), fifo("b", ghz=1))
        assert Counter(placements(rule, *(query(*edges, task=f"t{i}") for i in range(40)))) == {
            on_edge(0): 30,
            on_edge(1): 10,
        }

    def test_a_task_kept_local_is_not_booked(self, rule):
        assert decide(rule, query(fifo(), ghz=9), query(fifo()))[1] == (on_edge(0), 2)

    def test_bookings_run_out(self, rule):
        assert delays(rule, query(fifo(), work=5), query(fifo(), at=4), query(fifo(), at=9)) == [6, 3, 2]

    def test_a_task_that_arrives_first_does_not_wait_for_one_booked_earlier(self, rule):
        assert delays(rule, query(fifo(), mbit=10), query(fifo())) == [11, 2]

    def test_a_task_waits_for_those_ahead_of_it_and_not_for_those_behind(self, rule):
        asked = [query(fifo(), work=5), query(fifo(), work=9, mbit=3), query(fifo(), mbit=2)]
        assert delays(rule, *asked) == [6, 15, 7]

    def test_a_task_that_jumps_ahead_delays_all_behind_it(self, rule):
        asked = [query(fifo(), work=5, mbit=2), query(fifo(), work=3), query(fifo(), mbit=3)]
        assert delays(rule, *asked) == [7, 4, 1 + 3 + 5 + 1]

    def test_a_long_job_holds_only_its_own_worker(self, rule):
        assert delays(rule, query(fifo(workers=4), work=40), query(fifo(workers=4), at=2)) == [41, 2]

    def test_a_long_task_waits_for_a_worker_like_any_other(self, rule):
        asked = [query(fifo(workers=2), work=work) for work in (10, 10, 20)]
        assert delays(rule, *asked) == [11, 11, 31]

    def test_waiting_tasks_keep_their_places_when_those_ahead_finish(self, rule):
        # One worker is busy from 1 to 21. The other ends tasks at 3, 7, 10, 11 and 12.
        sent = [query(fifo(workers=2), work=work) for work in (20, 2, 4, 3)]
        later = [query(fifo(workers=2), at=at) for at in (5, 8)]
        assert delays(rule, *sent, *later)[-2:] == [11 - 5, 12 - 8]

    def test_in_slots_each_task_holds_a_fifo_worker_for_whole_slots(self, rule):
        assert delays(rule, *[query(fifo(), work=1.2, slot_seconds=1)] * 3) == [3, 5, 7]

    def test_a_devices_tasks_run_one_at_a_time_however_many_workers_share_the_edge(self, rule):
        asked = [query(edge(workers=1000), work=4, device=name) for name in "aab"]
        assert delays(rule, *asked) == [5, 9, 5]

    def test_a_task_waits_for_its_devices_backlog_though_workers_are_idle(self, rule):
        assert delays(rule, query(edge(workers=8, load_history=[1], backlog_cycles=6e9))) == [7]

    @pytest.mark.parametrize(("workers", "expected"), [(1, 1002), (4, 252), (300, 5), (1_000_000, 2)])
    def test_a_thousand_tasks_are_remembered_in_a_bounded_ledger(self, rule, workers, expected):
        asked = [query(fifo(workers=workers), deadline=1e4, ghz=0)] * 1001
        assert delays(rule, *asked)[-1] == pytest.approx(expected, abs=0.75)

    def test_an_edge_may_change_how_it_shares(self, rule):
        asked = [query(seen, at=10 * i) for i, seen in enumerate([edge(), fifo(), edge(), fifo()])]
        assert delays(rule, *asked) == [2] * 4


def reported(seconds, load=1, age=0, **fields):
    return fifo(load_history=[load], queued_seconds=seconds, load_age_seconds=age, **fields)


def test_least_work_goes_by_seconds_and_not_by_the_count_of_tasks():
    assert decide("least-work", query(reported(30, load=1), reported(4, load=8, name="b"))) == [
        (on_edge(1), 5)
    ]


def test_least_work_lets_the_queue_drain_since_the_report_and_during_the_upload():
    assert delays("least-work", query(reported(10, age=2), at=5, mbit=3)) == [10 - 2 + 1]


def test_least_work_divides_the_queue_among_the_workers():
    assert delays("least-work", query(reported(12, load=6, workers=3))) == [12 / 3 + 1]


def test_least_work_adds_the_work_sent_since_the_report():
    assert delays("least-work", query(reported(4), work=2), query(reported(4, age=0.5), at=0.5)) == [6, 6.5]


def test_least_work_does_not_count_twice_what_a_newer_report_includes():
    assert delays("least-work", query(reported(0, load=0), work=5), query(reported(4), at=2)) == [6, 5]


def test_least_work_reuses_a_worker_that_has_finished_a_task_sent_since_the_report():
    asked = [query(reported(60, load=3, workers=4, age=at), at=at) for at in (0, 5)]
    assert delays("least-work", *asked) == [2, 2]


def test_least_work_spreads_the_queue_over_the_busy_workers_only():
    # The first takes the idle worker until 31. The three busy ones have 4 s each.
    asked = [query(reported(12, load=3, workers=4), work=work) for work in (30, 1)]
    assert delays("least-work", *asked) == [31, 5]


def test_least_work_takes_counted_tasks_to_be_like_those_that_it_sent():
    asked = [query(fifo(), work=2), query(fifo(load_history=[3], load_age_seconds=0), at=50, work=20)]
    assert delays("least-work", *asked) == [3, 3 * 2 + 20]
