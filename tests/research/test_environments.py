"""The Gymnasium and PettingZoo environments."""

from itertools import count

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

from edgepick_simulator import UserError, evaluate, tabulate_tasks
from edgepick_simulator.environments import DevicesEnv, SiteEnv, agent_rule, observation_names
from fleets import scenario


def mixed(slot_seconds=None):
    """With drops, devices that never ask, a failing edge, and tasks that can run nowhere."""
    return scenario(
        devices=[
            {"name": "a", "uplink_mbps": 10, "downlink_mbps": 20},
            {"name": "b", "count": 2, "edges_in_reach": 0},
            {"name": "c", "count": 2, "asks": False},
        ],
        edges=[{"name": "x", "fails_at_seconds": 1}, {"name": "y", "sharing": "fifo", "round_trip_ms": 30}],
        kinds=[
            {"rate_per_second": 3, "cycles": [1e7, 5e8], "deadline_seconds": [0.3, 1], "result_mbit": 0.1},
            {"cycles": 1e8, "deadline_seconds": 0.77, "runs_on": ["x"]},
        ],
        duration_seconds=3,
        slot_seconds=slot_seconds,
    )


def act(observation, mask):
    allowed = np.flatnonzero(mask)
    return allowed[int(observation.sum() * 1000) % len(allowed)]


def steps(env, seed=None):
    observation, info = env.reset(seed=seed)
    terminated = truncated = False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, info = env.step(act(observation, info["action_mask"]))
        yield observation, reward, terminated, truncated, info


def test_the_site_passes_gymnasiums_checks():
    check_env(gymnasium.make("edgepick/Site-v0", scenario=mixed()).unwrapped)


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on naming and rendering
@pytest.mark.parametrize("max_steps", [None, 20])
def test_the_devices_pass_pettingzoos_checks(max_steps):
    api_test(DevicesEnv(mixed(), max_steps=max_steps))
    seed_test(lambda: DevicesEnv(mixed(), max_steps=max_steps))


@pytest.mark.parametrize("slot_seconds", [None, 0.1])
def test_rewards_sum_to_the_deadlines_less_the_cost_that_evaluate_scores(slot_seconds):
    site = mixed(slot_seconds)
    (score,) = evaluate(site, agent_rule(act), episodes=2, seed=5)
    deadlines = tabulate_tasks(site, "local", episodes=2, seed=5)["deadline_seconds"]
    deadlines = np.floor(deadlines * 10) / 10 if slot_seconds else deadlines
    expected = pytest.approx(deadlines.sum() - score["mean_cost_seconds"] * score["tasks"])
    assert 0 < score["drop_rate"] < 1

    env = SiteEnv(site, evaluation=True)
    assert sum(reward for seed in (5, None) for _, reward, *_ in steps(env, seed)) == expected

    env, total, ended = DevicesEnv(site, evaluation=True), 0, 0
    for seed in (5, None):
        env.reset(seed)
        for agent in env.agent_iter():
            seen, reward, terminated, _, info = env.last()
            assert {task.device_id for task in info["ended"]} <= {agent}
            total, ended = total + reward, ended + len(info["ended"])
            env.step(None if terminated else act(seen["observation"], seen["action_mask"]))
    assert (total, ended) == (expected, score["tasks"])


@pytest.mark.parametrize("slot_seconds", [None, 0.1])
def test_a_reward_comes_with_the_first_query_after_its_task_ends(slot_seconds):
    site = mixed(slot_seconds)
    table = tabulate_tasks(site, agent_rule(act), episodes=1)
    ends = table["arrival_seconds"] + np.where(
        table["dropped"], table["cost_seconds"] / 2, table["delay_seconds"]
    )
    env, paid = SiteEnv(site, evaluation=True), 0
    for *_, terminated, _, info in steps(env, 0):
        paid += len(info["ended"])
        now = (
            np.inf
            if terminated
            else table["arrival_seconds"][table["arrival_seconds"] <= env.query.now_seconds + 1e-9][-1]
        )
        assert paid == np.count_nonzero(ends <= now + 1e-9)


@pytest.mark.parametrize(("deadline", "reward"), [(4, 3 * (4 - 1)), (0.5, 3 * (0.5 - 2 * 0.5))])
def test_importance_multiplies_a_reward(deadline, reward):
    kind = {"arrivals": "periodic", "importance": 3, "deadline_seconds": deadline}
    env = SiteEnv(scenario(devices=[{"count": 1}], kinds=[kind]))
    env.reset(seed=0)
    assert env.step(0)[1:3] == (pytest.approx(reward), True)


def test_a_cut_is_truncation_with_a_real_observation_and_the_end_is_termination():
    *whole, last = steps(SiteEnv(mixed()), 0)
    assert last[2:4] == (True, False)
    env = SiteEnv(mixed(), max_steps=10)
    *_, cut = steps(env, 0)
    assert cut[2:4] == (False, True)
    assert cut[0].tolist() == whole[9][0].tolist()
    with pytest.raises(UserError, match="call reset"):
        env.step(0)


def test_training_episodes_are_not_those_of_evaluation_nor_each_other():
    first_tasks = []
    for env in (SiteEnv("paper"), SiteEnv("paper", evaluation=True)):
        for seed in (0, None, 1):
            env.reset(seed=seed)
            first_tasks.append(env.query.size_bits)
    assert len(set(first_tasks)) == 6


def test_the_observation_and_the_mask_show_the_task_and_where_it_can_run():
    kind = {"size_mbit": 3, "cycles": 4e9, "deadline_seconds": 10, "runs_on": ["y"]}
    env = SiteEnv(scenario(edges=[{"name": "x"}, {"name": "y", "cpu_ghz": 2}], kinds=[kind]))
    observation, info = env.reset(seed=0)
    shown = {
        name: value for name, value in zip(observation_names(2), np.expm1(observation), strict=True) if value
    }
    assert shown == pytest.approx(
        {"deadline_seconds": 10, "edge1.in_reach": 1, "edge1.upload": 0.3, "edge1.work": 0.2}
    )
    assert info["action_mask"].tolist() == env.action_masks().tolist() == [0, 0, 1]


def test_a_masked_action_drops_the_task_and_an_unknown_one_is_an_error():
    env = SiteEnv(scenario(edges=[{"name": "x"}], kinds=[{"runs_on": ["x"]}]))
    env.reset(seed=0)
    for action in (-1, 2, 0.5):
        with pytest.raises(UserError, match="from 0 to 1"):
            env.step(action)
    for tasks in count(1):
        _, reward, terminated, *_ = env.step(0)
        if terminated:
            assert reward == -100 * tasks
            break
