"""The health, load and learned times of a site's edges, for `status` and for the metrics."""

from itertools import compress

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.jit.draws import id_key
from edgepick_policy.jit.table import NO_ROW
from edgepick_server.state.activity import OTHER
from edgepick_server.state.server_state import State
from edgepick_server.state.site import Site
from edgepick_server.survey import Survey, if_known

_SHOWN = ["key", "report_row", "trouble", "workers", "load", "busy_share", "reported_at"]


def edge_statuses(state: State, survey: Survey, site_id: str, site: Site) -> list[pb.EdgeStatus]:
    """Of the edges that report, and those that have had tasks, by id. Another thread may call this."""
    used = {id_key(edge_id): edge_id for edge_id in site.activity.edge_ids - {OTHER}}
    keys, kinds = [*{*site.reports.keys.tolist(), *used}], sorted(site.activity.kinds)
    edges, by_kind = survey.of(site, keys, kinds, state.heard_until(site_id))
    statuses = []
    for fields, of_kinds in zip(edges[_SHOWN].tolist(), by_kind, strict=True):
        key, row, trouble, workers, load, busy_share, reported_at = fields
        edge_id, address = (used.get(key, ""), "") if row == NO_ROW else site.reports.names_of(row)
        if id_key(edge_id) != key:  # the other thread has just moved its row
            continue
        status = pb.EdgeStatus(
            edge_id=edge_id,
            address=address,
            report_age_seconds=if_known(state.now() - reported_at),
            load=if_known(load),
            workers=if_known(workers),
            busy_share=if_known(busy_share),
        )
        status.ejected_kinds.extend(compress(kinds, of_kinds["ejected"].tolist()))
        for column in np.flatnonzero(of_kinds["seconds"] >= 0):
            status.seconds_per_cycle[kinds[column]] = of_kinds["seconds"][column]
        if trouble or status.ejected_kinds:
            status.trouble = trouble or pb.REASON_EJECTED
        elif row == NO_ROW and len(site.reports.keys) and not status.seconds_per_cycle:
            status.trouble = pb.REASON_UNPROVEN
        statuses.append(status)
    return sorted(statuses, key=lambda status: status.edge_id)
