"""The forward pass, and the choice of an action from it."""

import math
from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled, compiled_for_vectors, compiled_inline
from edgepick_policy.jit.draws import uniform
from edgepick_policy.learned.dense import dense
from edgepick_policy.learned.workspace import Workspace, is_allowed

NO_ACTION = -1


class Networks(NamedTuple):
    """A stack of networks with two hidden layers each. Weights are [network, input, output], in float32.

    Their outputs are added up, each times its `gain`: the mean network's parts and its prior, and while
    training the uncertainty network and its prior, which end in a softplus and are multiplied by Z.
    """

    weights_1: Array
    biases_1: Array
    weights_2: Array
    biases_2: Array
    weights_3: Array
    biases_3: Array
    gains: Array
    uncertain: Array


@compiled_for_vectors
def rectify(values: Array) -> None:
    for j in range(len(values)):
        values[j] = values[j] if values[j] > 0 else np.float32(0)


@compiled
def softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


def features_read(networks: Networks) -> Array:
    """For each network, how many of the first features it has weights for."""
    used = networks.weights_1.any(axis=2)
    return used.shape[1] - used[:, ::-1].argmax(axis=1)


@compiled_for_vectors
def same(first: Array, second: Array) -> bool:
    differences = 0
    for i in range(len(first)):
        differences += first[i] != second[i]
    return differences == 0


@compiled_inline
def score(networks: Networks, reads: Array, workspace: Workspace, index: float) -> None:
    """Eq. 12: sets the value of every allowed option to v + m·Z."""
    first, second, common = workspace.hidden[0], workspace.hidden[1], workspace.hidden[2]
    options, outputs, scratch = workspace.options, workspace.outputs, workspace.scratch
    for option in options:
        option.value = option.base
    for net in range(len(networks.gains)):  # one at a time, as one just fits in the CPU's nearest cache
        last_row, shared = -1, min(workspace.shared_features, reads[net])
        dense(
            workspace.features[0, :shared],
            0,
            networks.weights_1[net],
            networks.biases_1[net],
            common,
            scratch,
        )
        for row in range(len(workspace.features)):
            if len(outputs) == 1 and not is_allowed(options[row]):
                continue
            features = workspace.features[row, : reads[net]]
            if last_row < 0 or not same(features, workspace.features[last_row]):
                dense(features, shared, networks.weights_1[net], common, first, scratch)
                rectify(first)
                dense(first, 0, networks.weights_2[net], networks.biases_2[net], second, scratch)
                rectify(second)
                dense(second, 0, networks.weights_3[net], networks.biases_3[net], outputs, scratch)
            last_row = row
            for j in range(len(outputs)):
                output = softplus(outputs[j]) * index if networks.uncertain[net] else outputs[j]
                options[row * len(outputs) + j].value += networks.gains[net] * output


@compiled
def pick_action(networks: Networks, reads: Array, workspace: Workspace, index: float, epsilon: float) -> int:
    """The allowed option of highest value, or with chance `epsilon` any allowed one."""
    task, options, allowed = workspace.task[0], workspace.options, 0
    for option in options:
        allowed += is_allowed(option)
    if epsilon > 0 and uniform(task.draw, 1) < epsilon:
        for action, option in enumerate(options):
            option.value = uniform(task.draw, 2 + action)
    elif allowed > 1:
        score(networks, reads, workspace, index)
    best = NO_ACTION
    for action, option in enumerate(options):
        if is_allowed(option) and (best == NO_ACTION or option.value > options[best].value):
            best = action
    return best
