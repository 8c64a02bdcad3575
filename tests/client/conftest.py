import pytest

from scripted_service import scripted_service


@pytest.fixture
def service():
    with scripted_service() as scripted:
        yield scripted
