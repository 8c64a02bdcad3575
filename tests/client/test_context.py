import asyncio
from dataclasses import replace
from email.message import Message

import pytest

from edgepick_client import AsyncDevice, Device, InvalidQuery, Task, TaskContext

FORECAST = {"upload_seconds": 2, "network_seconds": 3.5}
TASK = Task("detect", 2e6, 10, result_bits=1e6, work=3, importance=20, drop_late=True, budget_seconds=10)


def test_an_edge_function_gets_the_time_left_less_the_network(service, clock):
    service.answer = FORECAST

    def remote(edge_id):
        clock.advance(1)
        return TaskContext.current()

    with Device(service.target, "robot", ["a"]) as device:
        context = device.run(TASK, remote=remote).value
    assert context.seconds_left == pytest.approx(5.5)
    assert replace(context, seconds_left=0) == TaskContext(
        0, kind="detect", importance=20, work=3, may_drop=True
    )
    with pytest.raises(RuntimeError, match="only in an edge function"):
        TaskContext.current()


def test_concurrent_tasks_each_get_their_own_less_the_wait_for_earlier_uploads(service, clock):
    service.answer = FORECAST

    async def remote(edge_id):
        while len(service.queries) < 2:
            await asyncio.sleep(0.01)
        context = await asyncio.to_thread(TaskContext.current)
        await both_have_it.wait()
        return context.kind, context.seconds_left

    async def main():
        async with AsyncDevice(service.target, "robot", ["a"]) as device:
            tasks = (replace(TASK, kind=kind) for kind in "xy")
            return await asyncio.gather(*(device.run(task, remote=remote) for task in tasks))

    both_have_it = asyncio.Barrier(2)
    values = [result.value for result in asyncio.run(main())]
    assert values == [("x", pytest.approx(6.5)), ("y", pytest.approx(4.5))]


def test_a_task_that_is_set_aside_has_no_time_left(service):
    service.answer = {"set_aside": True}
    with Device(service.target, "robot", ["a"]) as device:
        result = device.run(replace(TASK, drop_late=False), remote=lambda _: TaskContext.current())
    assert (result.decision.set_aside, result.value.seconds_left) == (True, 0)


def test_any_context_survives_http_headers_in_any_case():
    context = TaskContext(0.25, kind="é 100%\r\nHost: x", importance=1 / 3, work=1e18, may_drop=True)
    headers, message = context.to_headers(), Message()
    assert (headers["Edgepick-Deadline-Ms"], headers["Edgepick-May-Drop"]) == ("250.000", "true")
    for name, value in headers.items():
        assert value.isascii()
        assert value.isprintable()
        message[name.lower()] = value
    assert TaskContext.from_headers(message) == context


def test_only_the_deadline_is_needed():
    assert TaskContext.from_headers({"Edgepick-Kind": "detect"}) is None
    assert TaskContext.from_headers({"Edgepick-Deadline-Ms": "40"}) == TaskContext(0.04)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("Edgepick-Deadline-Ms", value) for value in ("-1", "nan", "inf", "soon", "")),
        ("Edgepick-Importance", "0"),
        ("Edgepick-Work", "1e99"),
        ("Edgepick-May-Drop", "perhaps"),
        ("Edgepick-Kind", "k" * 257),
    ],
)
def test_a_bad_header_is_refused_by_name(name, value):
    with pytest.raises(InvalidQuery, match=f"^{name}: "):
        TaskContext.from_headers({"Edgepick-Deadline-Ms": "40", name: value})


def test_the_name_of_a_split_travels_in_headers_and_in_lower_case_metadata():
    context = TaskContext(0.25, split="layer 3/é")
    headers = context.to_headers()
    assert TaskContext.from_headers(headers) == context
    assert TaskContext.from_headers({name.lower(): value for name, value in headers.items()}) == context
    assert "Edgepick-Split" not in TaskContext(0.25).to_headers()
    with pytest.raises(InvalidQuery, match="Edgepick-Split: takes at most"):
        TaskContext.from_headers(headers | {"Edgepick-Split": "x" * 1000})
