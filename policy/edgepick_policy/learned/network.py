"""The forward pass, and the choice of an action from it."""

import math
from typing import NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled, compiled_for_vectors, compiled_inline
from edgepick_policy.jit.draws import uniform
from edgepick_policy.learned.dense import dense
from edgepick_policy.records import Desk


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


def inputs_read(networks: Networks) -> Array:
    """For each network, how many of the first inputs it has weights for."""
    used = networks.weights_1.any(axis=2)
    return used.shape[1] - used[:, ::-1].argmax(axis=1)


@compiled_for_vectors
def same(first: Array, second: Array) -> bool:
    differences = 0
    for i in range(len(first)):
        differences += first[i] != second[i]
    return differences == 0


@compiled_inline
def score(networks: Networks, reads: Array, desk: Desk, index: float) -> None:
    """Eq. 12: sets `desk.values` to v + m·Z for every allowed action."""
    first, second, outputs = desk.hidden[0], desk.hidden[1], desk.outputs
    for action in range(len(desk.base)):
        desk.values[action] = desk.base[action]
    for net in range(len(networks.gains)):  # one at a time, as one just fits in the CPU's nearest cache
        last_row = -1
        for row in range(len(desk.inputs)):
            if len(outputs) == 1 and desk.base[row] == -np.inf:
                continue
            inputs = desk.inputs[row, : reads[net]]
            if last_row < 0 or not same(inputs, desk.inputs[last_row]):
                dense(inputs, networks.weights_1[net], networks.biases_1[net], first)
                rectify(first)
                dense(first, networks.weights_2[net], networks.biases_2[net], second)
                rectify(second)
                dense(second, networks.weights_3[net], networks.biases_3[net], outputs)
            last_row = row
            for j in range(len(outputs)):
                output = softplus(outputs[j]) * index if networks.uncertain[net] else outputs[j]
                desk.values[row * len(outputs) + j] += networks.gains[net] * output


@compiled
def pick_action(networks: Networks, reads: Array, desk: Desk, index: float, epsilon: float) -> int:
    """The allowed action of highest value, or with chance `epsilon` any allowed one."""
    task, allowed = desk.task[0], 0
    for action in range(len(desk.base)):
        allowed += desk.base[action] > -np.inf
    if epsilon > 0 and uniform(task.draw, 1) < epsilon:
        for action in range(len(desk.base)):
            desk.values[action] = uniform(task.draw, 2 + action)
    elif allowed > 1:
        score(networks, reads, desk, index)
    best = -1
    for action in range(len(desk.base)):
        if desk.base[action] > -np.inf and (best < 0 or desk.values[action] > desk.values[best]):
            best = action
    return best
