"""Live queries like those of `standard`, ready for the wire."""

from itertools import count
from random import Random

from edgepick.v1 import offloading_pb2 as pb

LOAD_SAMPLES = 10
_TASKS_PER_EDGE_SECOND = 30  # as in `standard`, which keeps an edge about three quarters busy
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


class Queries:
    """One site's queries, each with a new task id. Making one costs the caller about a microsecond."""

    def __init__(self, edges: int = 5, devices: int = 1000, busyness: float = 1.0) -> None:
        self.site_id = f"site-{next(_site_numbers)}"
        self._edges, self._busyness = edges, busyness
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
        self._bodies = [
            draw_query(random, self._edges, speedup).SerializeToString()
            for _ in range(_BODIES // self._edges + 1)
        ]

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
