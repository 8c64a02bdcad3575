"""All that a server remembers of one site, or of one simulated run."""

from typing import NamedTuple

from edgepick_policy.ledger.ledger import Ledger, OpenLedger
from edgepick_server.learning.knowledge import Knowledge, OpenKnowledge
from edgepick_server.limits import IDLE_SECONDS
from edgepick_server.state.activity import Activity
from edgepick_server.state.load_reports import LoadReports, OpenReports
from edgepick_server.state.recent_decisions import OpenDecisions, RecentDecisions

_EMPTY_BYTES = 10_000  # the objects of the parts beside the ledger
_DECISIONS_WEIGHT = 4  # old decisions are missed least, so they are halved first


class OpenSite(NamedTuple):
    """A site, as compiled code takes it. It is stale once the site has made room or forgotten."""

    ledger: OpenLedger
    reports: OpenReports
    knowledge: OpenKnowledge
    decisions: OpenDecisions


class Site:
    def __init__(self) -> None:
        self.ledger, self.reports = Ledger(), LoadReports()
        self.knowledge, self.decisions = Knowledge(), RecentDecisions()
        self.activity = Activity()
        self._has_timelines = False
        self._reopen()

    def open(self, with_timelines: bool = False) -> OpenSite:
        if with_timelines and not self._has_timelines:
            self._has_timelines = True
            self._reopen()
        return self._open

    def make_room(self, now: float, lag_seconds: float = 0.0) -> None:
        """For what compiled code found no room for. It may take several turns."""
        self.ledger.make_room()
        self.reports.make_room(now - lag_seconds)
        self.knowledge.make_room()
        self.decisions.make_room(now)
        self._reopen()

    def expire(self, now: float) -> None:
        for part in (self.ledger, self.reports, self.knowledge):
            part.forget_idle(now - IDLE_SECONDS)
        self.decisions.expire(now)
        self.activity.expire(now)
        self._reopen()

    def forget_half(self) -> None:
        """Of the part that takes the most room."""
        sizes = {part: part.size_bytes for part in (self.ledger, self.reports, self.knowledge, self.activity)}
        if _DECISIONS_WEIGHT * self.decisions.size_bytes > max(sizes.values()) and len(self.decisions):
            self.decisions.forget_half()
        else:
            max(sizes, key=sizes.__getitem__).forget_half()
        self._reopen()

    def recount(self) -> None:
        """After its activity has grown."""
        self.size_bytes = self._arrays_bytes + self.activity.size_bytes

    def _reopen(self) -> None:
        ledger = self.ledger.open(self._has_timelines)
        self._open = OpenSite(ledger, self.reports.open(), self.knowledge.open(), self.decisions.open)
        parts = self.ledger, self.reports, self.knowledge, self.decisions
        self._arrays_bytes = _EMPTY_BYTES + sum(part.size_bytes for part in parts)
        self.recount()
