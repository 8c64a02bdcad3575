"""The forward pass, and the choice of an action from it."""

import math
from typing import NamedTuple

import numpy as np

from edgepick_policy.compiled import Array, Record, compiled, compiled_for_vectors, compiled_inline
from edgepick_policy.draws import uniform
from edgepick_policy.records import Desk


class Networks(NamedTuple):
    """A stack of networks with two hidden layers each. Weights are [network, input, output], in float32.

    Their outputs are added up, each times its `gain`: the mean network and its prior, and while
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
def dense(inputs: Array, weights: Array, biases: Array, outputs: Array) -> None:
    size, width = len(inputs), len(outputs)
    for j in range(width):
        outputs[j] = biases[j]
    for i in range(0, size - 3, 4):  # four at a time, to load and store the outputs less often
        a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        wa, wb, wc, wd = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(width):
            outputs[j] += a * wa[j] + b * wb[j] + c * wc[j] + d * wd[j]
    for i in range(size - size % 4, size):
        for j in range(width):
            outputs[j] += inputs[i] * weights[i, j]


@compiled_for_vectors
def rectify(values: Array) -> None:
    for j in range(len(values)):
        values[j] = values[j] if values[j] > 0 else np.float32(0)


@compiled_for_vectors
def last_layer(inputs: Array, weights: Array, biases: Array, outputs: Array) -> None:
    if len(outputs) > 1:
        dense(inputs, weights, biases, outputs)
        return
    total, flat = biases[0], weights.reshape(-1)
    for i in range(len(inputs)):
        total += inputs[i] * flat[i]
    outputs[0] = total


@compiled
def softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@compiled_inline
def score(networks: Networks, desk: Desk, index: float) -> None:
    """Eq. 12: sets `desk.values` to v + m·Z for every allowed action."""
    first, second, outputs = desk.hidden[0], desk.hidden[1], desk.outputs
    for action in range(len(desk.base)):
        desk.values[action] = desk.base[action]
    for row in range(len(desk.inputs)):
        if len(outputs) == 1 and desk.base[row] == -np.inf:
            continue
        for net in range(len(networks.gains)):
            dense(desk.inputs[row], networks.weights_1[net], networks.biases_1[net], first)
            rectify(first)
            dense(first, networks.weights_2[net], networks.biases_2[net], second)
            rectify(second)
            last_layer(second, networks.weights_3[net], networks.biases_3[net], outputs)
            for j in range(len(outputs)):
                output = softplus(outputs[j]) * index if networks.uncertain[net] else outputs[j]
                desk.values[row * len(outputs) + j] += networks.gains[net] * output


@compiled_inline
def pick_action(networks: Networks, desk: Desk, task: Record, index: float, epsilon: float) -> int:
    """The allowed action of highest value, or with chance `epsilon` any allowed one."""
    allowed = 0
    for action in range(len(desk.base)):
        allowed += desk.base[action] > -np.inf
    if epsilon > 0 and uniform(task.draw, 1) < epsilon:
        for action in range(len(desk.base)):
            desk.values[action] = uniform(task.draw, 2 + action)
    elif allowed > 1:
        score(networks, desk, index)
    best = -1
    for action in range(len(desk.base)):
        if desk.base[action] > -np.inf and (best < 0 or desk.values[action] > desk.values[best]):
            best = action
    return best
