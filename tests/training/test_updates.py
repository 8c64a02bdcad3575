"""Each update rule on hand-worked numbers. 99 and -99 are decoys, where a wrong index would land."""

from dataclasses import replace
from math import inf, log

import numpy as np
import pytest
import torch
from torch import tensor

from benchmarks.harness.asking import decide
from edgepick_policy.learned.features import FLEET_FEATURES, LATER_SIZE
from edgepick_policy.learned.file import Model
from edgepick_policy.learned.recipes import layout_of
from edgepick_policy.ledger.ledger import Ledger
from edgepick_policy.model.placement import Reason
from edgepick_policy.policy import learned_policy
from edgepick_training.learner import Learner
from edgepick_training.memory import Memory, Transitions
from edgepick_training.settings import FLEET, PAPER
from edgepick_training.updates import best_next_action, mean_target, pick, regression_loss, uncertainty_target
from policies import edge, query


def test_the_next_action_is_the_highest_mean_among_those_allowed():
    assert best_next_action(tensor([[1.0, 3, 2], [-5, -inf, -4]])).tolist() == [1, 2]


def test_each_row_gives_the_value_of_its_own_action():
    assert pick(tensor([[99.0, 1, -99], [2, 99, -99]]), tensor([1, 0])).tolist() == [1, 2]


def test_equation_13_adds_the_discounted_next_mean_unless_done():
    assert mean_target(tensor([1.0, -2]), tensor([0.5, 0]), tensor([6.0, 99])).tolist() == [4, -2]


def test_equation_14_adds_sigma_and_not_the_reward():
    assert uncertainty_target(2, tensor([0.5, 0]), tensor([6.0, 99])).tolist() == [5, 2]


def test_the_loss_is_the_weighted_squared_error_and_linear_past_its_limit():
    estimate, target = tensor([1.0, 0]), tensor([3.0, 10])
    assert regression_loss(estimate, target, tensor([1.0, 1]), 100) == (4 + 100) / 2
    assert regression_loss(estimate, target, tensor([0.5, 1]), 4) == (2 + 16 + 2 * 4 * 6) / 2


def set_constant(network, outputs):
    with torch.no_grad():
        network.tensors[4].zero_()
        network.tensors[5].copy_(tensor(outputs))


def one_transition(**fields):
    defaults = {"features": [[0.0]], "output": [0], "base": [0.0], "reward": [1.0], "skipped_reward": [0.0]}
    defaults |= {
        "discount": [0.5],
        "weight": [1.0],
        "hindsight": [[0.0]],
        "next_features": [[[0.0]]],
        "next_base": [[0.0, 0, 0]],
    }
    return Transitions(**{name: tensor(value) for name, value in (defaults | fields).items()})


def constant_learner(**changes):
    settings = replace(PAPER, mean_prior=2, uncertainty_prior=3, sigma=4, target_period=2, **changes)
    layout = layout_of("paper", edges=2)._replace(features=("only",), parts=(1,))
    learner = Learner(settings, layout, torch.Generator().manual_seed(0))
    mean = learner.estimators[0]
    set_constant(mean.trained, [5.0, 1, 0])
    if mean.prior:
        set_constant(mean.prior, [0.0, 3, 1])  # which makes action 1 the best: 1 + 2 × 3
        set_constant(learner.estimators[1].trained, [99.0, 0, 99])
        set_constant(learner.estimators[1].prior, [99.0, 0, 99])
    learner.copy_to_targets()
    return learner


def test_the_indexed_targets_use_the_priors_and_the_action_of_highest_mean():
    mean, uncertainty = constant_learner().targets(one_transition())
    assert mean.item() == 1 + 0.5 * 7
    assert uncertainty.item() == pytest.approx(4 + 0.5 * (1 + 3) * log(2))  # softplus(0) is log 2


def test_dqn_has_one_target_and_no_prior():
    assert [target.item() for target in constant_learner(algorithm="dqn").targets(one_transition())] == [
        1 + 0.5 * 5
    ]


def test_an_action_that_is_not_allowed_is_never_bootstrapped_from():
    assert constant_learner().targets(one_transition(next_base=[[0, -inf, 0]]))[0].item() == 1 + 0.5 * 5


def test_priors_stay_frozen_and_targets_move_only_once_a_period():
    learner, batch = constant_learner(), one_transition(output=[1])
    before, first = learner.exploring(), learner.targets(batch)[0]
    learner.update(batch)
    assert learner.targets(batch)[0] == first
    learner.update(batch)
    assert learner.targets(batch)[0] < first
    changed = (learner.exploring().biases_3 != before.biases_3).tolist()
    assert changed == [[False, True, False]] * 2 + [[False] * 3] * 2


def test_the_fleet_recipe_splits_equation_13_between_its_two_parts():
    size = len(FLEET_FEATURES)
    learner = Learner(
        replace(FLEET, algorithm="dqn"), layout_of("fleet", edges=2), torch.Generator().manual_seed(0)
    )
    set_constant(learner.estimators[0].trained, [1.0])
    set_constant(learner.estimators[1].trained, [-3.0])
    learner.copy_to_targets()
    batch = one_transition(
        base=[-0.25], skipped_reward=[-1.0], next_features=[[[0.0] * size] * 2], next_base=[[-99, -2.0]]
    )
    now, later = learner.targets(batch)
    assert (now.item(), later.item()) == (1 + 0.25, -1 + 0.5 * (-2 + 1 - 3))
    assert not learner.served().weights_1[1, LATER_SIZE:].any()


@pytest.mark.parametrize("width", [64, 24, 128])
@pytest.mark.parametrize("recipe", ["fleet", "paper"])
def test_torch_and_the_decision_code_compute_the_same_values(recipe, width):
    settings = replace(
        FLEET if recipe == "fleet" else PAPER, width=width, mean_prior=0.7, uncertainty_prior=1.3
    )
    layout = layout_of(recipe, edges=2)
    learner = Learner(settings, layout, torch.Generator().manual_seed(1))
    with torch.no_grad():
        for estimator in learner.estimators:
            estimator.trained.tensors[4].mul_(100)
    scaling = np.full(len(layout.features), 1e6, np.float32)
    policy = learned_policy(Model(recipe, layout.features, learner.exploring(), scaling), "")
    ledger, asked = (
        Ledger(),
        query(mbit=0.3, local_speed=1, deadline=6, edges=[edge(load_history=[1]), edge("b", workers=2)]),
    )
    decide(policy, [asked], ledger)
    ledger.open(policy.keeps_timelines).arrays.devices["index"] = -0.8
    decide(policy, [asked], ledger)

    workspace = policy.shared_workspace
    *means, uncertainty = (
        estimator(tensor(workspace.features)).detach().numpy().ravel() for estimator in learner.estimators
    )
    options = workspace.options[:3]
    assert (options["ruled_out"] == Reason.NONE).all()  # only allowed options get a value
    assert options["value"] == pytest.approx(options["base"] + (sum(means) - 0.8 * uncertainty)[:3], abs=1e-4)


def test_the_memory_keeps_the_latest_transitions_whole():
    memory = Memory(5, torch.Generator().manual_seed(0))
    for first in (0, 4):
        memory.add(Transitions._make([np.arange(first, first + 4)] * len(Transitions._fields)))
    batch = memory.sample(200)
    assert set(batch.reward.tolist()) == {3, 4, 5, 6, 7}
    assert (batch.reward == batch.next_base).all()
