"""An outcome as a table, with a row for each task."""

from collections.abc import Callable

import numpy as np

from edgepick_policy.jit.compiled import Array
from edgepick_policy.model.placement import PLACE_LABELS, WHOLE, Place
from edgepick_simulator.engine.simulation import Outcome
from edgepick_simulator.scoring.kinds import USES
from edgepick_simulator.scoring.stages import STAGES, stage_seconds

COLUMNS = (
    "device",
    "kind",
    "arrival_seconds",
    "size_bits",
    "cycles",
    "deadline_seconds",
    "placement",
    "expected_delay_seconds",
    "delay_seconds",
    "dropped",
    "cost_seconds",
    "kind_name",
    *(f"{stage}_seconds" for stage in STAGES),
    "split",
    "batch_size",
    *USES,
)


def task_columns(outcome: Outcome, rows: Array, spell: Callable[[str], str] = str) -> dict[str, Array]:
    """`placement` is an edge's id, "local" or "none", and `split` may be "". Names go through `spell`."""
    episode, tasks, results = outcome.episode, outcome.episode.tasks[rows], outcome.tasks[rows]

    def named(names: list[str], numbers: Array) -> Array:
        return np.array([spell(name) for name in names], object)[numbers]

    columns = {name: tasks[name] for name in tasks.dtype.names} | {
        name: results[name] for name in results.dtype.names
    }
    columns["device"] = named(episode.device_ids, tasks["device"])
    columns["kind_name"] = named(episode.kind_names, tasks["kind"])
    for stage, seconds in stage_seconds(tasks, results, episode.tick_seconds).items():
        columns[f"{stage}_seconds"] = seconds.round(12)
    columns["arrival_seconds"] = (tasks["time"] * episode.tick_seconds).round(12)
    kinds, edges = results["placement"]["kind"], results["placement"]["edge"]
    labels = [PLACE_LABELS.get(kind, "") for kind in range(max(Place) + 1)]
    columns["placement"] = named(
        [*labels, *episode.edge_ids], np.where(kinds == Place.EDGE, len(labels) + edges, kinds)
    )
    wholes = np.cumsum([0, *(1 + len(names) for names in episode.split_names)])  # each kind's, in `splits`
    splits = [name for names in episode.split_names for name in ("", *names)]
    columns["split"] = named(splits, wholes[tasks["kind"]] + results["placement"]["split"] - WHOLE)
    return {name: columns[name] for name in COLUMNS}
