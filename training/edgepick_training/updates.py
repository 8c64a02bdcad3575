"""The update rules, as pure functions. B is the batch's size, and A the number of actions.

A `discount` is γ·(1 − done), times the ratio of the next decision's unit of value to this one's.
"""

from torch import Tensor
from torch.nn.functional import huber_loss


def pick(values: Tensor, actions: Tensor) -> Tensor:
    """[B, A] and [B] to [B]."""
    return values.gather(1, actions[:, None])[:, 0]


def best_next_action(next_means: Tensor) -> Tensor:
    """ā: the highest target mean, prior included. Actions that are not allowed are -inf. [B, A] to [B]."""
    return next_means.argmax(1)


def mean_target(reward: Tensor, discount: Tensor, next_mean: Tensor) -> Tensor:
    """Eq. 13, and DQN's target: r + γ·(1 − done)·(target v + β1·v̄)(s', ā). All [B]."""
    return reward + discount * next_mean


def uncertainty_target(sigma: float, discount: Tensor, next_uncertainty: Tensor) -> Tensor:
    """Eq. 14: σ + γ·(1 − done)·(target m + β2·m̄)(s', ā). All [B]."""
    return sigma + discount * next_uncertainty


def regression_loss(estimate: Tensor, target: Tensor, weight: Tensor, largest_error: float) -> Tensor:
    """The weighted mean of the squared errors, each growing only linearly past `largest_error`. All [B]."""
    return 2 * (huber_loss(estimate, target, reduction="none", delta=largest_error) * weight).mean()
