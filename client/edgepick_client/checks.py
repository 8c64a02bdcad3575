"""The service's limits, checked here too so that a mistake raises even while the service is down."""

from edgepick.v1.limits import MAX_ID_LENGTH
from edgepick_client.errors import InvalidQuery

MAX_EDGES, MAX_SPLITS = 256, 16  # in one query
# Narrower than the service's range, so that rates worked out from these numbers stay inside it.
SMALLEST, LARGEST = 1e-9, 1e18


def check_id(name: str, value: str, *, required: bool = False) -> None:
    if required and not value:
        raise InvalidQuery(f"{name}: is required")
    if len(value) > MAX_ID_LENGTH:
        raise InvalidQuery(f"{name}: takes at most {MAX_ID_LENGTH} characters, but has {len(value)}")


def check_number(name: str, value: float | None, least: float = SMALLEST, most: float = LARGEST) -> None:
    if value is not None and not least <= value <= most:  # NaN fails too
        raise InvalidQuery(f"{name}: must be from {least:g} to {most:g}, but is {value}")
