"""Transitions, and the replay memory that holds the latest of them."""

from typing import NamedTuple

import numpy as np
import torch

from edgepick_policy.jit.compiled import Array


class Transitions(NamedTuple):
    """From one decision of a device to its next. Recipe `fleet` has a row of features for each action, and
    one output; recipe `paper` has one row, and an output for each action."""

    features: Array  # [n, features]: the row of the action taken
    output: Array  # [n]: its output
    base: Array  # [n]: the value that the network adds to
    reward: Array  # [n]
    skipped_reward: Array  # [n]: of decisions that were stepped over
    discount: Array  # [n]
    weight: Array  # [n]: in the loss
    hindsight: Array  # [n, HINDSIGHT_SIZE]
    next_features: Array  # [n, rows, features]
    next_base: Array  # [n, actions]; -inf where an action is not allowed


class Memory:
    def __init__(self, capacity: int, generator: torch.Generator) -> None:
        self._capacity, self._generator = capacity, generator
        self._columns: list[Array] = []
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, transitions: Transitions) -> None:
        if not self._columns:
            self._columns = [np.zeros((self._capacity, *new.shape[1:]), new.dtype) for new in transitions]
        rows = (self._added + np.arange(len(transitions.reward))) % self._capacity
        for column, new in zip(self._columns, transitions, strict=True):
            column[rows] = new
        self._added += len(rows)

    def sample(self, size: int) -> Transitions:
        """As tensors."""
        rows = torch.randint(len(self), (size,), generator=self._generator).numpy()
        return Transitions._make(torch.from_numpy(column.take(rows, axis=0)) for column in self._columns)
