"""The reporter as a deadline queue."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from heapq import heappop, heappush
from math import inf
from random import Random
from threading import Event

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_client import DeadlinePassed, Reporter, TaskContext
from edgepick_client.edge.active_task import ActiveTask
from edgepick_client.edge.deadline_queue import DeadlineQueue
from edgepick_client.edge.run_time import MAX_KINDS, RunTime, RunTimes
from edgepick_policy.model.placement import Place, Placement, Reason, on_edge
from fleets import episode_of, play, task
from scripted_service import eventually

SET_ASIDE = Placement(Place.EDGE, 0, Reason.CROWDED_OUT)


def end_times(arrivals, workers):
    """Of each (time, context), whose work is its seconds. None for a task that is skipped."""
    queue, numbers, running, ends = DeadlineQueue(workers), {}, [], [None] * len(arrivals)

    def start_next(now):
        if len(running) < workers and (started := queue.take(now)):
            ends[numbers[started]] = now + started.seconds
            heappush(running, now + started.seconds)

    for number, (now, context) in enumerate([*arrivals, (inf, None)]):
        while running and running[0] <= now:
            start_next(heappop(running))
        if context:
            run_time = RunTime()
            run_time.add(1, 1)
            numbers[arrived := ActiveTask(context, run_time, now)] = number
            queue.add(arrived, now)
            start_next(now)
    return ends


@pytest.mark.parametrize("seed", range(30))
def test_it_picks_as_the_simulators_deadline_edge_does(seed):
    rng = Random(seed)
    workers = rng.randint(1, 3)
    kinds = [{"importance": rng.choice([1, 1, 5, 20]), "may_drop": rng.random() < 0.6} for _ in range(4)]
    arrivals, tasks, placements = [], [], []
    for at in sorted(rng.uniform(0, 60 / workers) for _ in range(100)):
        kind, work, deadline = rng.randrange(4), rng.uniform(0.1, 2), rng.uniform(0.5, 6)
        set_aside = not kinds[kind]["may_drop"] and rng.random() < 0.1
        arrivals.append((at, TaskContext(0 if set_aside else deadline, work=work, **kinds[kind])))
        tasks.append(task(at, work=work, deadline=deadline, kind=kind))
        placements.append(SET_ASIDE if set_aside else on_edge(0))
    edge = {"sharing": "deadline", "workers": workers}
    _, results = play(episode_of(tasks, edges=[edge], kinds=kinds), placements)
    simulated = [None if result["skipped"] else pytest.approx(result["left_edge"]) for result in results]
    assert end_times(arrivals, workers) == simulated


@pytest.fixture
def reporter(service):
    with Reporter(service.target, "gpu", workers=1, period_seconds=0.01) as reporter:
        yield reporter


def wrapped(reporter, handler):
    """Its first argument is the task's context."""
    return reporter.wrap(handler, context=lambda context, *_: context)


def order_run(reporter, clock, **contexts):
    """The tasks arrive while the worker is busy, and each is known to take 10 s for a unit of work."""
    order = []

    async def work(context, name, gate=None):
        await (gate.wait() if gate else asyncio.sleep(0))
        clock.advance(0 if gate else 10 * (context.work if context else 1))
        order.append(name)

    async def main(handle):
        await handle(TaskContext(1000), "teacher")
        gate = asyncio.Event()
        calls = [handle(None, "hog", gate), *(handle(context, name) for name, context in contexts.items())]
        asyncio.get_running_loop().call_later(0.01, gate.set)
        await asyncio.gather(*calls, return_exceptions=True)

    asyncio.run(main(wrapped(reporter, work)))
    return order[2:]


def test_the_task_due_first_goes_first_and_late_ones_are_skipped_or_go_last(reporter, clock):
    contexts = {
        "set_aside": TaskContext(0),
        "hopeless": TaskContext(25, work=3),
        "skipped": TaskContext(19, may_drop=True),
        "patient": TaskContext(500),
        "urgent": TaskContext(15),
    }
    assert order_run(reporter, clock, **contexts) == ["urgent", "patient", "set_aside", "hopeless"]


