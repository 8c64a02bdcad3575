"""A place where a task could run."""

from dataclasses import dataclass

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
    workers: float = 1.0  # this and the next are only for the fallback
    avoided: bool = False  # it has been failing, or may not take the kind
