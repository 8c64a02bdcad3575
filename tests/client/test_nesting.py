import asyncio
import subprocess
import sys

from edgepick_client import AsyncDevice, Device, Task

# A task that waits for a worker raises at its deadline, so a fault cannot hang these tests.
TASK = Task("detect", size_bits=1e6, deadline_seconds=10, budget_seconds=10, drop_late=True)
FORKING = """
import os, sys
from edgepick_client import Device, EdgepickError, Task
with Device(sys.argv[1], "robot") as device:
    if not os.fork():
        try:
            device.decide(Task("detect", 1e6, 1))
        except EdgepickError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
"""


def test_a_local_function_may_run_tasks_itself(service):
    with Device(service.target, "robot") as device:

        def depth(more):
            return device.run(TASK, local=lambda: 1 + depth(more - 1), remote=str).value if more else 0

        assert depth(3) == 3


def test_nested_tasks_take_turns_on_the_one_worker_and_lose_it_when_their_function_returns(service):
    running, most, later = 0, 0, []

    async def work():
        nonlocal running, most
        running += 1
        most = max(most, running)
        await asyncio.sleep(0.05)
        running -= 1

    async def main():
        async with AsyncDevice(service.target, "robot") as device:

            async def outer():
                await asyncio.gather(*(device.run(TASK, local=work, remote=str) for _ in range(3)))
                later.append(asyncio.create_task(device.run(TASK, local=work, remote=str)))

            await device.run(TASK, local=outer, remote=str)
            await asyncio.gather(*later, device.run(TASK, local=work, remote=str))

    asyncio.run(main())
    assert (most, len(service.outcomes)) == (1, 6)


def test_a_device_refuses_tasks_after_a_fork(service):
    done = subprocess.run(
        [sys.executable, "-c", FORKING, service.target], capture_output=True, text=True, timeout=60
    )
    assert "made before a fork" in done.stdout
    assert not service.queries
