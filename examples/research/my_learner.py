"""A rule that learns from outcomes. From this folder:

edgepick sweep standard --policy my_learner:Bandit --vary rule.explore=0.01,0.1,0.3
"""

from collections import defaultdict


class Bandit:
    """Each device goes where its recent tasks cost least, and now and then tries another place."""

    keep_state = True  # what it learns carries over to the next episode

    def __init__(self, rng, explore=0.1, step=0.2):
        self.rng, self.explore, self.step = rng, explore, step
        self.costs = defaultdict(float)  # by device and place; 0 until it has been tried

    def __call__(self, query):
        places = [edge.edge_id for edge in query.edges if edge.uplink_bits_per_second > 0]
        places += ["local"] if query.cpu_hz > 0 else []
        self.rng.shuffle(places)
        if self.rng.random() < self.explore:
            return places[0]
        return min(places, key=lambda place: self.costs[query.device_id, place])

    def on_outcome(self, outcome):
        key = outcome.query.device_id, outcome.placement
        self.costs[key] += self.step * (outcome.cost_seconds - self.costs[key])
