"""Tells a device what its site knows of the edges, so that it can go on while the service is away."""

import numpy as np

from edgepick.serving.tokens import DEVICE
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.draws import id_key
from edgepick_policy.jit.table import NO_ROW
from edgepick_policy.model.placement import Reason
from edgepick_policy.query import MAX_EDGES
from edgepick_server.auth.access import Caller, check_access
from edgepick_server.codec.fields import any_id, check_ids, required_id
from edgepick_server.limits import MAX_LISTED_KINDS
from edgepick_server.state.server_state import State
from edgepick_server.state.site import Site
from edgepick_server.state.sites import live_key
from edgepick_server.survey import Survey, if_known

_LISTED = [
    "report_row",
    "trouble",
    "takes_all_kinds",
    "workers",
    "bits_per_second",
    "round_trip",
    "batch_gain",
    "price_per_hour",
]


class Directory:
    def __init__(self, state: State) -> None:
        self._state, self._survey, self._empty_site = state, Survey(), Site()

    def list_edges(self, request: pb.ListEdgesRequest, caller: Caller) -> pb.ListEdgesResponse:
        check_access(caller, DEVICE, any_id(request.site_id, "site_id"))
        device = id_key(required_id(request.device_id, "device_id"))
        model = id_key(any_id(request.device_model, "device_model"))
        check_ids(request.kinds, "kinds", MAX_LISTED_KINDS)
        check_ids(request.edge_ids, "edge_ids", MAX_EDGES)
        site = self._state.sites.find(live_key(request.site_id)) or self._empty_site
        named = list(request.edge_ids)
        keys = [*map(id_key, named)] if named else site.reports.keys
        edges, kinds = self._survey.of(
            site, keys, request.kinds, self._state.heard_until(request.site_id), device, model
        )

        response = pb.ListEdgesResponse()
        present = np.flatnonzero((edges["trouble"] != Reason.DRAINING) & (edges["trouble"] != Reason.SILENT))
        if len(present) > MAX_EDGES:  # so that the site's devices do not all fall back on the same ones
            present = np.roll(present, device % len(present))[:MAX_EDGES]
        for position, fields in zip(present, edges[_LISTED][present].tolist(), strict=True):
            row, trouble, takes_all_kinds, workers, bits_per_second, round_trip, batch_gain, price = fields
            edge_id, address = (named[position], "") if row == NO_ROW else site.reports.names_of(row)
            edge = response.edges.add(
                edge_id=edge_id,
                address=address,
                workers=if_known(workers) or 1,
                bits_per_second=if_known(bits_per_second),
                round_trip_seconds=round_trip,
                takes_all_kinds=takes_all_kinds,
                batch_gain=if_known(batch_gain),
                price_per_hour=price,
            )
            for taken, ejected, seconds, spread in kinds[position].tolist():
                ejected |= trouble == Reason.LOSING_TASKS
                edge.kinds.add(
                    taken=taken, ejected=ejected, seconds_per_cycle=if_known(seconds), spread=spread
                )
        return response
