"""Giving up, importance and deadline edges. Speeds are 1 GHz unless stated, so work reads as seconds."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness.asking import decide
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import LOCAL, NOWHERE, Place, Placement, Reason, on_edge
from edgepick_policy.policy import learned_policy, load_policy
from edgepick_simulator import evaluate, make_scenario, tabulate_tasks
from policies import ask, edge, forecast_only, query, random_model

DEFAULT, FORECAST = load_policy("default"), forecast_only()
RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "fleet.safetensors"
FIFO, BY_DEADLINE = [edge(sharing=Discipline.FIFO)], [edge(sharing=Discipline.DEADLINE)]
approx = pytest.approx
any_weights = pytest.mark.parametrize(
    "policy", [DEFAULT, learned_policy(random_model(), "random")], ids=lambda policy: policy.name
)


def site(*kinds, sharing="fifo", edges=2, seconds=60):
    """Twenty devices that can run nothing. A kind is given by its load on the edges, and its work in ms."""
    tasks = [
        {"name": f"kind-{number}", "size_mbit": 0.1, "may_drop": True, "run_ms": {"edge": ms}}
        | {"rate_per_second": load * edges * 1e3 / ms / 20, "deadline_seconds": 6 * ms / 1e3}
        | keys
        for number, (load, ms, keys) in enumerate(kinds)
    ]
    groups = {"devices": [{"count": 20, "uplink_mbps": 100}], "edges": [{"count": edges, "sharing": sharing}]}
    return make_scenario({"duration_seconds": seconds, "tasks": tasks} | groups)


def drop_rates(scenario, policy="default"):
    (result,) = evaluate(scenario, policy, episodes=1)
    return [kind["drop_rate"] for kind in result["kinds"]]


@any_weights
@pytest.mark.parametrize("slot", [0, 0.1])
def test_a_task_that_is_late_everywhere_is_given_up_only_if_it_may_be(policy, slot):
    late = query(deadline=0.5, local_speed=1, edges=FIFO, slot_seconds=slot)
    assert ask(policy, late._replace(may_drop=True)) == (Placement(Place.DROP, reason=Reason.TOO_LATE), 0)
    assert ask(policy, late).placement in (LOCAL, on_edge(0))


@any_weights
def test_a_task_that_can_run_nowhere_says_so_even_if_it_may_be_dropped(policy):
    assert ask(policy, query(edges=[], may_drop=True)).placement == NOWHERE


@any_weights
@pytest.mark.parametrize("edges", [FIFO, BY_DEADLINE, [edge()]])
def test_a_task_that_is_only_just_in_time_on_a_quiet_site_is_never_given_up(policy, edges):
    apart = [query(n % 3, at=5.0 * n, deadline=1.01, edges=edges, may_drop=True) for n in range(50)]
    assert {answer.placement for answer in decide(policy, apart)} == {on_edge(0)}


@any_weights
def test_a_task_that_is_in_time_on_its_device_is_never_given_up_however_full_the_edge(policy):
    crowd = [query(n, at=n / 5, deadline=3, edges=FIFO, may_drop=True) for n in range(100)]
    last = query(0, at=20.0, deadline=3, local_speed=0.34, edges=FIFO, may_drop=True, importance=1e-3)
    assert ask(policy, *crowd, last).placement == LOCAL


def test_an_overload_that_has_ended_is_forgotten():
    crowd = [query(n, at=n / 5, deadline=3, edges=FIFO, may_drop=True, importance=100) for n in range(500)]
    later = query(0, at=200.0, work=2.5, deadline=3, edges=FIFO, may_drop=True)
    assert ask(DEFAULT, *crowd, later._replace(now_seconds=103.0)).placement.reason == Reason.CROWDED_OUT
    assert ask(DEFAULT, *crowd, later).placement == on_edge(0)


def test_late_tasks_that_must_run_are_set_aside_where_they_end_soonest_while_edges_have_time_to_spare():
    speeds = {"a": 1e9, "b": 1e9, "crawling": 1e7}
    edges = [edge(name, cpu_hz=hz, sharing=Discipline.DEADLINE) for name, hz in speeds.items()]
    answers = decide(DEFAULT, [query(n, deadline=0.5, edges=edges) for n in range(4)])
    places = [Placement(Place.EDGE, e, Reason.TOO_LATE) for e in (0, 1)]
    assert sorted(answers) == [(place, delay) for place in places for delay in (1, 2)]


@pytest.mark.parametrize("edges", [FIFO, BY_DEADLINE])
@pytest.mark.parametrize("overload", [2, 4])
def test_once_an_overload_has_eased_no_task_is_given_up_to_even_out_the_past(edges, overload):
    times = [n / overload for n in range(1500)] + [1500 / overload + 5.0 * n for n in range(300)]
    tasks = [query(n % 5, at=at, deadline=5, edges=edges, may_drop=True) for n, at in enumerate(times)]
    assert {answer.placement for answer in decide(DEFAULT, tasks)[1520:]} == {on_edge(0)}


@pytest.mark.parametrize("position", [0, 100])
@pytest.mark.parametrize("oddity", [{"importance": 1e6}, {"importance": 1e30}, {"deadline_seconds": 1e9}])
def test_one_absurd_task_does_not_raise_the_price_for_the_rest(position, oddity):
    times = np.random.default_rng(0).exponential(2, 1500).cumsum()  # half of the edge's time
    tasks = [query(n % 5, at=at, deadline=5, edges=FIFO, may_drop=True) for n, at in enumerate(times)]

    def given_up():
        return np.mean([answer.placement.kind == Place.DROP for answer in decide(DEFAULT, tasks)])

    usually = given_up()
    tasks[position] = tasks[position]._replace(**oddity)
    assert given_up() < usually + 0.02


def test_an_important_task_passes_the_background_load_that_is_waiting_at_a_deadline_edge():
    busy = [edge(sharing=Discipline.DEADLINE, load_history=[20], queued_seconds=20, load_age_seconds=0)]
    asked = query(deadline=5, edges=busy, may_drop=True)
    assert ask(DEFAULT, asked).placement.kind == Place.DROP
    assert ask(DEFAULT, asked._replace(importance=100)) == (on_edge(0), approx(2))


def test_in_continuous_time_a_late_task_is_taken_to_run_on_and_in_slots_to_stop():
    def wait(slot):
        late = query(0, work=3, deadline=1, edges=FIFO, slot_seconds=slot)
        return ask(FORECAST, late, query(1, edges=FIFO, slot_seconds=slot)).expected_delay_seconds - 1

    assert wait(0) == approx(3)
    assert wait(0.01) == approx(1, abs=0.02)


def test_at_a_deadline_edge_a_task_waits_for_the_running_one_and_those_that_are_due_sooner():
    booked = [
        query(n, at=n / 1e3, work=2, deadline=due, edges=BY_DEADLINE) for n, due in enumerate((50, 60, 9))
    ]
    last = query(3, at=0.003, deadline=20, edges=BY_DEADLINE)
    assert ask(FORECAST, *booked, last).expected_delay_seconds == approx(2 + 2 + 1, abs=0.01)


def test_at_a_deadline_edge_an_important_task_passes_one_that_would_make_it_late():
    booked = [
        query(n, at=n / 1e3, work=2, deadline=due, edges=BY_DEADLINE) for n, due in enumerate((50, 4.2))
    ]
    last = query(2, at=0.002, deadline=4.5, edges=BY_DEADLINE, may_drop=True)
    assert ask(FORECAST, *booked, last).placement.kind == Place.DROP
    assert ask(FORECAST, *booked, last._replace(importance=20)) == (on_edge(0), approx(3, abs=0.01))


def test_a_task_goes_round_one_that_it_would_slow_only_if_that_one_matters_more():
    def placement(importance):
        edges = [edge("fast"), edge("slow", cpu_hz=0.4e9)]
        return ask(FORECAST, query(0, edges=edges, importance=importance), query(1, edges=edges)).placement

    assert [placement(0.01), placement(100)] == [on_edge(0), on_edge(1)]


@pytest.mark.parametrize("policy", ["default", RELEASED])
@pytest.mark.parametrize("sharing", ["fifo", "deadline"])
def test_in_overload_the_large_tasks_are_given_up_at_less_cost_than_a_tuned_queue_has(sharing, policy):
    """The small kind takes half of the edges' time, which leaves room for a third of the large kind."""
    scenario = site((0.5, 20, {"deadline_seconds": 0.5}), (1.5, 200, {}), sharing=sharing)
    ours, rival = evaluate(scenario, [policy, "tuned-queue"], episodes=1)
    small, large = (kind["drop_rate"] for kind in ours["kinds"])
    assert small < 0.03
    assert 0.6 < large < 0.9
    assert ours["mean_cost_seconds"] < rival["mean_cost_seconds"]


