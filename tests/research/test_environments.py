"""The Gymnasium and PettingZoo environments."""

from itertools import count

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, render_test, seed_test

from edgepick_simulator import UserError, evaluate, tabulate_tasks
from edgepick_simulator.environments import DevicesEnv, SiteEnv, agent_rule, observation_names
from fleets import scenario

SECOND_KINDS = pytest.mark.parametrize("kind", [{}, {"may_drop": True, "importance": 3}])


def mixed(slot_seconds=None, **second_kind):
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
            {"cycles": 1e8, "deadline_seconds": 0.77, "runs_on": ["x"], **second_kind},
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


@SECOND_KINDS
@pytest.mark.filterwarnings("error")
def test_the_site_passes_gymnasiums_checks(kind):
    check_env(gymnasium.make("edgepick/Site-v0", scenario=mixed(**kind), render_mode="ansi").unwrapped)


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on naming
@SECOND_KINDS
@pytest.mark.parametrize("max_steps", [None, 20])
def test_the_devices_pass_pettingzoos_checks(max_steps, kind):
    api_test(DevicesEnv(mixed(**kind), max_steps=max_steps))
    render_test(lambda render_mode: DevicesEnv(mixed(**kind), render_mode=render_mode))
    seed_test(lambda: DevicesEnv(mixed(**kind), max_steps=max_steps))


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


def test_an_agent_sees_and_does_the_same_under_evaluate_as_in_an_environment():
    site, views = mixed(may_drop=True, importance=3), []

    def recording(observation, mask):
        views.append(observation.tolist())
        return act(observation, mask)

    table = tabulate_tasks(site, agent_rule(recording), episodes=1)
    played = list(steps(SiteEnv(site, evaluation=True), 0))
    assert "drop" in table["placement"]
    assert views[1:] == [observation.tolist() for observation, *_ in played[:-1]]
    costs = [task.cost_seconds for *_, info in played for task in info["ended"]]
    assert sorted(costs) == sorted(table["cost_seconds"])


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


@pytest.mark.parametrize(
    ("kind", "actions", "added"),
    [
        ({}, 2, {}),
        ({"may_drop": True}, 3, {"may_drop": 1}),
        ({"importance": 3}, 2, {"importance": 3}),
        ({"may_drop": True, "importance": 0.5}, 3, {"may_drop": 1, "importance": 0.5}),
    ],
)
def test_the_spaces_grow_only_by_what_the_scenario_uses(kind, actions, added):
    site = scenario(kinds=[kind])
    env, devices = SiteEnv(site), DevicesEnv(site)
    assert env.action_space == devices.action_space("device-0") == Discrete(actions)
    assert env.observation_space == Box(0, 7, (15 + len(added),), np.float32)
    assert devices.observation_space("device-0")["observation"] == env.observation_space
    assert observation_names(site) == [*observation_names(1), *added]
    observation, info = env.reset(seed=0)
    assert np.expm1(observation[15:]) == pytest.approx(list(added.values()))
    assert info["action_mask"].tolist() == [1] * actions


def test_only_a_task_with_may_drop_can_be_given_up_and_that_is_paid_at_once():
    env = SiteEnv(scenario(kinds=[{"may_drop": True, "importance": 2}, {}], duration_seconds=5))
    _, info = env.reset(seed=0)
    seen = set()
    while query := env.query:
        seen.add(query.may_drop)
        assert info["action_mask"][2] == query.may_drop
        *_, info = env.step(2 if query.may_drop else 0)
        if query.may_drop:
            assert (query.task_id, query.device_id, -200, 400) in info["ended"]
    assert seen == {True, False}


def test_an_agent_may_keep_the_spaces_of_the_scenario_that_it_was_trained_on():
    shapes = set()

    def local(observation, mask):
        shapes.add((len(observation), len(mask)))
        return 0

    (row,) = evaluate(scenario(kinds=[{"may_drop": True}]), agent_rule(local, scenario()), episodes=1)
    assert (row["policy"], shapes) == ("agent", {(15, 2)})


@pytest.mark.parametrize("make", [SiteEnv, DevicesEnv])
def test_a_picture_shows_the_task_and_its_options(make, capsys):
    site = scenario(edges=[{"name": "x"}, {"name": "y", "cpu_ghz": 4}], kinds=[{"runs_on": ["y"]}])
    env = make(site, render_mode="ansi")
    env.reset(seed=0)
    heading, *options = (text := env.render()).splitlines()
    assert env.query.device_id in heading
    assert [line.split()[:3] for line in options] == [
        ["0", "local", "cannot"],
        ["1", "x-0", "out"],
        ["2", "y-0", "wait"],
    ]
    assert "work 250.0 ms" in options[2]
    assert not capsys.readouterr().out

    make(site, render_mode="human").reset(seed=0)
    assert capsys.readouterr().out.strip() == text.strip()
    with pytest.raises(UserError, match=r"render_mode .* not 'rgb_array'"):
        make(site, render_mode="rgb_array")
