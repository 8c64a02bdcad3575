"""What a recipe that takes raw quantities divides them by."""

from collections.abc import Sequence

import numpy as np

from edgepick_policy.errors import UserError
from edgepick_policy.jit.compiled import Array
from edgepick_policy.learned.paper_recipe import EDGE_SIZE
from edgepick_simulator.workload.episode import Episode


def typical_features(episodes: Sequence[Episode]) -> Array:
    """Typical values of the paper's features, so that the network sees numbers near 1."""
    edge_counts = {len(episode.edge_ids) for episode in episodes}
    if len(edge_counts) > 1:
        raise UserError(
            "recipe paper has an action for each edge, so its scenarios need the same number of edges"
        )
    edges, tasks = edge_counts.pop(), np.concatenate([episode.tasks for episode in episodes])
    size, deadline, cycles = (
        tasks[name].mean() or 1.0 for name in ("size_bits", "deadline_seconds", "cycles")
    )
    load = max(1.0, max(len(episode.device_ids) for episode in episodes) / max(edges, 1))
    return np.array(
        [size, deadline / 2, deadline / 2, *[cycles, *[load] * (EDGE_SIZE - 1)] * edges], np.float32
    )