@pytest.mark.parametrize("sharing", ["fifo", "deadline"])
def test_in_overload_an_important_kind_that_fits_is_in_time_although_it_is_the_larger(sharing):
    small, large = drop_rates(site((1.3, 50, {}), (0.4, 100, {"importance": 20.0}), sharing=sharing))
    assert large < 0.01
    assert 1 - 0.6 / 1.3 < small < 0.9  # some room is left free, as the important kind's waits count 20 times


def test_without_may_drop_deadline_edges_keep_nearly_as_many_in_time_and_run_every_task():
    kinds = (0.6, 20, {"deadline_seconds": 0.5}), (1.0, 100, {})
    kept = [(load, ms, keys | {"may_drop": False}) for load, ms, keys in kinds]
    dropping, keeping = (
        evaluate(site(*k, sharing="deadline", edges=4), "default", episodes=1)[0] for k in (kinds, kept)
    )
    assert keeping["given_up"] == 0 < dropping["given_up"]
    assert keeping["drop_rate"] < dropping["drop_rate"] + 0.05


def test_without_may_drop_late_tasks_gather_on_one_fifo_edge_and_spare_the_rest():
    """Spread over all four, they would soon make every task late."""
    (rate,) = drop_rates(site((1.3, 50, {"may_drop": False}), edges=4))
    assert rate == approx(1 - 0.75 / 1.3, abs=0.12)


