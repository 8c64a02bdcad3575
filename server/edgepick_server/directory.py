"""Tells a device what its site knows of the edges, so that it can go on while the service is away."""

from math import isnan

import numpy as np

from edgepick.serving.tokens import DEVICE
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.compiled import Array, bound_to_types, entry_point, record
from edgepick_policy.jit.draws import id_key
from edgepick_policy.jit.table import NO_ROW, find_row
from edgepick_policy.query import MAX_EDGES
from edgepick_server.auth.access import Caller, check_access
from edgepick_server.codec.fields import any_id, check_ids, required_id
from edgepick_server.learning.blaming import find_health
from edgepick_server.learning.knowledge import EDGE_TIME, WHOLE_SITE, estimate_key
from edgepick_server.learning.recalling import believed, find_link, rate_of
from edgepick_server.learning.samples import BALLOT
from edgepick_server.limits import MAX_LISTED_KINDS
from edgepick_server.state.load_reports import takes_kind, wants_tasks
from edgepick_server.state.server_state import State
from edgepick_server.state.site import OpenSite, Site
from edgepick_server.state.sites import live_key

_EDGE = record(
    key=int,
    report_row=int,
    is_away=bool,
    takes_all_kinds=bool,
    workers=float,
    bits_per_second=float,  # this and a kind's seconds are NaN until they are learned
    round_trip=float,
)
_KIND = record(taken=bool, ejected=bool, seconds=float, spread=float)


@entry_point
def describe(
    site: OpenSite,
    ballot: Array,
    edges: Array,
    kinds: Array,
    keys: Array,
    device: int,
    model: int,
    heard_until: float,
) -> None:
    """Fills in `edges` by their keys, and `kinds` by edge and by each of `keys`."""
    knowledge = site.knowledge
    for position, edge in enumerate(edges):
        edge.report_row = find_row(site.reports.rows, edge.key)
        edge.workers, edge.takes_all_kinds, edge.bits_per_second, is_deaf = 1.0, True, np.nan, False
        if edge.report_row != NO_ROW:
            reported = site.reports.edges[edge.report_row]
            edge.is_away, is_deaf = not wants_tasks(reported, heard_until), reported.deliveries.is_deaf
            edge.workers, edge.takes_all_kinds = reported.workers, reported.kind_count == 0
        row = find_link(knowledge, device, model, edge.key, False)
        if row != NO_ROW:
            link = knowledge.estimates[row]
            bit_seconds = believed(link, ballot[0], device, np.nan)[0]
            edge.bits_per_second, edge.round_trip = rate_of(bit_seconds), link.fixed_seconds
        for column, key in enumerate(keys):
            kind = kinds[position, column]
            kind.taken = edge.takes_all_kinds or takes_kind(site.reports.edges[edge.report_row], key)
            row = find_health(knowledge, WHOLE_SITE, key, edge.key)
            kind.ejected, kind.seconds = (
                is_deaf or (row != NO_ROW and knowledge.health[row].is_ejected),
                np.nan,
            )
            row = find_row(knowledge.estimate_rows, estimate_key(EDGE_TIME, edge.key, key))
            if row != NO_ROW:
                estimate = knowledge.estimates[row]
                kind.seconds, kind.spread = (
                    believed(estimate, ballot[0], device, np.nan)[0],
                    estimate.spread,
                )


class Directory:
    def __init__(self, state: State) -> None:
        self._state = state
        self._ballot, self._empty_site = np.zeros(1, BALLOT), Site()
        arrays = np.zeros(1, _EDGE), np.zeros((1, 1), _KIND), np.zeros(1, int)
        self._describe = bound_to_types(describe, self._empty_site.open(), self._ballot, *arrays, 0, 0, 0.0)

    def list_edges(self, request: pb.ListEdgesRequest, caller: Caller) -> pb.ListEdgesResponse:
        check_access(caller, DEVICE, any_id(request.site_id, "site_id"))
        device = id_key(required_id(request.device_id, "device_id"))
        model = id_key(any_id(request.device_model, "device_model"))
        check_ids(request.kinds, "kinds", MAX_LISTED_KINDS)
        check_ids(request.edge_ids, "edge_ids", MAX_EDGES)
        site = self._state.sites.find(live_key(request.site_id)) or self._empty_site
        named = list(request.edge_ids)
        edge_keys = [*map(id_key, named)] if named else site.reports.keys
        edges, kinds = np.zeros(len(edge_keys), _EDGE), np.zeros((len(edge_keys), len(request.kinds)), _KIND)
        edges["key"], kind_keys = edge_keys, np.array([*map(id_key, request.kinds)], int)
        self._describe(
            site.open(),
            self._ballot,
            edges,
            kinds,
            kind_keys,
            device,
            model,
            self._state.heard_until(request.site_id),
        )

        response = pb.ListEdgesResponse()
        present = np.flatnonzero(~edges["is_away"])
        if len(present) > MAX_EDGES:  # so that the site's devices do not all fall back on the same ones
            present = np.roll(present, device % len(present))[:MAX_EDGES]
        for position in present:
            _, row, _, takes_all_kinds, workers, bits_per_second, round_trip = edges[position].item()
            edge_id, address = (named[position], "") if row == NO_ROW else site.reports.names_of(row)
            edge = response.edges.add(
                edge_id=edge_id,
                address=address,
                workers=workers,
                bits_per_second=_if_known(bits_per_second),
                round_trip_seconds=round_trip,
                takes_all_kinds=takes_all_kinds,
            )
            for taken, ejected, seconds, spread in kinds[position].tolist():
                edge.kinds.add(
                    taken=taken, ejected=ejected, seconds_per_cycle=_if_known(seconds), spread=spread
                )
        return response


def _if_known(number: float) -> float | None:
    return None if isnan(number) else number
