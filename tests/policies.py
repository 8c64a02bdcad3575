"""Queries to ask a ledger, and learned policies whose weights do not depend on training."""

from dataclasses import replace

import numpy as np

from benchmarks.harness.asking import decide
from edgepick_policy.learned.file import Model
from edgepick_policy.learned.network import Networks
from edgepick_policy.learned.recipes import layout_of
from edgepick_policy.policy import learned_policy
from edgepick_policy.query import Edge, Query


def random_model(recipe="fleet", edges=5, seed=0, width=64, spread=0.3):
    rng = np.random.default_rng(seed)
    layout = layout_of(recipe, edges)
    inputs, outputs = len(layout.features), layout.outputs
    shapes = [(inputs, width), (width,), (width, width), (width,), (width, outputs), (outputs,)]
    layers = [rng.normal(0, spread, (2, *shape)).astype(np.float32) for shape in shapes]
    networks = Networks(*layers, gains=np.float32([1, 0.5]), uncertain=np.zeros(2, bool))
    scaling = np.ones(inputs) if recipe == "fleet" else [1e6, 1, 1, *[1e9, *[1] * 10] * edges]
    return Model(recipe, layout.features, networks, np.float32(scaling))


def forecast_only():
    """The policy that takes the lowest forecast cost, so that its estimates show what the ledger holds."""
    model = random_model()
    return learned_policy(
        replace(model, networks=model.networks._replace(gains=np.float32([0, 0]))), "forecast"
    )


def edge(edge_id="a", **fields):
    """One on which a gigacycle takes a second, as does the upload of a megabit."""
    return Edge(**{"edge_id": edge_id, "cpu_hz": 1e9, "uplink_bits_per_second": 1e6} | fields)


def query(device=0, at=0.0, *, work=1.0, mbit=0.0, deadline=100.0, local_speed=0.0, edges=None, **fields):
    """By default a task that cannot run on its device, with one edge to go to."""
    edges = [edge()] if edges is None else edges
    numbers = (at, mbit * 1e6, work * 1e9, deadline, local_speed * 1e9)
    return Query(f"device-{device}", f"task-{device}-{at}", *numbers, edges, **fields)


def ask(policy, *queries):
    """The last answer of a new ledger."""
    return decide(policy, queries)[-1]
