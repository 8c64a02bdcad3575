"""Answers GetStatus."""

from heapq import nlargest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_server.auth.access import Caller, check_access
from edgepick_server.codec.fields import any_id
from edgepick_server.edge_statuses import edge_statuses
from edgepick_server.slices import Sliced
from edgepick_server.state.activity import OTHER, RESULTS, Tally
from edgepick_server.state.server_state import State
from edgepick_server.state.site import Site
from edgepick_server.state.sites import live_key
from edgepick_server.survey import Survey
from edgepick_server.telemetry.metrics import Metrics

_MOST_SITES, _WORST_DEVICES = 64, 10
_LEAST_WINDOW_SECONDS = 1.0  # or the first outcome would be a flood


class Status:
    def __init__(self, state: State, metrics: Metrics) -> None:
        self._state, self._metrics, self._survey = state, metrics, Survey()

    def get(self, request: pb.GetStatusRequest, caller: Caller) -> Sliced[pb.GetStatusResponse]:
        """Any role of a site may see it."""
        sites, response = self._state.sites, pb.GetStatusResponse(policy_version=self._metrics.policy.version)
        own = caller.grant.site_id if caller.grant else caller.site_id
        if (site_id := any_id(request.site_id, "site_id") if request.HasField("site_id") else own) is None:
            chosen = nlargest(_MOST_SITES, sites.by_id().items(), key=lambda pair: len(pair[1].decisions))
        else:
            check_access(caller, caller.grant.role if caller.grant else "", site_id)
            chosen = [(site_id, site)] if (site := sites.find(live_key(site_id))) else []
        for site_id, site in chosen:
            yield from self._describe(response.sites.add(site_id=site_id), site)
        return response

    def _describe(self, status: pb.SiteStatus, site: Site) -> Sliced[None]:
        now = self._state.now()
        window, everything = site.activity.window(now), Tally()
        yield
        status.window_seconds = max(now - window.began_at, _LEAST_WINDOW_SECONDS)
        for kind, tally in sorted(window.kinds.items()):
            status.kinds.add(name=kind, tasks=_counts(tally))
            everything.merge(tally)
        status.tasks.CopyFrom(_counts(everything))
        status.local_tasks.CopyFrom(_counts(window.places.get("") or Tally()))
        status.edges.extend(edge_statuses(self._state, self._survey, status.site_id, site))
        yield
        if OTHER in window.places and all(edge.edge_id != OTHER for edge in status.edges):
            status.edges.add(edge_id=OTHER)
        for edge in status.edges:
            edge.tasks.CopyFrom(_counts(window.places.get(edge.edge_id) or Tally()))
        for device_id, tally in nlargest(
            _WORST_DEVICES, window.devices.items(), key=lambda pair: pair[1].missed
        ):
            if tally.missed:
                status.worst_devices.add(name=device_id, tasks=_counts(tally))


def _counts(tally: Tally) -> pb.TaskCounts:
    counts = pb.TaskCounts(**{result: tally.results[result] for result in RESULTS})
    if tally.delays:
        counts.mean_delay_seconds = tally.delay_seconds / tally.delays.total()
        counts.p95_delay_seconds = tally.delay_at(0.95)
    return counts