@pytest.mark.parametrize(("seconds_left", "order"), [(19, ["alarm", "frame"]), (21, ["frame", "alarm"])])
def test_the_more_important_goes_first_only_if_both_cannot_be_in_time(reporter, clock, seconds_left, order):
    contexts = {"frame": TaskContext(15), "alarm": TaskContext(seconds_left, importance=20)}
    assert order_run(reporter, clock, **contexts) == order


def test_a_task_with_no_context_keeps_its_place(reporter, clock):
    contexts = {"a": TaskContext(900), "b": TaskContext(800), "plain": None, "c": TaskContext(100)}
    assert order_run(reporter, clock, **contexts) == ["b", "a", "plain", "c"]


def test_a_waiting_task_is_skipped_while_the_worker_is_still_busy(reporter):
    began, release = Event(), Event()
    handle = wrapped(reporter, lambda _: began.set() or release.wait(60))
    awaitable = wrapped(reporter, asyncio.sleep)
    with ThreadPoolExecutor(1) as pool:
        hog = pool.submit(handle, None)
        began.wait(60)
        with pytest.raises(DeadlinePassed):
            handle(TaskContext(0.02, may_drop=True))
        with pytest.raises(DeadlinePassed):
            asyncio.run(awaitable(TaskContext(0.02, may_drop=True)))
        assert not hog.done()
        release.set()


def test_reports_say_deadline_once_told_and_leave_out_what_was_passed_over(service, reporter, clock):
    assert eventually(lambda: service.reports)[0].sharing == pb.SHARING_FIFO

    async def work(context, gate=None):
        await gate.wait() if gate else clock.advance(10)

    async def main(handle):
        await handle(TaskContext(100))
        gate = asyncio.Event()
        calls = [asyncio.create_task(handle(TaskContext(left), gate)) for left in (100, 0, 5, 100)]
        await asyncio.sleep(0)
        count = len(service.reports)
        report = eventually(lambda: service.reports[count + 1 :])[0]
        gate.set()
        await asyncio.gather(*calls)
        return report

    report = asyncio.run(main(wrapped(reporter, work)))
    assert (report.sharing, report.load) == (pb.SHARING_DEADLINE, 2)
    assert report.queued_seconds == pytest.approx(20)


def test_cancelled_tasks_free_their_places(service, reporter):
    async def work(context, gate):
        return await gate.wait()

    async def main(handle):
        gate = asyncio.Event()
        contexts = [None, TaskContext(100), TaskContext(0), None, TaskContext(200, may_drop=True)]
        calls = [asyncio.create_task(handle(context, gate)) for context in contexts]
        await asyncio.sleep(0)
        for call in calls:  # the first is running, and hands its worker to one that is cancelled too
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        gate.set()
        return await asyncio.wait_for(handle(TaskContext(0), gate), 60)

    assert asyncio.run(main(wrapped(reporter, work)))
    reporter.close()
    assert service.reports[-1].load == 0


def runs(handle, count, seconds, **context):
    """Whether each of some tasks ran. They have 5 s left."""
    ran = []
    for _ in range(count):
        try:
            ran.append(handle(TaskContext(5, may_drop=True, **context), seconds) is None)
        except DeadlinePassed:
            ran.append(False)
    return ran


def test_an_estimate_that_is_too_high_is_put_right_and_harms_no_other_kind(reporter, clock):
    handle = wrapped(reporter, lambda _, seconds: clock.advance(seconds))
    for _ in range(9):
        handle(TaskContext(1000), 60)
    assert runs(handle, 1, 1, kind="other") == [True]
    assert runs(handle, 10, 1) == [False] * 4 + [True] * 6


def test_a_kind_that_really_is_too_slow_is_tried_ever_more_rarely(reporter, clock):
    handle = wrapped(reporter, lambda _, seconds: clock.advance(seconds))
    assert 3 <= sum(runs(handle, 300, 60)) <= 8


def test_only_the_latest_kinds_are_remembered():
    run_times = RunTimes()
    stale, fresh = run_times.of("stale"), run_times.of("fresh")
    for number in range(MAX_KINDS):
        run_times.of(str(number))
        assert run_times.of("fresh") is fresh
    assert run_times.of("stale") is not stale
