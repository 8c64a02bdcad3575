from dataclasses import replace

import numpy as np
import pytest

from edgepick_policy.model.placement import LOCAL, on_edge
from edgepick_policy.policy import learned_policy
from edgepick_simulator.engine.simulation import Outcome
from edgepick_training.harm import harm_done
from edgepick_training.rewards import DECISION, DETOUR, displacement, successors
from edgepick_training.rollouts import roll_out
from edgepick_training.settings import PAPER
from fleets import episode_of, play, task
from policies import random_model

EDGE_0 = on_edge(0)


def outcome_of(tasks, placements=EDGE_0, **keys):
    episode = episode_of(tasks, **keys)
    return Outcome(episode, play(episode, placements)[1])


def test_a_task_is_charged_the_delay_that_it_adds_to_earlier_and_later_ones():
    outcome = outcome_of(
        [task(0, 0, work=4), task(1, 1, work=1), task(50, 2), task(50, 3)], [EDGE_0] * 3 + [LOCAL]
    )
    assert harm_done(outcome, np.arange(4), 0).tolist() == pytest.approx([1, 1, 0, 0])


def test_a_task_is_charged_for_a_drop_that_it_causes():
    outcome = outcome_of([task(0, 0, work=5), task(1, 1, deadline=3)], edges=[{"sharing": "fifo"}])
    # The second would have cost 1, and costs twice its deadline, and half as much again with the surcharge.
    assert harm_done(outcome, np.arange(2), 0.5).tolist() == pytest.approx([2.5 * 3 - 1, 0])


def test_a_detour_is_shared_by_the_tasks_that_were_at_the_avoided_edge():
    outcome = outcome_of([task(0, 0, work=4), task(1, 1, work=1)])  # there from 0 to 5, and from 1 to 3
    detours = np.array([(0, 2.0, 6.0), (0, 4.0, 1.0), (0, 9.0, 99.0)], DETOUR)
    assert displacement(outcome, detours).tolist() == [4, 3]


def test_a_long_task_steps_over_the_small_ones_that_come_while_it_runs():
    rows = [(0, 0.0, 10), (0, 1.0, 1), (0, 2.0, 1), (0, 11.0, 1), (1, 0.0, 1), (1, 1.0, 1)]
    decisions = np.array(
        [(0, device, now, size, size, size, 0, 0, 0, 0) for device, now, size in rows], DECISION
    )
    reward = np.array([99.0, 1, 2, 99, 99, 99])
    assert [part.tolist() for part in successors(decisions, reward, True)] == [
        [3, 2, 3, -1, 5, -1],
        [3, 0, 0, 0, 0, 0],
    ]
    assert successors(decisions, reward, False)[0].tolist() == [1, 2, 3, -1, 5, -1]


def test_the_papers_reward_arrives_late_and_leads_to_the_same_devices_next_decision():
    tasks = [task(0, 0, work=0.3, mbit=1, deadline=1), task(1, 1, mbit=2, deadline=1)]
    tasks += [task(1, 0, work=2, mbit=3, deadline=1), task(5, 0, mbit=4, deadline=1)]
    episode = episode_of(tasks, edges=[], slot_seconds=0.1)
    policy = learned_policy(random_model("paper", edges=0), "")
    got = roll_out(episode, policy, replace(PAPER, gamma=0.5), np.random.default_rng(0))
    assert got.reward.tolist() == [10 - 3, -10]  # eq. 11; each device's last decision is left out
    assert (got.features[:, 0].tolist(), got.next_features[:, 0, 0].tolist()) == ([1, 3], [3, 4])
    assert got.next_features[:, 0, 1].tolist() == pytest.approx([0.2, 0.6])  # the compute waits
    assert got.discount.tolist() == [0.5, 0.5]
