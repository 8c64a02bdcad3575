"""Live queries like those of `standard`, ready for the wire."""

from itertools import count
from random import Random

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.query import MAX_SPLITS

LOAD_SAMPLES = 10
_TASKS_PER_EDGE_SECOND = 30  # as in `standard`, which keeps an edge about three quarters busy
_AIR_SPEEDUP = 50  # so that one access point can carry the whole site
_BODIES = 5000  # divided among the edges
_task_numbers = count()  # one for the process, so that no query is ever taken for a retry
_site_numbers = count()


def draw_query(random: Random, edges: int = 5, speedup: float = 1.0) -> pb.DecideRequest:
    """A query with no ids but its edges', at a site whose every time is divided by `speedup`."""
    size = random.uniform(2e6, 5e6)
    return pb.DecideRequest(
        task=pb.Task(size_bits=size, cycles=297 * size, deadline_seconds=1 / speedup),
        device=pb.Device(
            cpu_hz=2.5e9 * speedup,
            compute_wait_seconds=max(0.0, random.uniform(-0.4, 0.6)) / speedup,
            uplink_wait_seconds=max(0.0, random.uniform(-0.3, 0.3)) / speedup,
        ),
        edges=[
            pb.Edge(
                edge_id=f"edge-{number}",
                cpu_hz=41.8e9 * speedup,
                uplink_bits_per_second=random.uniform(10e6, 18e6) * speedup,
                load_history=[random.randint(0, 5) for _ in range(LOAD_SAMPLES)],
            )
            for number in range(edges)
        ],
        load_period_seconds=0.1 / speedup,
    )


def add_features(query: pb.DecideRequest) -> None:
    """Batching edges, surcharges, an access point, and as many splits as a task may have."""
    task, device = query.task, query.device
    device.access_point, device.seconds_per_money = "hall", 1
    device.surcharge_per_compute_second, device.surcharge_per_upload_second = 0.3, 0.1
    for edge in query.edges:
        edge.max_batch, edge.price_per_hour = 8, 1
        edge.uplink_bits_per_second *= _AIR_SPEEDUP
    for number in range(MAX_SPLITS):
        share = (number + 1) / (MAX_SPLITS + 1)
        task.splits.add(
            name=f"layer-{number}",
            device_cycles=share * task.cycles,
            size_bits=(1 - share) ** 2 * task.size_bits,
            edge_cycles=(1 - share) * task.cycles,
        )


class Queries:
    """One site's queries, each with a new task id. Making one costs the caller about a microsecond."""

    def __init__(
        self, edges: int = 5, devices: int = 1000, busyness: float = 1.0, featured: bool = False
    ) -> None:
        self.site_id = f"site-{next(_site_numbers)}"
        self._edges, self._busyness, self._featured = edges, busyness, featured
        self._askers = [
            pb.DecideRequest(site_id=self.site_id, device_id=f"device-{number}").SerializeToString()
            for number in range(devices)
        ]
        self.pace(1000)

    def pace(self, per_second: float) -> None:
        """Speeds the site up until this many queries a second make it `busyness` times as busy as `standard`.

        At its real speed, a benchmark's thousands of queries a second would leave no edge worth a thought.
        """
        random = Random(0)
        speedup = per_second / (_TASKS_PER_EDGE_SECOND * self._edges * self._busyness)
        queries = [draw_query(random, self._edges, speedup) for _ in range(_BODIES // self._edges + 1)]
        for query in queries if self._featured else ():
            add_features(query)
        self._bodies = [query.SerializeToString() for query in queries]

    def one(self) -> bytes:
        """Joined messages merge, and these parts are in the order that protobuf itself writes."""
        number = next(_task_numbers)
        asker = self._askers[number * 7919 % len(self._askers)]  # a prime, to visit all out of order
        return b"%b\x1a\x10%016x%b" % (asker, number, self._bodies[number % len(self._bodies)])

    def batch(self, size: int) -> bytes:
        queries = (self.one() for _ in range(size))
        return b"".join([b"\x0a%b%b" % (_varint(len(query)), query) for query in queries])


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
