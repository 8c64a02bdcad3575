from time import monotonic

import pytest

from scripted_service import scripted_service


@pytest.fixture
def service():
    with scripted_service() as scripted:
        yield scripted


class Clock:
    """Stands still until it is moved. It starts at the real time, which waits for the network still use."""

    def __init__(self):
        self.now = monotonic()

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    """What devices and edges time their tasks by."""
    clock = Clock()
    for module in ("device.attempt", "device.job", "edge.workers"):
        monkeypatch.setattr(f"edgepick_client.{module}.monotonic", lambda: clock.now)
    return clock
