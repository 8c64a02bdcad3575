"""The paper's indexed learner. Without its uncertainty network and priors it is DQN.

In recipe `fleet` the mean network is the sum of two parts, which share eq. 13's target between them:
one learns this task's reward, and one the value of the device's later tasks.
"""

import math
from copy import deepcopy

import torch

from edgepick_policy.learned.features import ARRIVAL_SIZE
from edgepick_policy.learned.network import Networks
from edgepick_policy.learned.recipes import Layout
from edgepick_training.hindsight_baseline import HINDSIGHT_SIZE
from edgepick_training.memory import Transitions
from edgepick_training.networks import Estimator, Perceptron, stack
from edgepick_training.settings import Settings
from edgepick_training.updates import best_next_action, mean_target, pick, regression_loss, uncertainty_target


class Learner:
    def __init__(
        self,
        settings: Settings,
        layout: Layout,
        generator: torch.Generator,
        start: Networks | None = None,
    ) -> None:
        """`start` is a served stack to go on from."""
        self._settings = settings
        indexed = settings.algorithm == "indexed"
        width = start.biases_1.shape[1] if start else settings.width
        features, outputs = len(layout.features), layout.outputs

        def drawn(features: int, last_gain: float = 1.0) -> Perceptron:
            return Perceptron.drawn((features, width, width, outputs), generator, last_gain)

        if start:
            parts = [Perceptron.from_stack(start, i, size) for i, size in enumerate(layout.parts)]
            prior = (
                Perceptron.from_stack(start, len(parts), features) if len(start.gains) > len(parts) else None
            )
        else:
            parts, prior = [drawn(size, 0.01) for size in layout.parts], drawn(features) if indexed else None
        beta = float(start.gains[-1]) if start else settings.mean_prior
        self._parts = len(parts)
        self.estimators = [Estimator(part, None if i else prior, beta, False) for i, part in enumerate(parts)]
        if indexed:
            self.estimators.append(
                Estimator(drawn(features, 0.01), drawn(features), settings.uncertainty_prior, True)
            )
        self._targets = deepcopy(self.estimators)
        self._averages = deepcopy(self.estimators[: self._parts])
        self._hindsight_baseline = drawn(ARRIVAL_SIZE + HINDSIGHT_SIZE, 0.01)
        networks = [self._hindsight_baseline, *(estimator.trained for estimator in self.estimators)]
        trained = [tensor for network in networks for tensor in network.tensors]
        self._optimiser = torch.optim.Adam(trained, settings.learning_rate, fused=True)
        self._updates = 0
        self.set_progress(0.0)

    def set_progress(self, progress: float) -> None:
        """Moves the schedules to this share of the run."""
        settings = self._settings
        self._sigma = settings.sigma * (1 - progress / 2)
        fall = settings.learning_rate - settings.final_learning_rate
        self._optimiser.param_groups[0]["lr"] = (
            settings.learning_rate - fall * (1 - math.cos(math.pi * progress)) / 2
        )
        epsilon = settings.epsilon + min(1.0, 2 * progress) * (settings.final_epsilon - settings.epsilon)
        self.epsilon = epsilon if settings.algorithm == "dqn" else 0.0

    def exploring(self) -> Networks:
        return stack(self.estimators)

    def served(self) -> Networks:
        """The mean network, averaged over recent updates, which takes the noise of the last few out."""
        return stack(self._averages)

    @torch.no_grad()
    def targets(self, batch: Transitions) -> list[torch.Tensor]:
        """One for each estimator."""
        size, rows, _ = batch.next_features.shape
        next_means = batch.next_base.clone()
        for part in self._targets[: self._parts]:
            next_means += part(batch.next_features.flatten(0, 1)).view(size, -1)
        best = best_next_action(next_means)
        later = mean_target(batch.skipped_reward, batch.discount, pick(next_means, best))
        now = batch.reward - batch.base
        targets = [now, later] if self._parts == 2 else [now + later]
        for uncertainty in self._targets[self._parts :]:
            outputs = next_means.shape[1] // rows
            next_uncertainties = uncertainty(batch.next_features[torch.arange(size), best // outputs])
            targets.append(
                uncertainty_target(self._sigma, batch.discount, pick(next_uncertainties, best % outputs))
            )
        return targets

    def update(self, batch: Transitions) -> None:
        targets = self.targets(batch)
        if self._parts == 2:
            targets[1] = (
                targets[1]
                - self._hindsight_baseline(torch.cat([batch.features[:, :ARRIVAL_SIZE], batch.hindsight], 1))[
                    :, 0
                ]
            )
        losses = [
            regression_loss(
                pick(estimator(batch.features), batch.output),
                target,
                batch.weight,
                self._settings.largest_error,
            )
            for estimator, target in zip(self.estimators, targets, strict=True)
        ]
        self._optimiser.zero_grad()
        torch.autograd.backward(losses)
        self._optimiser.step()
        self._updates += 1
        if self._updates % self._settings.target_period == 0:
            self.copy_to_targets()
            self._average(
                max(self._settings.averaging, 4 / (3 + self._updates // self._settings.target_period))
            )

    @torch.no_grad()
    def _average(self, share: float) -> None:
        for average, estimator in zip(self._averages, self.estimators, strict=False):
            for old, new in zip(average.trained.tensors, estimator.trained.tensors, strict=True):
                old.lerp_(new, share)

    def copy_to_targets(self) -> None:
        for target, estimator in zip(self._targets, self.estimators, strict=True):
            target.load_state_dict(estimator.state_dict())
