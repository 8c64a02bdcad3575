import asyncio
from threading import Timer
from time import monotonic

from edgepick_client.promise import Promise
from edgepick_client.semaphore import Gate


def test_threads_and_asyncio_tasks_hold_a_gates_one_place_in_turn():
    gate, inside, crowds = Gate(1), [], []

    def in_thread():
        for _ in range(300):
            with gate.turn():
                crowds.append(len(inside))

    async def in_task():
        for _ in range(300):
            async with gate.turn():
                crowds.append(len(inside))
                inside.append("task")
                await asyncio.sleep(0)
                inside.pop()

    async def main():
        async with asyncio.timeout(30):
            await asyncio.gather(in_task(), in_task(), asyncio.to_thread(in_thread))

    asyncio.run(main())
    assert crowds == [0] * 900


def test_a_waiter_that_gives_up_or_is_cancelled_takes_no_place_with_it():
    gate = Gate(1)

    async def wait_for_turn(until=None):
        async with gate.turn(until) as has_turn:
            return has_turn

    async def main():
        async with gate.turn():
            in_line, let_in = asyncio.create_task(wait_for_turn()), asyncio.create_task(wait_for_turn())
            assert not await wait_for_turn(monotonic() + 0.01)
            with gate.turn(monotonic() - 1) as has_turn:
                assert not has_turn
            in_line.cancel()
            await asyncio.sleep(0)
        let_in.cancel()  # after it was given the place, but before it woke
        assert await wait_for_turn(monotonic() + 10)

    asyncio.run(main())


def test_an_answer_may_come_after_its_waiters_loop_has_closed():
    promise = Promise()
    assert asyncio.run(promise.wait_async(monotonic() + 0.01)) is None
    promise.keep("late")
    assert promise.wait(monotonic()) == "late"


def test_a_wait_may_be_longer_than_a_lock_allows():
    promise = Promise()
    Timer(0.01, promise.keep, args=["kept"]).start()
    assert promise.wait(monotonic() + 1e18) == "kept"
