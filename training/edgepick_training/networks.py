"""The networks in torch, for gradients only. Decisions use `edgepick_policy.learned.network`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from edgepick_policy.learned.network import Networks


class Perceptron(nn.Module):
    """Two hidden layers, on the first features that it has weights for. Weights are [input, output]."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        super().__init__()
        self.tensors = [nn.Parameter(tensor) for tensor in tensors]
        self.registered = nn.ParameterList(self.tensors)  # slow to read, so `forward` uses the plain list

    @classmethod
    def drawn(cls, sizes: Sequence[int], generator: torch.Generator, last_gain: float = 1.0) -> Self:
        tensors = []
        for features, outputs in pairwise(sizes):
            glorot = (6 / (features + outputs)) ** 0.5
            tensors += [torch.empty(features, outputs).uniform_(-glorot, glorot, generator=generator)]
            tensors += [torch.zeros(outputs)]
        tensors[-2] *= last_gain
        return cls(tensors)

    @classmethod
    def from_stack(cls, networks: Networks, number: int, features: int) -> Self:
        weights_1, *rest = (torch.tensor(array[number]) for array in networks[:6])
        return cls([weights_1[:features], *rest])

    def forward(self, features: Tensor) -> Tensor:
        weights_1, biases_1, weights_2, biases_2, weights_3, biases_3 = self.tensors
        hidden = torch.addmm(biases_1, features[:, : len(weights_1)], weights_1).relu_()
        hidden = torch.addmm(biases_2, hidden, weights_2).relu_()
        return torch.addmm(biases_3, hidden, weights_3)


class Estimator(nn.Module):
    """A trained network plus β times a frozen prior: v + β1·v̄, or with a softplus on each, m + β2·m̄."""

    def __init__(self, trained: Perceptron, prior: Perceptron | None, beta: float, uncertain: bool) -> None:
        super().__init__()
        self.trained, self.beta, self.uncertain = trained, beta, uncertain
        self.prior = prior.requires_grad_(False) if prior else None

    def forward(self, features: Tensor) -> Tensor:
        """[rows, features] to [rows, outputs]."""
        values = self._ending(self.trained(features))
        return values if self.prior is None else values + self.beta * self._ending(self.prior(features))

    def _ending(self, outputs: Tensor) -> Tensor:
        return softplus(outputs) if self.uncertain else outputs


def stack(estimators: Sequence[Estimator]) -> Networks:
    """A copy of the weights, as the decision code takes them: the trained networks, and then the priors."""
    members = [(estimator.trained, 1.0, estimator.uncertain) for estimator in estimators]
    members += [
        (estimator.prior, estimator.beta, estimator.uncertain) for estimator in estimators if estimator.prior
    ]
    networks, gains, uncertain = zip(*members, strict=True)
    layers = [[network.tensors[i].detach().numpy() for network in networks] for i in range(6)]
    layers[0] = [np.pad(weights, [(0, len(layers[0][0]) - len(weights)), (0, 0)]) for weights in layers[0]]
    return Networks._make([*map(np.stack, layers), np.array(gains, np.float32), np.array(uncertain)])
