import numpy as np
import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.model.placement import LOCAL, on_edge
from edgepick_policy.policy import load_policy
from edgepick_simulator import api
from edgepick_simulator.engine.simulation import Outcome, simulate
from edgepick_simulator.scoring.stages import STAGES
from edgepick_simulator.scoring.task_table import task_columns
from fleets import drawn, episode_of, play, random_episode, scenario, task


def stages_of(outcome):
    columns = task_columns(outcome, np.arange(len(outcome.tasks)))
    return np.column_stack([columns[f"{stage}_seconds"] for stage in STAGES])


def test_a_row_has_the_time_in_each_stage():
    tasks = [task(0, 0, work=3, mbit=1), task(0, 0, work=2, mbit=1), task(0, 1, work=2), task(1, 1)]
    episode = episode_of(tasks, edges=[{"sharing": "fifo", "round_trip_ms": 250}], kinds=[{"name": "frame"}])
    outcome = Outcome(episode, play(episode, [on_edge(0), on_edge(0), LOCAL, LOCAL])[1])
    assert stages_of(outcome).tolist() == [
        [0, 0, 0, 1, 0, 3, 0.25],
        [0, 0, 1, 1, 2, 2, 0.25],
        [0, 2, 0, 0, 0, 0, 0],
        [1, 1, 0, 0, 0, 0, 0],
    ]
    assert set(task_columns(outcome, np.arange(4))["kind_name"]) == {"frame"}


@pytest.mark.parametrize("slotted", [False, True])
def test_stages_are_never_negative_and_add_up_to_the_delay(slotted):
    for seed in range(60):
        episode = random_episode(seed, slotted, production=True, site=seed % 3 > 0)
        outcome = simulate(episode, load_policy("default" if seed % 2 else "random"))
        stages, in_time = stages_of(outcome), ~outcome.tasks["dropped"]
        assert (stages >= 0).all(), seed
        assert stages.sum(axis=1)[in_time] == pytest.approx(outcome.tasks["delay_seconds"][in_time]), seed


@pytest.mark.parametrize("sharing", ["equal", "fifo", "deadline"])
def test_an_edges_busy_share_is_its_offered_load(sharing):
    edges = [{"sharing": sharing, "workers": 2, "cpu_ghz": 4}, {"name": "spare", "sharing": "none"}]
    site = scenario(edges=edges, kinds=[{"size_mbit": 0, "runs_on": "edge"}], duration_seconds=2000)
    local, bound = api.evaluate(site, ["edge", "bound"], episodes=1)
    assert local["edges"] == [
        {"name": "edge-0", "busy_share": pytest.approx(4 * 0.25 / 2, abs=0.02)},
        {"name": "spare-0", "busy_share": None},
    ]
    assert bound["edges"] == []


def test_a_warm_up_is_played_but_not_scored():
    # A task each second takes 2 s, so task n ends at 2n + 2 and has a delay of n + 2.
    kinds = [{"arrivals": "periodic", "in_step": True, "size_mbit": 0, "cycles": 2e9, "runs_on": "edge"}]
    site = scenario(devices=[{"count": 1}], kinds=kinds, duration_seconds=10, warm_up_seconds=6)
    played, bound = api.evaluate(site, ["edge", "bound"], episodes=1)
    assert (played["tasks"], played["mean_cost_seconds"], played["edges"][0]["busy_share"]) == (4, 9.5, 1)
    assert (bound["tasks"], 2 <= bound["mean_cost_seconds"] <= 9.5) == (4, True)
    assert api.tabulate_tasks(site, "edge", episodes=1)["delay_seconds"].tolist() == [8, 9, 10, 11]


def test_a_warm_up_must_leave_something_to_score():
    with pytest.raises(UserError, match="warm_up_seconds: should be less than the 1 s"):
        scenario(warm_up_seconds=1)


@pytest.mark.parametrize(
    ("shape", "median"),
    [
        ({"distribution": "exponential"}, 2 * np.log(2)),
        ({"distribution": "LogNormal", "sigma": 1}, 2 * np.exp(-0.5)),
        ({"distribution": "pareto", "shape": 3}, 4 / 3 * 2 ** (1 / 3)),
    ],
)
def test_sizes_and_work_have_their_distributions_mean_and_median(shape, median):
    quantity = shape | {"mean": 2}
    tasks = drawn(kinds=[{"size_mbit": quantity, "run_scale": quantity}], duration_seconds=20_000).tasks
    for values in (tasks["size_bits"] / 1e6, tasks["true_cycles"] / 1e9):
        assert (values.mean(), np.median(values)) == pytest.approx((2, median), rel=0.02)


def test_a_tail_is_cut_at_its_max():
    sizes = {"distribution": "pareto", "shape": 1.1, "mean": 2, "max": 3}
    assert drawn(kinds=[{"size_mbit": sizes}], duration_seconds=100).tasks["size_bits"].max() == 3e6


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ({"distribution": "lognormal", "mean": 1}, "size_mbit: sigma is missing"),
        ({"distribution": "exponential", "mean": 1, "shape": 2}, "size_mbit: shape is for pareto"),
        ({"distribution": "pareto", "mean": 1, "shape": 1}, "size_mbit.shape: .*1"),
        ({"distribution": "paretto", "mean": 1}, "size_mbit.distribution: .*pareto"),
        ({"distribution": "exponential", "meen": 1}, "size_mbit: unknown key 'meen'"),
        (-1, "size_mbit: should be at least 0"),
    ],
)
def test_a_wrong_distribution_is_refused_by_its_key(quantity, message):
    with pytest.raises(UserError, match=message):
        scenario(kinds=[{"size_mbit": quantity}])
