"""A place where a task could run."""

from dataclasses import dataclass

from edgepick_client.values import Split

LOCAL = ""  # the device, among edge ids
SHORTEST_SECONDS = 1e-6  # for a running time, as speeds must be finite


@dataclass(slots=True)
class Option:
    """A place for one task, with the service's forecast or the device's own."""

    edge_id: str
    delay_seconds: float  # from now until the result, with every wait
    run_seconds: float
    network_seconds: float = 0.0  # there and back
    upload_seconds: float = 0.0  # of those
    split: Split | None = None  # the three times above are then for the edge's part
    first_seconds: float = 0.0  # of the split's part on the device
    # The rest are only for the fallback.
    workers: float = 1.0  # or as many as would match its full batches
    surcharge_seconds: float = 0.0
    avoided: bool = False  # it has been failing, or may not take the kind
