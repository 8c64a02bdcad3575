import pytest

from servers import running_server


@pytest.fixture(scope="session")
def greedy():
    """A server whose answers do not depend on earlier ones."""
    with running_server("greedy") as server:
        yield server


@pytest.fixture(scope="session")
def booking():
    """A server whose answers show what its ledgers hold."""
    with running_server("booking") as server:
        yield server
