import pytest

from proxy_fleet import Fleet
from servers import running_server


@pytest.fixture(scope="package")
def service():
    with running_server("default") as server:
        yield server


@pytest.fixture
def fleet(service):
    with Fleet(service) as site:
        yield site
