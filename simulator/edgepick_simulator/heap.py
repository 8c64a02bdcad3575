"""Skew heaps of tasks. A task's node is its own row, so the heaps of all edges share one array."""

import numpy as np

from edgepick_policy.compiled import Array, compiled
from edgepick_simulator.state import NONE


@compiled
def _before(nodes: Array, a: int, b: int) -> bool:
    return nodes[a].key < nodes[b].key or (nodes[a].key == nodes[b].key and a < b)


@compiled
def _merge(nodes: Array, a: int, b: int) -> int:
    if a == NONE or b == NONE:
        return max(a, b)
    if _before(nodes, b, a):
        a, b = b, a
    root = a
    while True:
        right = nodes[a].right
        nodes[a].right = nodes[a].left
        if right == NONE:
            nodes[a].left = b
            return root
        if _before(nodes, b, right):
            right, b = b, right
        nodes[a].left = right
        a = right


@compiled
def push(nodes: Array, root: int, task: int, key: float) -> int:
    nodes[task].key, nodes[task].left, nodes[task].right = key, NONE, NONE
    return _merge(nodes, root, task)


@compiled
def pop(nodes: Array, root: int) -> int:
    return _merge(nodes, np.int64(nodes[root].left), np.int64(nodes[root].right))  # type: ignore[arg-type]
