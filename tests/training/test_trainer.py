from collections import deque
from dataclasses import replace

import numpy as np
import pytest

from edgepick_policy.errors import UserError
from edgepick_policy.learned.file import read_model
from edgepick_policy.model.placement import LOCAL, on_edge
from edgepick_policy.policy import DEFAULT_POLICY_FILE, learned_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.scenario.loading import make_scenario
from edgepick_simulator.workload.episode import Purpose, draw_episode
from edgepick_training.fleets import random_fleet
from edgepick_training.settings import FLEET, PAPER
from edgepick_training.trainer import Syllabus, train
from fleets import placements_of, scenario

BRIEF = {"transitions_per_round": 500, "validation_tasks": 1000, "checkpoints": 4}


def trained(problem, settings, start=None):
    return deque(train(Syllabus.of([problem]), settings, start), 1)[0]


def lookahead_problem():
    """Each second a small task comes, and one slot later a large one.

    The small one is sooner on the device (3 slots) than on the edge (5), but then the large one, which
    is too large to upload, misses its deadline. So the answer is to offload the small one.
    """
    every_second = {"arrivals": "periodic", "in_step": True, "deadline_seconds": 0.6}
    small = every_second | {"size_mbit": 0.4, "cycles": 3e8}
    large = every_second | {"size_mbit": 2, "cycles": 5e8}
    return scenario(edges=[{"cpu_ghz": 100}], kinds=[small, large], slot_seconds=0.1, duration_seconds=30)


@pytest.mark.parametrize("algorithm", ["indexed", "dqn"])
@pytest.mark.parametrize(
    "recipe",
    # The forecast is against the answer, so only a large prior makes every seed try it.
    [replace(PAPER, learning_rate=3e-3, rounds=16), replace(FLEET, rounds=24, sigma=1, uncertainty_prior=8)],
)
def test_both_learners_give_up_a_little_now_to_save_the_next_task(recipe, algorithm):
    problem = lookahead_problem()
    last = trained(problem, replace(recipe, algorithm=algorithm, batch_size=64, target_period=16, **BRIEF))
    episode = draw_episode(problem, 0, 0)
    placements = placements_of(simulate(episode, learned_policy(last.best, "")).tasks)
    best = [on_edge(0) if kind == 0 else LOCAL for kind in episode.tasks["kind"]]
    assert np.mean([found == wanted for found, wanted in zip(placements, best, strict=True)]) > 0.95
    assert last.best_cost_seconds < 0.55 < last.best_rule.cost_seconds


def busy_fleet():
    kinds = [{"size_mbit": [0.1, 0.4], "cycles": [1e8, 6e8], "deadline_seconds": 1, "rate_per_second": 3}]
    return scenario(edges=[{"count": 2, "cpu_ghz": 2}], kinds=kinds, duration_seconds=20)


@pytest.mark.parametrize("algorithm", ["indexed", "dqn"])
def test_the_same_seed_gives_the_same_weights(algorithm):
    def version(seed):
        last = trained(busy_fleet(), replace(FLEET, algorithm=algorithm, rounds=6, seed=seed, **BRIEF))
        return last.cost_seconds, learned_policy(last.best, "").version

    assert version(1) == version(1) != version(2)


def test_a_run_that_only_gets_worse_keeps_the_policy_it_started_from():
    start = read_model(DEFAULT_POLICY_FILE).with_current_features()
    ruinous = replace(FLEET, rounds=4, learning_rate=10, final_learning_rate=10, **BRIEF)
    last = trained(busy_fleet(), ruinous, start)
    assert last.cost_seconds > last.best_cost_seconds
    assert learned_policy(last.best, "").version == learned_policy(start, "").version


def test_a_scenario_with_nothing_to_learn_from_is_refused():
    once = scenario(kinds=[{"arrivals": "periodic", "in_step": True}])
    with pytest.raises(UserError, match="no device places two tasks"):
        trained(once, replace(FLEET, rounds=2, **BRIEF))


def test_training_validation_and_evaluation_never_share_an_episode():
    sizes = {draw_episode(busy_fleet(), 0, 0, purpose).tasks["size_bits"][0] for purpose in Purpose}
    assert len(sizes) == 3


def test_random_fleets_are_valid_and_span_the_stated_ranges():
    specs = [make_scenario(random_fleet(np.random.default_rng(seed))).spec for seed in range(400)]
    edges = [sum(group.count for group in spec.edges) for spec in specs]
    devices = [sum(group.count for group in spec.devices if group.asks) for spec in specs]
    deadlines = [spec.tasks[0].deadline_seconds.mean for spec in specs]
    assert (min(edges), min(devices), max(devices)) == (1, 1, 500)
    assert max(edges) > 55
    assert min(deadlines) < 0.005
    assert max(deadlines) > 3000
    assert {spec.slot_seconds is None for spec in specs} == {True, False}
    assert {spec.tasks[0].arrivals for spec in specs} == {"poisson", "bernoulli", "periodic", "bursts"}
