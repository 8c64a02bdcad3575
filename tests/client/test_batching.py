"""The reporter in front of a server that batches."""

import asyncio
from contextlib import ExitStack
from heapq import heappop, heappush
from math import inf
from random import Random

import pytest

from edgepick_client import InvalidQuery, Reporter, TaskContext
from edgepick_client.edge.run_time import RunTimes
from edgepick_client.edge.workers import Workers
from edgepick_client.estimates.batch_increment import BatchIncrement
from edgepick_policy.model.placement import on_edge
from fleets import episode_of, play, task
from scripted_service import eventually


class Site:
    """Workers on a clock that the test moves. Tasks have numbers, in order of arrival."""

    def __init__(self, clock, *arguments):
        self.clock, self.workers, self.run_times = clock, Workers(*arguments), RunTimes()
        self.tasks, self._stays, self._begun = [], [], set()

    def arrive(self, count=1, seconds_left=1000, **context):
        """Gives those that then start."""
        for _ in range(count):
            self._stays.append(stay := ExitStack())
            self.tasks.append(
                stay.enter_context(self.workers.admit(TaskContext(seconds_left, **context), self.run_times))
            )
        return self.started()

    def started(self):
        """Since it was last asked."""
        turns = {number: each.turn for number, each in enumerate(self.tasks) if number not in self._begun}
        numbers = [number for number, turn in turns.items() if turn.done() and turn.result()]
        for number in numbers:
            self.workers.begin(self.tasks[number])
        self._begun.update(numbers)
        return numbers

    def end(self, numbers, after=0):
        self.clock.advance(after)
        timings = []
        for number in numbers:
            timings.append(self.workers.finish(self.tasks[number], None))
            self.abandon(number)
        return timings

    def abandon(self, number):
        self._stays[number].close()


@pytest.mark.parametrize("seed", range(20))
def test_it_forms_the_batches_that_the_simulator_does(clock, monkeypatch, seed):
    monkeypatch.setattr("edgepick_client.edge.batch._OPEN_SECONDS", -1)  # its server never waits
    rng, clock.now = Random(seed), 0.0
    workers, max_batch = rng.randint(1, 2), rng.randint(2, 5)
    kinds = [{"importance": rng.choice([1, 1, 5]), "may_drop": rng.random() < 0.6} for _ in range(3)]
    site, running, ends = Site(clock, workers, max_batch, 0.3), [], [None] * 80
    for kind in range(3):
        site.run_times.of(str(kind)).add(1, 1)
        site.run_times.of(str(kind)).take_trial = lambda: False
    times = sorted(rng.uniform(0, 30 / workers) for _ in ends)
    drawn = [(at, rng.randrange(3), rng.uniform(0.1, 2), rng.uniform(0.5, 6)) for at in times]

    def run(batch):
        if works := [site.tasks[number].work for number in batch]:
            heappush(running, (clock.now + max(works) + 0.3 * (sum(works) - max(works)), batch))

    for at, kind, work, deadline in [*drawn, (inf, None, 0, 0)]:
        while running and running[0][0] <= at:
            clock.now, batch = heappop(running)
            site.end(batch)
            for number in batch:
                ends[number] = clock.now
            run(site.started())
        if at < inf:
            clock.now = at
            run(site.arrive(1, deadline, kind=str(kind), work=work, **kinds[kind]))

    tasks = [task(at, work=work, deadline=deadline, kind=kind) for at, kind, work, deadline in drawn]
    edge = {"sharing": "deadline", "workers": workers, "max_batch": max_batch, "batch_increment": 0.3}
    _, results = play(episode_of(tasks, edges=[edge], kinds=kinds), on_edge(0))
    assert ends == [None if result["skipped"] else pytest.approx(result["left_edge"]) for result in results]


def test_a_burst_joins_a_batch_that_has_only_just_started(clock):
    site = Site(clock, 1, 3)
    assert site.arrive() == [0]
    clock.advance(0.001)
    assert (site.arrive(kind="other"), site.arrive()) == ([], [2])
    clock.advance(0.1)
    assert site.arrive() == []


def test_splits_are_batched_and_timed_apart(clock):
    site = Site(clock, 1, 8)
    assert site.arrive() + site.arrive(2, split="late") + site.arrive() == [0, 3]
    site.end([0, 3], after=12.5)
    assert site.started() == [1, 2]
    site.end([1, 2], after=1.25)
    assert [site.run_times.of("", split).seconds(1) for split in ("", "late")] == pytest.approx([10, 1])


