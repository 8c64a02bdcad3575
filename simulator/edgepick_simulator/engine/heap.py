"""Skew heaps of tasks. All heaps draw on one pool of nodes, and hand them back.

So only as much of the pool is ever touched, and takes memory, as there are tasks under way at once.
"""

import numpy as np

from edgepick_policy.jit.compiled import Array, compiled, record

NONE = -1
HEAP_NODE = record(key=float, task=int, left=np.int32, right=np.int32)
_POOL = 0  # this node's `left` starts the list of returned nodes, and its `right` is the last ever taken


def node_pool(capacity: int) -> Array:
    nodes = np.empty(capacity + 1, HEAP_NODE)
    nodes[_POOL] = (0.0, NONE, NONE, _POOL)
    return nodes


@compiled
def _before(nodes: Array, a: int, b: int) -> bool:
    return nodes[a].key < nodes[b].key or (nodes[a].key == nodes[b].key and nodes[a].task < nodes[b].task)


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
    pool = nodes[_POOL]
    if pool.left == NONE:
        pool.right += 1
        new = pool.right
    else:
        new = pool.left
        pool.left = nodes[new].left
    nodes[new].key, nodes[new].task, nodes[new].left, nodes[new].right = key, task, NONE, NONE
    return _merge(nodes, root, np.int64(new))  # type: ignore[arg-type]


@compiled
def pop(nodes: Array, root: int) -> int:
    left, right = np.int64(nodes[root].left), np.int64(nodes[root].right)
    nodes[root].left, nodes[_POOL].left = nodes[_POOL].left, root
    return _merge(nodes, left, right)  # type: ignore[arg-type]


@compiled
def clear(nodes: Array, root: int) -> int:
    while root != NONE:
        root = pop(nodes, root)
    return root
