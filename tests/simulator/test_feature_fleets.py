"""The fleets with batching, batteries, shared air and splits are what they claim to be."""

import numpy as np
import pytest

from benchmarks.quality.feature_fleets import air_fleet, batch_demand, batching_fleet, split_fleet
from benchmarks.quality.feature_runs import Result, delay_on_curve, with_cuts
from benchmarks.quality.features import feature_tables
from edgepick_policy.model.placement import Place
from edgepick_policy.policy import load_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.workload.episode import draw_episode


@pytest.mark.parametrize("number", range(6))
def test_demand_is_over_what_full_batches_can_serve(number):
    episode = draw_episode(batching_fleet(number, "fifo"), 0, 0)
    edges, tasks = episode.fleet.edges, episode.tasks
    speedups = edges["max_batch"] / (1 + edges["batch_increment"] * (edges["max_batch"] - 1))
    site_hz = episode.fleet.edge_hz @ (edges["workers"] * speedups)
    demand = (tasks["true_cycles"] / site_hz[tasks["kind"]]).sum() / tasks["time"].max()
    assert demand == pytest.approx(batch_demand(number), rel=0.08)


def test_roaming_leaves_the_tasks_as_they_were():
    still, moving = (draw_episode(air_fleet(0, roaming), 0, 0) for roaming in (False, True))
    assert np.array_equal(still.tasks, moving.tasks)
    assert len(moving.fleet.visits) > 2 * len(still.fleet.visits)


def test_with_a_fixed_cut_every_task_that_is_sent_is_cut_there():
    episode = with_cuts(draw_episode(split_fleet(0), 0, 0), [2], may_send_whole=False)
    placements = simulate(episode, load_policy("default")).tasks["placement"]
    assert episode.split_names == [["pool5"]]
    assert set(placements["split"][placements["kind"] == Place.EDGE]) == {0}


@pytest.mark.parametrize(("joules", "delay"), [(0.5, np.inf), (1, 9), (2, 6), (3, 3), (8, 3)])
def test_the_rivals_curve_is_the_lower_hull_of_their_plays(joules, delay):
    plays = [Result(0, 0, *point) for point in ((9, 1), (8, 2), (3, 3), (4, 7))]
    assert delay_on_curve(plays, joules) == delay


@pytest.mark.slow
def test_no_row_has_a_cost_below_the_bound():
    for name, text in feature_tables("default", 2).items():
        header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in text.splitlines())
        if name != "split_choices":
            assert min(float(row[header.index("Cost / bound")]) for row in rows) >= 1, name
