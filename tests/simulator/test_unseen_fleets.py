"""The test fleets cover what they claim to."""

import numpy as np
import pytest

from benchmarks.quality.production_fleets import FAMILIES, FLEETS, planned_demand, production_fleet
from benchmarks.quality.unseen_fleets import (
    background_load_fleets,
    basic_fleet,
    hardware_fleet,
    with_background_load,
    with_wrong_work,
)
from edgepick_policy.model.discipline import Discipline
from edgepick_policy.model.placement import Place
from edgepick_policy.policy import rule_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.scenario.loading import load_scenario, make_scenario
from edgepick_simulator.workload.episode import draw_episode


def episode(scenario):
    return draw_episode(scenario, 0, 0)


@pytest.fixture(scope="module")
def basic():
    return [basic_fleet(number) for number in range(200)]


@pytest.fixture(scope="module")
def hardware():
    return [hardware_fleet(number) for number in range(200)]


def first(fleets, word):
    return next(fleet for fleet in fleets if word in fleet.name)


@pytest.mark.parametrize("family", [basic_fleet, hardware_fleet])
@pytest.mark.parametrize("number", [0, 38])
def test_a_number_always_gives_the_same_fleet(family, number):
    once, again = episode(family(number)), episode(family(number))
    assert np.array_equal(once.tasks, again.tasks)
    assert np.array_equal(once.fleet.links, again.fleet.links)


def test_basic_fleets_have_slots_for_even_numbers_only(basic):
    assert [fleet.spec.slot_seconds is not None for fleet in basic] == [True, False] * 100


def test_basic_fleets_keep_to_the_papers_model(basic):
    for drawn in map(episode, basic):
        fleet, tasks = drawn.fleet, drawn.tasks
        assert all(speeds.all() for speeds in (fleet.links, fleet.device_hz, fleet.edge_hz))
        assert (fleet.edges["discipline"] == Discipline.EQUAL).all()
        assert not fleet.edges["round_trip_seconds"].any()
        assert not tasks["result_bits"].any()
        assert np.array_equal(tasks["cycles"], tasks["true_cycles"])


def test_fleets_run_from_one_device_to_many_and_from_milliseconds_to_an_hour(basic, hardware):
    episodes = [episode(fleet) for fleet in basic + hardware]
    devices, edges = np.array([drawn.fleet.links.shape for drawn in episodes]).T
    deadlines = np.concatenate([drawn.tasks["deadline_seconds"] for drawn in episodes])
    assert (devices.min(), edges.min()) == (1, 1)
    assert devices.max() > 500
    assert edges.max() > 64
    assert deadlines.min() < 0.005
    assert 3000 < deadlines.max() <= 3600


def test_an_episode_has_a_few_thousand_tasks(basic, hardware):
    for drawn in map(episode, basic + hardware):
        assert 1000 < len(drawn.tasks) < max(8000, 9 * len(drawn.device_ids))


def test_every_task_of_a_hardware_fleet_can_run_somewhere(hardware):
    for drawn in map(episode, hardware):
        fleet = drawn.fleet
        assert (fleet.device_hz + fleet.edge_hz @ fleet.links.T > 0).all()


def test_heavy_tails_reach_far_past_the_median(basic):
    sizes = episode(first(basic, "heavy tails")).tasks["size_bits"]
    assert sizes.max() > 30 * np.median(sizes)


@pytest.mark.parametrize("oddity", ["ramp", "swings", "flash crowd"])
def test_a_changing_rate_peaks_at_several_times_its_lowest(basic, oddity):
    counts, _ = np.histogram(episode(first(basic, oddity)).tasks["time"], 20)
    assert counts.max() > 3 * counts.min()


def test_a_twentieth_of_the_devices_send_a_third_of_the_tasks_where_some_are_hot(basic):
    counts = np.sort(np.bincount(episode(first(basic, "hot devices")).tasks["device"]))
    assert counts[-round(len(counts) / 20) :].sum() / counts.sum() == pytest.approx(1 / 3, abs=0.1)


def test_a_third_of_the_devices_never_ask_and_pile_onto_a_few_edges():
    for scenario in background_load_fleets():
        drawn = episode(scenario)
        assert (~drawn.fleet.devices["asks"]).sum() == len(drawn.device_ids) // 3
        placements = simulate(drawn, rule_policy("local")).tasks["placement"][~drawn.asked]
        assert (placements["kind"] == Place.EDGE).mean() > 0.5
        assert placements["edge"].max() < min(3, len(drawn.edge_ids) / 4)


def test_background_load_leaves_the_tasks_and_the_edges_as_they_were():
    plain, changed = episode(load_scenario("uneven")), episode(with_background_load(load_scenario("uneven")))
    assert np.array_equal(plain.tasks, changed.tasks)
    assert np.array_equal(plain.fleet.edge_hz, changed.fleet.edge_hz)