@pytest.mark.parametrize("sharing", ["fifo", "deadline"])
@pytest.mark.parametrize(("kinds", "column"), [(1, "device"), (2, "kind")])
def test_no_device_or_kind_starves_because_it_always_asks_last(sharing, kinds, column):
    in_step = (1.5 / kinds, 50, {"arrivals": "periodic", "in_step": True})
    tasks = tabulate_tasks(site(*[in_step] * kinds, sharing=sharing), "default", episodes=1)
    served = [np.mean(~tasks["dropped"][tasks[column] == one]) for one in set(tasks[column])]
    assert min(served) > 0.5 * np.mean(served) > 0.1


def test_noise_in_the_work_does_not_make_a_reporting_edge_look_slow():
    """Each of these few devices has a backlog at the edge, which must not be taken for a sign of that."""
    scenario = make_scenario(
        {
            "duration_seconds": 10,
            "load_period_seconds": 0.02,
            "devices": [{"count": 4, "uplink_mbps": 100}],
            "edges": [{"sharing": "fifo", "workers": 6}],
            "tasks": [
                {"rate_per_second": 25, "size_mbit": 0.01, "run_ms": {"edge": 50}, "work_noise": 1.5}
                | {"deadline_seconds": 1}
            ],
        }
    )
    (result,) = evaluate(scenario, "default", episodes=1)
    assert abs(result["estimate_bias_seconds"]) < 0.25 * result["mean_delay_seconds"]
