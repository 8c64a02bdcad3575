"""What the ledger holds, read through the delay that it expects for a probing task."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from benchmarks.harness.asking import decide
from edgepick_policy.jit.draws import id_key
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.ledger.outcomes import close_booking
from edgepick_policy.model.discipline import Discipline
from edgepick_simulator.engine.simulation import simulate
from fleets import drawn
from policies import ask, edge, forecast_only, query

POLICY = forecast_only()


def expected(*queries):
    return ask(POLICY, *queries).expected_delay_seconds


def test_a_task_shares_an_edge_with_those_booked_before_it():
    assert expected(query(0), query(1), query(2)) == approx(3)


def test_a_device_waits_behind_its_own_task_however_many_workers_there_are():
    many = [edge(workers=4)]
    assert expected(query(0, work=5, edges=many), query(0, edges=many)) == approx(6)
    assert expected(query(0, work=5, edges=many), query(1, edges=many)) == approx(1)


def test_a_fifo_edge_makes_a_task_wait_for_the_first_free_worker():
    two = [edge(workers=2, sharing=Discipline.FIFO)]
    assert expected(query(0, work=7, edges=two), query(1, work=4, edges=two), query(2, edges=two)) == approx(
        5
    )


def test_booked_work_is_forgotten_once_it_has_run():
    assert expected(query(0, work=5), query(1, at=5.0)) == approx(1)


def test_booked_work_is_forgotten_four_deadlines_after_it_is_due():
    assert expected(query(0, work=500, deadline=2), query(1, at=5.0)) == approx(2)
    assert expected(query(0, work=500, deadline=2), query(1, at=10.0)) == approx(1)


@pytest.mark.parametrize("age", [0.0, float("nan")])
def test_load_that_was_booked_is_not_counted_again_when_it_is_reported(age):
    booked = [query(device, work=10) for device in range(3)]
    reporting = edge(load_history=[3] * 10, load_age_seconds=age)
    assert expected(*booked, query(9, at=2.0, edges=[reporting])) == approx(4)


@pytest.mark.parametrize("age", [0.0, float("nan")])
def test_reported_seconds_that_were_booked_are_not_counted_again(age):
    reporting = edge(sharing=Discipline.FIFO, load_history=[1], queued_seconds=8, load_age_seconds=age)
    assert expected(
        query(0, work=10, edges=[edge(sharing=Discipline.FIFO)]), query(1, at=2.0, edges=[reporting])
    ) == approx(9)


def test_background_load_is_counted_beside_what_was_booked():
    reporting = edge(load_history=[5] * 10, load_age_seconds=0.0)
    assert expected(query(0, work=10), query(1, at=2.0, edges=[reporting])) == approx(6)


def test_after_a_restart_the_reports_stand_in_for_the_bookings():
    assert expected(query(edges=[edge(load_history=[3] * 10)])) == approx(4)
    assert expected(query(edges=[edge(sharing=Discipline.FIFO, queued_seconds=6.0)])) == approx(7)
    assert expected(query(edges=[edge(backlog_cycles=2e9, load_history=[1] * 10)])) == approx(3)


def test_booked_work_that_a_fresh_report_does_not_show_is_written_off():
    idle = edge(load_history=[0], load_age_seconds=0.0)
    assert expected(query(0, work=50), query(1, at=2.0, edges=[idle])) <= 1


def test_a_report_from_before_a_task_arrived_does_not_write_it_off():
    stale = edge(load_history=[0] * 10, load_age_seconds=1.0)
    assert expected(query(0, at=5.0, work=50), query(1, at=5.5, edges=[stale])) == approx(2)


def test_work_is_kept_when_there_are_more_tasks_than_bookings():
    fifo = [edge(sharing=Discipline.FIFO)]
    many = [query(device, work=0.1 + device % 3 / 10, deadline=1000, edges=fifo) for device in range(300)]
    assert expected(*many, query(999, deadline=1000, edges=fifo)) == approx(61)


@pytest.mark.parametrize("slot", [None, 0.05])
def test_on_fifo_edges_the_forecast_is_exact_when_no_task_can_overtake(slot):
    edges = [{"count": 2, "sharing": "fifo", "workers": 2, "round_trip_ms": 30}]
    kinds = [{"size_mbit": 0, "cycles": [1e8, 9e8], "rate_per_second": 0.4, "runs_on": "edge"}]
    episode = drawn(devices=[{"count": 16}], edges=edges, kinds=kinds, duration_seconds=60, slot_seconds=slot)
    results = simulate(episode, POLICY).tasks
    assert results["delay_seconds"].max() > 1.2  # so tasks did queue
    assert np.mean(np.isclose(results["expected_delay_seconds"], results["delay_seconds"])) > 0.95


def test_reports_that_are_stale_by_an_unknown_time_are_matched_to_their_bookings():
    def error(**keys):
        kinds = [{"size_mbit": 0, "cycles": 5e8, "rate_per_second": 0.05, "runs_on": "edge"}]
        fleet = {"devices": [{"count": 20}], "edges": [{"sharing": "fifo"}], "kinds": kinds}
        results = simulate(drawn(**fleet, duration_seconds=600, **keys), POLICY).tasks
        return np.abs(results["expected_delay_seconds"] - results["delay_seconds"]).mean()

    assert error(load_lag_samples=8, load_age_known=False) < 0.03


def test_the_numbers_of_devices_and_edges_are_bounded(monkeypatch):
    monkeypatch.setattr("edgepick_policy.ledger.ledger.MAX_SITE_DEVICES", 8)
    monkeypatch.setattr("edgepick_policy.ledger.ledger.MAX_SITE_EDGES", 4)
    ledger = Ledger()
    for number in range(50):
        (answer,) = decide(POLICY, [query(number, edges=[edge(f"edge-{number}")])], ledger)
        assert answer.expected_delay_seconds == approx(1)  # a reused row starts empty
    assert 6 < ledger.device_count <= 8
    assert ledger.edge_count == 4


def test_a_report_that_never_changes_writes_nothing_off():
    fixed = [edge(sharing=Discipline.FIFO, queued_seconds=0.0, load_history=[0] * 10)]
    others = [query(n, at=n / 10, local_speed=100, edges=fixed) for n in range(1, 20)]
    assert expected(query(0, work=10, edges=fixed), *others, query(99, at=2.0, edges=fixed)) == approx(9)


def test_tasks_booked_since_a_report_are_not_taken_for_the_work_in_it():
    fixed = [edge(sharing=Discipline.FIFO, queued_seconds=5.0)]
    answers = decide(POLICY, [query(n, at=n / 1000, edges=fixed) for n in range(12)])
    assert [answer.expected_delay_seconds for answer in answers] == approx(range(6, 18), abs=0.02)


def test_no_estimate_is_below_the_stated_work():
    idle = [edge(load_history=[0] * 10, load_age_seconds=0.0)]
    assert expected(*(query(n, at=n / 2, edges=idle) for n in range(200))) >= 1


def test_queued_seconds_count_and_not_the_tasks_that_were_once_there():
    assert expected(
        query(edges=[edge(sharing=Discipline.FIFO, queued_seconds=0.0, load_history=[8] * 9 + [0])])
    ) == approx(1)


def test_an_estimate_goes_on_past_the_deadline():
    assert expected(query(deadline=2, edges=[edge(sharing=Discipline.FIFO, queued_seconds=60.0)])) == approx(
        61
    )


def test_an_edge_that_proves_slow_is_expected_to_be_so_and_forgiven_in_time():
    slow = [query(0, at=n, deadline=5, edges=[edge(backlog_cycles=0.7e9 * n)]) for n in range(40)]
    assert expected(*slow, query(1, at=45.0, deadline=5)) > 1.3
    assert expected(*slow, query(1, at=1e4, deadline=5)) == approx(1, rel=0.02)


def test_a_backlog_that_never_changes_says_nothing_of_the_edge():
    stuck = [query(0, at=n, deadline=5, edges=[edge(backlog_cycles=3e9)]) for n in range(40)]
    assert expected(*stuck, query(1, at=45.0, deadline=5)) == approx(1, rel=0.02)


def close(ledger, device_id, due_seconds, overrun=np.nan):
    """On the ledger's first edge."""
    close_booking(ledger.open(False).arrays, 0, id_key(device_id), float(due_seconds), overrun)


def test_an_outcome_takes_its_own_task_off_the_edge_and_no_other():
    ledger, fifo = Ledger(), [edge(sharing=Discipline.FIFO)]
    decide(POLICY, [query(0, work=10, edges=fifo), query(0, work=3, deadline=50, edges=fifo)], ledger)
    close(ledger, "device-1", due_seconds=50)
    close(ledger, "device-0", due_seconds=100)
    assert decide(POLICY, [query(1, edges=fifo)], ledger)[0].expected_delay_seconds == approx(4)


def test_outcomes_show_an_edge_to_be_slower_than_stated():
    ledger = Ledger()
    for number in range(100):
        decide(POLICY, [query(at=number / 100)], ledger)
        close(ledger, "device-0", due_seconds=number / 100 + 100, overrun=1.0)
    assert decide(POLICY, [query(at=1.0)], ledger)[0].expected_delay_seconds == approx(2, rel=0.02)