def test_wrong_work_is_off_by_up_to_two_either_way(hardware):
    tasks = episode(with_wrong_work(first(hardware, "wrong estimates"))).tasks
    factors = tasks["cycles"] / tasks["true_cycles"]
    assert (factors.min(), factors.max()) == pytest.approx((0.5, 2), rel=0.01)


@pytest.fixture(scope="module")
def production():
    return {name: [episode(production_fleet(name, number)) for number in range(FLEETS)] for name in FAMILIES}


def demand_of(drawn):
    """The time that all the workers together would take over the tasks, over the time in which they come."""
    site_hz = drawn.fleet.edge_hz @ drawn.fleet.edges["workers"]
    return (drawn.tasks["true_cycles"] / site_hz[drawn.tasks["kind"]]).sum() / drawn.tasks["time"].max()


def test_demand_counts_every_task_against_the_edges_alone():
    """Edges that serve 55 small tasks a second are offered 16 × (1.915 + 4 × 0.638) of them."""
    times = {"robot": 300, "fast": 60, "middling": 120, "slow": 200}
    tables = {
        "duration_seconds": 1000,
        "devices": [{"name": "robot", "count": 16, "uplink_mbps": 100}],
        "edges": [{"name": "fast", "workers": 2}, {"name": "middling", "workers": 2}, {"name": "slow"}],
        "tasks": [
            {"rate_per_second": rate, "size_mbit": 1, "deadline_seconds": 1}
            | {"run_ms": {name: size * ms for name, ms in times.items()}}
            for rate, size in ((1.915, 1), (0.638, 4))
        ],
    }
    assert demand_of(episode(make_scenario(tables))) == pytest.approx(1.3, rel=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_production_episodes_have_the_demand_of_their_family(production, family):
    planned = np.array([planned_demand(family, number) for number in range(FLEETS)])
    stated = (0.6, 0.9) if family == "within capacity" else (1.3, 2.5)
    assert (planned.min(), planned.max()) == pytest.approx(stated, rel=0.03)
    ratios = np.array([demand_of(drawn) for drawn in production[family]]) / planned
    assert ratios.mean() == pytest.approx(1, abs=0.01)
    assert ratios == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_production_episode_has_a_few_thousand_tasks_and_lasts_many_deadlines(production, family):
    for drawn in production[family]:
        deadlines = drawn.tasks["deadline_seconds"]
        assert 2700 < len(drawn.tasks) < 5500
        assert 0.03 <= deadlines.min() <= 5
        assert drawn.tasks["time"].max() > 14 * deadlines.max()


@pytest.mark.parametrize("family", FAMILIES)
def test_every_production_task_is_in_time_on_an_idle_site_even_after_asking(production, family):
    for drawn in production[family]:
        fleet, tasks = drawn.fleet, drawn.tasks
        upload = tasks["size_bits"][:, None] / fleet.links[tasks["device"]]
        work = tasks["true_cycles"][:, None] / fleet.edge_hz[tasks["kind"]]
        download = tasks["result_bits"] / fleet.devices["downlink_bits_per_second"][tasks["device"]]
        delays = 0.004 + (upload + work + fleet.edges["round_trip_seconds"]).min(axis=1) + download
        assert (delays < tasks["deadline_seconds"]).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_production_fleets_mix_sizes_of_task_and_of_site(production, family):
    fleets = [drawn.fleet for drawn in production[family]]
    assert {len(fleet.kinds) for fleet in fleets} == {2, 3, 4}
    assert {len(fleet.edges) for fleet in fleets} == set(range(3, 13))
    spreads = [fleet.edge_hz[0, 0] / fleet.edge_hz[-1, 0] for fleet in fleets]
    assert min(spreads) > 2
    assert max(spreads) > 20
    for fleet in fleets:
        assert set(fleet.device_hz.any(axis=0)) == {True, False}


def test_production_families_differ_in_their_edges_and_in_importance(production):
    def traits(episodes):
        disciplines = {discipline for drawn in episodes for discipline in drawn.fleet.edges["discipline"]}
        return disciplines, {drawn.fleet.kinds["importance"].max() for drawn in episodes}

    fifo, deadline = {Discipline.FIFO}, {Discipline.DEADLINE}
    expected = [(fifo, {1}), (fifo, {1}), (fifo, {20}), (deadline, {1, 20})]
    assert [traits(episodes) for episodes in production.values()] == expected


def test_variants_of_a_production_fleet_meet_the_same_tasks(production):
    plain = production["overload"][3]
    variant = episode(production_fleet("overload", 3, asking_ms=4, may_drop=False))
    assert np.array_equal(plain.tasks, variant.tasks)
    assert np.array_equal(plain.fleet.edge_hz, variant.fleet.edge_hz)
    assert [drawn.conditions["query_round_trip"][0] for drawn in (plain, variant)] == [0, 0.004]
    assert [set(drawn.fleet.kinds["may_drop"]) for drawn in (plain, variant)] == [{True}, {False}]
