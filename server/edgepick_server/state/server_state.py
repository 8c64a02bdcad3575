"""All that a server remembers, within the budget in limits.py."""

from time import monotonic

from edgepick_server.codec.responses import DecisionIds
from edgepick_server.limits import MAX_RUNS, MAX_SITES, RUNS_BYTES, SITES_BYTES
from edgepick_server.state.sites import Sites
from edgepick_server.state.strain import Strain


class State:
    def __init__(self) -> None:
        self.sites = Sites(MAX_SITES, SITES_BYTES)
        self.runs = Sites(MAX_RUNS, RUNS_BYTES, keeps_whole=True)
        self.decision_ids = DecisionIds()
        self.strain = Strain()
        self._started = monotonic()

    def now(self) -> float:
        """The clock of live queries, in seconds."""
        return monotonic() - self._started

    def heard_until(self, site_id: str | None = None) -> float:
        """The time by which to judge whether an edge is silent."""
        now = self.now()
        return now - self.strain.lag_seconds(now, site_id)

    def expire(self, now: float) -> None:
        self.sites.expire(now)
        self.runs.expire(now)
