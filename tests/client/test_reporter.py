import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import grpc
import pytest

from edgepick_client import CredentialError, InvalidQuery, Reporter
from scripted_service import eventually


def test_running_and_waiting_tasks_are_reported_and_closing_says_draining(service, clock):
    release = Event()
    with (
        ThreadPoolExecutor(3) as pool,
        Reporter(service.target, "gpu", workers=1, period_seconds=0.02) as edge,
    ):
        handle = edge.wrap(lambda work: work())
        handle(lambda: clock.advance(0.1))  # teaches it that a task takes 0.1 s
        for _ in range(3):
            pool.submit(handle, lambda: release.wait(60))
        report = eventually(lambda: next((one for one in service.reports if one.load == 3), None))
        release.set()
        eventually(lambda: service.reports[-1].load == 0)
    assert report.queued_seconds == pytest.approx(0.3)
    assert (report.edge_id, report.workers, report.draining) == ("gpu", 1, False)
    assert service.reports[-1].draining


def test_async_tasks_take_turns_and_their_timing_tells_waiting_from_running(service, clock):
    async def work(seconds, value):
        await asyncio.sleep(0)  # lets the other task arrive
        clock.advance(seconds)
        return value

    async def main(handle):
        return await asyncio.gather(handle(0.1, "first"), handle(0.02, "second"))

    with Reporter(service.target, "gpu", workers=1) as edge:
        first, second = asyncio.run(main(edge.timed(work)))
    assert (first.value, second.value) == ("first", "second")
    assert (first.wait_seconds, first.run_seconds) == pytest.approx((0, 0.1))
    assert (second.wait_seconds, second.run_seconds) == pytest.approx((0.1, 0.02))


def test_a_handlers_error_passes_through_and_frees_its_worker(service):
    with Reporter(service.target, "gpu", workers=1) as edge:
        with pytest.raises(ValueError, match="seven"):
            edge.wrap(int)("seven")
        assert edge.wrap(int)("7") == 7
    assert service.reports[-1].load == 0


def test_a_refused_token_is_logged_once_and_fails_no_task(service, caplog):
    service.error = grpc.StatusCode.UNAUTHENTICATED
    with Reporter(service.target, "gpu", workers=1, period_seconds=0.01) as edge:
        assert isinstance(eventually(lambda: edge.error), CredentialError)
        assert edge.wrap(abs)(-1) == 1
    assert caplog.text.count("UNAUTHENTICATED") == 1


def test_reports_give_the_address_the_kinds_and_how_many_tasks_have_arrived(service):
    with Reporter(service.target, "gpu", workers=1, address="http://gpu:8000", kinds={"detect"}) as edge:
        first = eventually(lambda: service.reports)[0]
        edge.wrap(int)("7")
        with pytest.raises(ValueError, match="seven"):
            edge.wrap(int)("seven")
    assert first.HasField("arrivals")
    assert (first.arrivals, service.reports[-1].arrivals) == (0, 2)
    assert all((one.address, one.kinds) == ("http://gpu:8000", ["detect"]) for one in service.reports)


@pytest.mark.parametrize(
    ("field", "value"),
    [("address", "x" * 257), ("kinds", "detect"), ("kinds", ["x" * 257]), ("kinds", [*map(str, range(257))])],
    ids=["long address", "one string", "long kind", "many kinds"],
)
def test_a_bad_address_or_list_of_kinds_raises_at_once(service, field, value):
    with pytest.raises(InvalidQuery, match=f"^{field}"):
        Reporter(service.target, "gpu", workers=1, **{field: value})
