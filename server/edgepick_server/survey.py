"""Reads what a site knows of some edges and kinds, for devices and for operators."""

from collections.abc import Sequence

import numpy as np

from edgepick_policy.jit.compiled import Array, bound_to_types, entry_point, record
from edgepick_policy.jit.draws import id_key
from edgepick_policy.jit.table import NO_ROW, find_row
from edgepick_policy.model.batches import batch_share
from edgepick_policy.model.placement import Reason
from edgepick_policy.query import USUAL_BATCH_INCREMENT
from edgepick_server.completing import stated_or
from edgepick_server.learning.blaming import find_health
from edgepick_server.learning.knowledge import EDGE_TIME, WHOLE_SITE, estimate_key
from edgepick_server.learning.recalling import believed, find_link, rate_of
from edgepick_server.learning.samples import BALLOT
from edgepick_server.state.load_reports import busy_share, newest_load, takes_kind, trouble_of
from edgepick_server.state.site import OpenSite, Site

# A figure is NaN until it has been reported or learned.
EDGE = record(
    key=int,
    report_row=int,
    trouble=int,  # a Reason
    takes_all_kinds=bool,
    workers=float,
    batch_gain=float,
    price_per_hour=float,
    load=float,
    busy_share=float,
    reported_at=float,
    bits_per_second=float,
    round_trip=float,
)
KIND = record(taken=bool, ejected=bool, seconds=float, spread=float)


@entry_point
def describe(
    site: OpenSite,
    ballot: Array,
    edges: Array,
    kinds: Array,
    keys: Array,
    device: int,
    model: int,
    now: float,
) -> None:
    """Fills in `edges` by their keys, and `kinds` by edge and by each of `keys`."""
    knowledge = site.knowledge
    for position, edge in enumerate(edges):
        edge.report_row, edge.takes_all_kinds = find_row(site.reports.rows, edge.key), True
        edge.workers = edge.load = edge.busy_share = edge.reported_at = edge.bits_per_second = np.nan
        edge.batch_gain, edge.price_per_hour = np.nan, 0.0
        if edge.report_row != NO_ROW:
            reported = site.reports.edges[edge.report_row]
            edge.trouble = trouble_of(reported, now)
            if edge.trouble == Reason.NONE and reported.deliveries.is_deaf:
                edge.trouble = Reason.LOSING_TASKS
            edge.workers, edge.takes_all_kinds = reported.workers, reported.kind_count == 0
            edge.load, edge.busy_share = newest_load(reported), busy_share(reported)
            edge.reported_at, edge.price_per_hour = (
                reported.reported_at,
                stated_or(reported.price_per_hour, 0.0),
            )
            increment = stated_or(reported.batch_increment, USUAL_BATCH_INCREMENT)
            edge.batch_gain = 1 / batch_share(reported.max_batch, increment)
        row = find_link(knowledge, device, model, edge.key, False)
        if row != NO_ROW:
            link = knowledge.estimates[row]
            edge.bits_per_second = rate_of(believed(link, ballot[0], device, np.nan)[0])
            edge.round_trip = link.fixed_seconds
        for column, key in enumerate(keys):
            kind = kinds[position, column]
            kind.taken = edge.takes_all_kinds or takes_kind(site.reports.edges[edge.report_row], key)
            row = find_health(knowledge, WHOLE_SITE, key, edge.key)
            kind.ejected, kind.seconds = row != NO_ROW and knowledge.health[row].is_ejected, np.nan
            row = find_row(knowledge.estimate_rows, estimate_key(EDGE_TIME, edge.key, key))
            if row != NO_ROW:
                estimate = knowledge.estimates[row]
                kind.seconds, kind.spread = believed(estimate, ballot[0], device, np.nan)[0], estimate.spread


class Survey:
    """Any thread may call it, as compiled code holds the GIL throughout."""

    def __init__(self) -> None:
        self._ballot = np.zeros(1, BALLOT)
        arrays = np.zeros(1, EDGE), np.zeros((1, 1), KIND), np.zeros(1, int)
        self._describe = bound_to_types(describe, Site().open(), self._ballot, *arrays, 0, 0, 0.0)

    def of(
        self, site: Site, edge_keys: Array, kinds: Sequence[str], now: float, device: int = 0, model: int = 0
    ) -> tuple[Array, Array]:
        """An EDGE for each key, and a KIND for each edge and kind. Links are that device's."""
        edges, by_kind = np.zeros(len(edge_keys), EDGE), np.zeros((len(edge_keys), len(kinds)), KIND)
        edges["key"], kind_keys = edge_keys, np.array([*map(id_key, kinds)], int)
        self._describe(site.open(), self._ballot, edges, by_kind, kind_keys, device, model, now)
        return edges, by_kind


def if_known(number: float) -> float | None:
    return None if np.isnan(number) else number
