import asyncio
from concurrent.futures import Future
from threading import Timer
from time import monotonic

from edgepick_client.concurrency.futures import wait, wait_async
from edgepick_client.concurrency.semaphore import Semaphore


def test_threads_and_asyncio_tasks_hold_a_semaphores_one_permit_in_turn():
    semaphore, inside, crowds = Semaphore(1), [], []

    def in_thread():
        for _ in range(300):
            with semaphore.permit():
                crowds.append(len(inside))

    async def in_task():
        for _ in range(300):
            async with semaphore.permit():
                crowds.append(len(inside))
                inside.append("task")
                await asyncio.sleep(0)
                inside.pop()

    async def main():
        await asyncio.wait_for(asyncio.gather(in_task(), in_task(), asyncio.to_thread(in_thread)), 30)

    asyncio.run(main())
    assert crowds == [0] * 900


def test_a_waiter_that_gives_up_or_is_cancelled_takes_no_permit_with_it():
    semaphore = Semaphore(1)

    async def wait_for_permit(until=None):
        async with semaphore.permit(until) as has_permit:
            return has_permit

    async def main():
        async with semaphore.permit():
            in_line, let_in = asyncio.create_task(wait_for_permit()), asyncio.create_task(wait_for_permit())
            assert not await wait_for_permit(monotonic() + 0.01)
            with semaphore.permit(monotonic() - 1) as has_permit:
                assert not has_permit
            in_line.cancel()
            await asyncio.sleep(0)
        let_in.cancel()  # after it was given the permit, but before it woke
        assert await wait_for_permit(monotonic() + 10)

    asyncio.run(main())


def test_an_answer_may_come_after_its_waiters_loop_has_closed():
    future = Future()
    assert asyncio.run(wait_async(future, monotonic() + 0.01)) is None
    future.set_result("late")
    assert wait(future, monotonic()) == "late"


def test_a_wait_may_be_longer_than_a_lock_allows():
    future = Future()
    Timer(0.01, future.set_result, args=["done"]).start()
    assert wait(future, monotonic() + 1e18) == "done"
