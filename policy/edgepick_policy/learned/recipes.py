"""The recipes: what a network is shown, and what its outputs mean. Nothing else tells them apart."""

from typing import Literal, NamedTuple

import numpy as np

from edgepick_policy.jit.compiled import Array, Record, inlined
from edgepick_policy.learned import fleet_recipe, paper_recipe
from edgepick_policy.learned.dense import aligned
from edgepick_policy.learned.features import ARRIVAL_SIZE, FEATURE_RECORD, FLEET_FEATURES, LATER_SIZE
from edgepick_policy.learned.paper_recipe import paper_features
from edgepick_policy.learned.workspace import (
    FORECAST_BOOKINGS,
    GIVING_UP,
    LONGLIST,
    OPTION,
    SHORTLIST,
    SPLIT_EDGES,
    Workspace,
)
from edgepick_policy.ledger.arrays import LedgerArrays
from edgepick_policy.ledger.bookings import BOOKING, QUEUE
from edgepick_policy.model.routes import ROUTE, TASK
from edgepick_policy.query import MAX_EDGES, MAX_SPLITS

RecipeName = Literal["fleet", "paper"]
FLEET_RECIPE, PAPER_RECIPE = range(2)


class Layout(NamedTuple):
    """A network is run on each row of features, and each of a row's outputs is the value of one option."""

    recipe: int
    features: tuple[str, ...]
    rows: int
    outputs: int
    max_edges: int
    reads_ranks: bool  # whether it needs the order of the edges' ids
    scales_features: bool
    parts: tuple[int, ...]  # how many of the first features each part of the mean network reads


def layout_of(recipe: RecipeName, edges: int) -> Layout:
    """`edges` is the size of the fleet, for a recipe that is tied to one."""
    if recipe == "paper":
        names = paper_features(edges)
        return Layout(PAPER_RECIPE, names, 1, edges + 1, edges, True, True, (len(names),))
    parts = len(FLEET_FEATURES), LATER_SIZE
    return Layout(FLEET_RECIPE, FLEET_FEATURES, GIVING_UP + 1, 1, MAX_EDGES, False, False, parts)


def new_workspace(layout: Layout, width: int) -> Workspace:
    features = np.zeros((layout.rows, len(layout.features)), np.float32)
    is_named = layout.features == FLEET_FEATURES
    return Workspace(
        task=np.zeros(1, TASK),
        routes=np.zeros(MAX_EDGES + SPLIT_EDGES * MAX_SPLITS, ROUTE),
        air=np.zeros(1, ROUTE),
        queues=np.zeros(2, QUEUE),
        bookings=np.zeros((2, FORECAST_BOOKINGS), BOOKING),
        longlist=np.zeros(LONGLIST, int),
        shortlist=np.zeros(SHORTLIST, int),
        options=np.zeros(layout.rows * layout.outputs, OPTION),
        features=features,
        named_features=features.view(FEATURE_RECORD)[:, 0] if is_named else np.zeros(0, FEATURE_RECORD),
        shared_features=ARRIVAL_SIZE if is_named else 0,
        hidden=aligned(np.zeros((3, width), np.float32)),
        scratch=np.zeros(max(width, len(layout.features)), int),
        outputs=np.zeros(layout.outputs, np.float32),
    )


@inlined
def prepare(
    recipe: int,
    scaling: Array,
    workspace: Workspace,
    ledger: LedgerArrays,
    query: Record,
    edges: Array,
    loads: Array,
) -> None:
    """Estimates, lists the options, rules some out, and writes the features of the rest."""
    if recipe == PAPER_RECIPE:
        paper_recipe.prepare(workspace, query, edges, loads, scaling)
    else:
        fleet_recipe.prepare(workspace, ledger, query, edges, loads)


@inlined
def remember(
    recipe: int, keeps_ledger: bool, workspace: Workspace, ledger: LedgerArrays, query: Record, chosen: Record
) -> None:
    if recipe == FLEET_RECIPE:
        fleet_recipe.remember(workspace, ledger, ledger.devices[query.device], chosen, keeps_ledger)
