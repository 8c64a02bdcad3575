"""All that a server remembers, within the budget in limits.py."""

from time import monotonic

from edgepick_server.codec.responses import DecisionIds
from edgepick_server.limits import MAX_RUNS, MAX_SITES, RUNS_BYTES, SITES_BYTES
from edgepick_server.state.ledgers import Ledgers
from edgepick_server.state.load_reports import LoadReports
from edgepick_server.state.recent_decisions import RecentDecisions


class State:
    def __init__(self) -> None:
        self.sites = Ledgers(MAX_SITES, SITES_BYTES)
        self.runs = Ledgers(MAX_RUNS, RUNS_BYTES, keeps_whole=True)
        self.reports = LoadReports()
        self.recent = RecentDecisions()
        self.decision_ids = DecisionIds()
        self._started = monotonic()

    def now(self) -> float:
        """The clock of live queries, in seconds."""
        return monotonic() - self._started

    def expire(self, now: float) -> None:
        for part in (self.sites, self.runs, self.reports, self.recent):
            part.expire(now)
