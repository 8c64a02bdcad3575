"""A device's edges, and what the service last said of them, which it keeps for outages."""

from collections import OrderedDict
from dataclasses import dataclass, field, replace
from math import inf
from random import Random
from threading import Lock

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client.checks import MAX_EDGES
from edgepick_client.values import Edge

_MAX_KINDS = 32  # the most that the service takes in one request
_MAX_ADDRESSES = 4 * MAX_EDGES  # more than one list's, as an edge may leave the list with tasks on their way
# Between requests. The gap doubles while times are missing, as some edges may never be tried.
_SHORTEST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.5, 10.0
_LEAST_JITTER = 0.5  # of the gap, so that a site's devices do not all ask at once
_EJECTION_SECONDS = 30.0  # for which the service's word holds, as an edge may be mended during an outage


@dataclass(slots=True)
class Listing:
    """One edge. It is replaced and never changed, so it can be read with no lock."""

    workers: float = 1.0
    batch_gain: float = 1.0  # how many times as much a worker gets done in full batches
    price_per_hour: float = 0.0  # as the device states it, or else as the edge reports
    bits_per_second: float | None = None
    round_trip_seconds: float = 0.0
    is_link_learned: bool = False  # or else the two above are hints
    unit_seconds: dict[str, float] = field(default_factory=dict)  # by kind, for a unit of work
    taken: dict[str, bool] = field(default_factory=dict)  # for each kind that was asked about
    takes_all_kinds: bool = True
    ejected: frozenset[str] = frozenset()  # kinds
    is_absent: bool = False  # draining or silent
    listed_at: float = -inf

    def is_doubtful(self, kind: str, now: float) -> bool:
        if (self.is_absent or kind in self.ejected) and now < self.listed_at + _EJECTION_SECONDS:
            return True
        return not (self.takes_all_kinds or kind in self.taken)