def test_a_task_is_given_its_time_alone_and_the_rest_as_waiting(clock):
    site = Site(clock, 1, 8, 0.5)
    timings = site.end(site.arrive(work=4) + site.arrive(2), after=10)  # 8 + (2 + 2) / 2
    assert [each.run_seconds for each in timings] == pytest.approx([8, 2, 2])
    assert [each.wait_seconds for each in timings] == pytest.approx([2, 8, 8])


def test_a_worker_is_free_once_all_of_its_batch_has_ended_or_been_abandoned(clock):
    site = Site(clock, 1, 2)
    assert site.arrive(4) == [0, 1]
    site.end([0], after=1)
    assert site.started() == []
    site.abandon(1)
    assert site.started() == [2, 3]


def test_each_kind_learns_its_own_increment(clock):
    site, last = Site(clock, 1, 8), {}
    for size in [1, 4, 2, 8] * 2:
        for kind, increment in ("cheap", 0.1), ("dear", 0.9):
            last[kind] = site.end(site.arrive(size, kind=kind), after=2 * (1 + increment * (size - 1)))[0]
    assert [timed.run_seconds for timed in last.values()] == pytest.approx([2, 2])
    assert 0.1 < site.workers.batching.increment < 0.9


def test_the_increment_outlasts_noise_a_cold_start_a_change_of_speed_and_full_batches():
    rng, increment = Random(0), BatchIncrement()
    increment.add(1, 50)
    for alone, sizes in (1, range(1, 9)), (3, range(1, 9)), (1, [8]):
        for _ in range(40):
            size = rng.choice(sizes)
            increment.add(size, alone * (1 + 0.2 * (size - 1)) * rng.gauss(1, 0.05))
        assert increment.share == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize(("seconds", "share"), [(0.9, 0), (4, 1), (100, 1)])
def test_the_increment_stays_from_0_to_1(seconds, share):
    increment = BatchIncrement()
    for _ in range(3):
        increment.add(2, 1)
        increment.add(8, seconds)
    assert increment.share == share


def test_places_are_filled_one_by_one_while_batches_are_seen_to_end_apart(clock):
    site = Site(clock, 1, 4, 0.5)

    def newcomer_starts():
        first = site.arrive()
        clock.advance(1)
        second = site.arrive()
        timings = site.end(first, after=1)
        site.end(second or site.started(), after=1)
        return bool(second), pytest.approx(timings[0].run_seconds)

    for _ in range(3):
        assert newcomer_starts() == (False, 2)
        for number in site.arrive(3):
            site.end([number], after=1)
    assert newcomer_starts() == (True, 2 / 1.25)  # it had 1.5 tasks running, on average
    running = site.arrive(5)
    assert len(running) == 4
    site.end(running, after=1)
    site.end(site.started(), after=1)
    for _ in range(2):
        site.end(site.arrive(3), after=1)
    assert newcomer_starts() == (False, 2)


def test_a_server_that_starts_the_first_task_alone_is_not_taken_to_batch_continuously(clock):
    site = Site(clock, 1, 4)
    for _ in range(5):
        first, *rest = site.arrive(4)
        site.end([first], after=1)
        site.end(rest, after=1.5)
    assert not site.workers.batching.is_continuous


@pytest.mark.parametrize(("stated", "reported"), [(None, 0.1), (0.6, 0.6)])
def test_reports_give_the_batching_and_the_price(service, clock, stated, reported):
    async def main(reporter):
        handle = reporter.wrap(asyncio.Event.wait)
        for size in [1, 4] * 3:
            done = asyncio.Event()
            calls = asyncio.gather(*(handle(done) for _ in range(size)))
            await asyncio.sleep(0)
            clock.advance(1 + 0.1 * (size - 1))
            done.set()
            await calls

    settings = {"max_batch": 4, "batch_increment": stated, "price_per_hour": 2.5}
    with Reporter(service.target, "gpu", workers=1, **settings) as reporter:
        assert eventually(lambda: service.reports)[0].HasField("batch_increment") == bool(stated)
        asyncio.run(main(reporter))
    last = service.reports[-1]
    assert (last.max_batch, last.batch_increment, last.price_per_hour) == (4, pytest.approx(reported), 2.5)


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_batch", 0), ("max_batch", 2.5), ("batch_increment", 1.1), ("price_per_hour", -1)],
)
def test_a_bad_setting_is_named(service, name, value):
    with pytest.raises(InvalidQuery, match=f"^{name}: must be"):
        Reporter(service.target, "gpu", workers=1, **{name: value})
