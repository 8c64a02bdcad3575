"""Mean costs and delays against an independent implementation, and against queueing theory."""

from math import factorial

import numpy as np
import pytest

from edgepick_policy.policy import rule_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.scoring.evaluation import BOUND, evaluate, rule_runners
from edgepick_simulator.workload.episode import draw_episode
from fleets import drawn

RUNNERS = ("local", "edge", "random", "greedy", "one-choice", "two-choices", "home", "booking", BOUND)
# In seconds, from an independent implementation of the model over 200 episodes.
MEAN_COSTS = {
    "paper": (0.469, 0.853, 0.618, 0.317, 0.317, 0.317, 0.317, 0.317, 0.296),
    "standard": (1.387, 0.940, 0.718, 0.507, 0.477, 0.484, 0.471, 0.466, 0.446),
    "crowded": (1.388, 1.462, 1.178, 1.000, 0.566, 0.715, 0.543, 0.675, 0.446),
    "uneven": (1.388, 1.502, 1.260, 0.775, 0.635, 0.618, 0.722, 0.540, 0.446),
    "busy": (1.801, 1.611, 1.248, 0.957, 0.747, 0.837, 0.709, 0.721, 0.578),
}


@pytest.mark.parametrize("name", MEAN_COSTS)
def test_rules_and_bound_cost_what_an_independent_implementation_found(name):
    scenario, rules = load_scenario(name), rule_runners()
    episodes = (draw_episode(scenario, 0, index) for index in range(60))
    scores = evaluate(episodes, {runner: rules.get(runner) for runner in RUNNERS})
    costs = {runner: score.mean_cost_seconds for runner, score in scores.items()}
    assert costs == pytest.approx(dict(zip(RUNNERS, MEAN_COSTS[name], strict=True)), rel=0.02)


def mean_delay_at(edge, rate, draw_work, tasks=400_000, devices=2000):
    """Poisson arrivals at one edge, with no upload and no deadline that matters."""
    kind = {"rate_per_second": rate / devices, "size_mbit": 0, "deadline_seconds": 1e5}
    episode = drawn(devices=[{"count": devices}], edges=[edge], kinds=[kind], duration_seconds=tasks / rate)
    work = draw_work(np.random.default_rng(1), len(episode.tasks))
    episode.tasks["cycles"] = episode.tasks["true_cycles"] = work * 1e9
    return simulate(episode, rule_policy("edge")).tasks["delay_seconds"].mean()


def exponential(rng, count):
    return rng.exponential(1, count)


def constant(rng, count):
    return np.ones(count)


def mostly_short(rng, count):
    return rng.choice([0.5, 5.5], count, p=[0.9, 0.1])


def erlang_c_wait(workers, rate):
    """For work with a mean of 1."""
    all_busy = rate**workers / factorial(workers) * workers / (workers - rate)
    waiting = all_busy / (all_busy + sum(rate**k / factorial(k) for k in range(workers)))
    return waiting / (workers - rate)


@pytest.mark.parametrize(("workers", "rate"), [(1, 0.6), (4, 3.0)])
def test_fifo_workers_follow_erlang_c(workers, rate):
    delay = mean_delay_at({"sharing": "fifo", "workers": workers}, rate, exponential)
    assert delay == pytest.approx(1 + erlang_c_wait(workers, rate), rel=0.02)


def test_a_fifo_worker_with_constant_work_follows_pollaczek_khinchine():
    assert mean_delay_at({"sharing": "fifo"}, 0.6, constant) == pytest.approx(1 + 0.6 / 2 / 0.4, rel=0.02)


@pytest.mark.parametrize("draw_work", [constant, mostly_short])
def test_equal_sharing_is_processor_sharing_whatever_the_spread_of_work(draw_work):
    assert mean_delay_at({}, 0.6, draw_work) == pytest.approx(1 / (1 - 0.6), rel=0.02)


def test_equally_shared_workers_have_the_mean_delay_of_erlang_c_whatever_the_spread_of_work():
    assert mean_delay_at({"workers": 4}, 3.0, mostly_short) == pytest.approx(
        1 + erlang_c_wait(4, 3.0), rel=0.02
    )