class Directory:
    """The connection's thread calls `wanted` and `take`, and tasks call the rest."""

    def __init__(self, site_id: str, device_id: str, model: str) -> None:
        self.listings: dict[str, Listing] = {}  # the edges in reach; replaced whole
        self._asker = {"site_id": site_id, "device_id": device_id, "device_model": model}
        self._lock = Lock()
        self._random = Random()
        self._named: dict[str, Edge] | None = None  # None: the site's edges
        self._kinds: OrderedDict[str, None] = OrderedDict()
        self._listed_kinds: list[str] = []  # that the service has described these edges for
        self._addresses: OrderedDict[str, str] = OrderedDict()
        # Counts of tasks and changes: now, at the last request, and at the last that was answered.
        self._uses = self._uses_asked = self._uses_listed = 0
        self._asked_at, self._gap_seconds, self._jitter = -inf, _SHORTEST_GAP_SECONDS, 1.0

    def set_edges(self, edges: list[Edge] | None) -> None:
        with self._lock:
            self._named = None if edges is None else {edge.edge_id: edge for edge in edges}
            self._listed_kinds = []
            if edges is not None:
                self.listings = {
                    e.edge_id: _priced(self.listings.get(e.edge_id) or _hinted(e), e) for e in edges
                }
            self._uses, self._gap_seconds = self._uses + 1, _SHORTEST_GAP_SECONDS

    def address(self, edge_id: str) -> str:
        return self._addresses.get(edge_id, "")

    def has_listed(self, kind: str) -> bool:
        """Whether the listings are the service's word on that kind, or there are no edges to list."""
        return kind in self._listed_kinds or self._named == {}

    def present_edges(self) -> list[str]:
        """It counts as a use, so the list is kept up to date. An empty one is asked for again soon."""
        present = [edge_id for edge_id, listing in self.listings.items() if not listing.is_absent]
        with self._lock:
            self._uses += 1
            if not present:
                self._gap_seconds = _SHORTEST_GAP_SECONDS
        return present

    def note_task(self, kind: str, edge_id: str, address: str) -> bool:
        """Whether the task shows that the list is out of date. `edge_id` is empty unless it has an edge."""
        with self._lock:
            self._uses += 1
            is_news = kind not in self._kinds
            self._kinds[kind] = None
            self._kinds.move_to_end(kind)
            if len(self._kinds) > _MAX_KINDS:
                self._kinds.popitem(last=False)
                is_news = False  # or a device with many kinds would ask all the time
            if address:
                self._keep_address(edge_id, address)
            if edge_id and self._named is None and edge_id not in self.listings:
                is_news = True
                if len(self.listings) < MAX_EDGES:
                    self.listings = self.listings | {edge_id: Listing()}
            if is_news:
                self._gap_seconds = _SHORTEST_GAP_SECONDS
            return is_news

    def wanted(self, now: float) -> pb.ListEdgesRequest | None:
        """The request to send now, if any. An idle device stays quiet."""
        with self._lock:
            is_due = now >= self._asked_at + self._gap_seconds * self._jitter
            if not is_due or self._uses == self._uses_listed or self._named == {}:
                return None
            self._uses_asked, self._asked_at = self._uses, now
            self._gap_seconds = min(2 * self._gap_seconds, _LONGEST_GAP_SECONDS)
            self._jitter = self._random.uniform(_LEAST_JITTER, 1)
            return pb.ListEdgesRequest(kinds=self._kinds, edge_ids=self._named or (), **self._asker)

    def take(self, request: pb.ListEdgesRequest, response: pb.ListEdgesResponse, now: float) -> None:
        """A service that has just restarted knows little, so what it leaves out is kept."""
        kinds = list(request.kinds)
        with self._lock:
            if list(request.edge_ids) != list(self._named or ()) or self._named == {}:
                return  # the edges were replaced meanwhile
            old = self.listings
            listings = {
                edge_id: replace(listing, is_absent=True, listed_at=now)
                for edge_id, listing in old.items()
                if self._named or not response.edges
            }
            for edge in response.edges:
                listing = _listed(edge, kinds, old.get(edge.edge_id) or Listing(), now)
                listings[edge.edge_id] = _priced(listing, (self._named or {}).get(edge.edge_id))
                if edge.address:
                    self._keep_address(edge.edge_id, edge.address)
            self.listings, self._uses_listed, self._listed_kinds = listings, self._uses_asked, kinds
            lacks_times = any(_lacks_time(kind) for edge in response.edges for kind in edge.kinds)
            if response.edges and not lacks_times and self._kinds.keys() <= set(kinds):
                self._gap_seconds = _LONGEST_GAP_SECONDS

    def _keep_address(self, edge_id: str, address: str) -> None:
        self._addresses[edge_id] = address
        self._addresses.move_to_end(edge_id)
        if len(self._addresses) > _MAX_ADDRESSES:
            self._addresses.popitem(last=False)


def _lacks_time(kind: pb.KindOnEdge) -> bool:
    return kind.taken and not kind.HasField("seconds_per_cycle")


def _hinted(edge: Edge) -> Listing:
    return Listing(bits_per_second=edge.uplink_bits_per_second, round_trip_seconds=edge.round_trip_seconds)


def _priced(listing: Listing, named: Edge | None) -> Listing:
    price = named.price_per_hour if named else None
    return listing if price is None else replace(listing, price_per_hour=price)


def _listed(edge: pb.SiteEdge, kinds: list[str], old: Listing, now: float) -> Listing:
    by_kind = dict(zip(kinds, edge.kinds, strict=False))
    times = {name: kind.seconds_per_cycle or old.unit_seconds.get(name) for name, kind in by_kind.items()}
    return Listing(
        workers=max(edge.workers, 1.0),
        batch_gain=edge.batch_gain or 1.0,
        price_per_hour=edge.price_per_hour,
        bits_per_second=edge.bits_per_second or old.bits_per_second,
        round_trip_seconds=edge.round_trip_seconds
        or (0.0 if edge.bits_per_second else old.round_trip_seconds),
        is_link_learned=bool(edge.bits_per_second),
        unit_seconds={name: seconds for name, seconds in times.items() if seconds},
        taken={name: kind.taken for name, kind in by_kind.items()},
        takes_all_kinds=edge.takes_all_kinds,
        ejected=frozenset(name for name, kind in by_kind.items() if kind.ejected),
        listed_at=now,
    )
