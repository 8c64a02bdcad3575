"""A site on a virtual clock: the real service in this process, with very simple edges and devices."""

import heapq
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import NamedTuple

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from servers import InProcess

LOCAL = ""
REPORT_SECONDS = 0.1


@dataclass
class Machine:
    """An edge, or a device's processor, with one first-in, first-out queue."""

    seconds: float  # for a unit of work
    workers: int = 1
    fault: str = ""  # "error", or "hang", which loses a task on its way in
    reports: bool = True
    counts_arrivals: bool = True
    kinds: tuple = ()
    arrivals: int = 0
    ends: list = field(default_factory=list)

    def run(self, at, seconds):
        """Gives when the task ends."""
        self.ends = sorted(end for end in self.ends if end > at)
        start = self.ends[-self.workers] if len(self.ends) >= self.workers else at
        self.ends.append(start + seconds)
        return start + seconds


class Attempt(NamedTuple):
    at: float
    device: str
    place: str | None  # None if it was given up
    failed: bool
    delay: float
    decision: pb.DecideResponse


class VirtualSite:
    def __init__(self, edges, local_seconds=None, seed=0, noise=0.0):
        """`local_seconds` is None where devices can run nothing."""
        self.server, self.edges, self.now = InProcess(load_policy("default")), edges, 0.0
        self.local_seconds, self.processors = local_seconds, {}
        self.network_seconds = lambda device, edge, bits: 0.002 + bits / 1e8
        self.fails = lambda device, place, task: False
        self.edit_query = self.edit_outcome = lambda message: None
        self.dice, self._noise = Random(seed), noise
        self._batching = Random(seed)  # apart, so that two sites with one seed get the same tasks
        self._events, self._serials = [], count()
        self._later(0.0, self._report)

    def play(self, seconds, rate, devices=10, **task):
        """Tasks come at random, from each of `devices`, a count or a list. Gives those that came."""
        names = [f"device-{n}" for n in range(devices)] if isinstance(devices, int) else devices
        end, attempts = self.now + seconds, []
        while (at := self.now + self.dice.expovariate(rate)) < end:
            self.wait_until(at)
            attempts.append(self.ask(self.dice.choice(names), **task))
        self.wait_until(end)
        return attempts

    def wait_until(self, moment):
        while self._events[0][0] <= moment:
            self.now, _, action = heapq.heappop(self._events)
            action()
        self.now = moment

    def ask(self, device, **fields):
        task = pb.Task(**{"kind": "detect", "size_bits": 1e5, "cycles": 1, "deadline_seconds": 0.5} | fields)
        processor = self.processors.setdefault(device, Machine(self.local_seconds))
        request = pb.DecideRequest(
            device_id=device, task_id=f"t{next(self._serials)}", task=task, site_edges=True
        )
        request.device.cannot_run = processor.seconds is None
        request.device.compute_wait_seconds = max([self.now, *processor.ends]) - self.now
        for name, edge in self.edges.items():
            if not edge.reports:
                request.edges.add(edge_id=name)
        self.edit_query(request)
        decision = self.server.decide(request, self.now)
        if decision.placement not in (pb.PLACEMENT_LOCAL, pb.PLACEMENT_EDGE):
            return Attempt(self.now, device, None, True, 0.0, decision)
        outcome = pb.Outcome(decision_id=decision.decision_id, device_id=device, placement=decision.placement)
        outcome.edge_id = decision.edge_id
        self._run(self.edges.get(decision.edge_id, processor), task, outcome)
        attempt = Attempt(self.now, device, decision.edge_id, outcome.failed, outcome.delay_seconds, decision)
        # As the SDK does, it keeps what is no news for its next batch.
        outcome.age_seconds = 0 if outcome.failed or decision.trial else self._batching.uniform(0, 0.5)
        sent_at = self.now + outcome.delay_seconds + outcome.age_seconds
        if self.edit_outcome(outcome) is not False:
            self._later(sent_at, lambda: self.server.report_outcomes(outcome, now=self.now))
        return attempt

    def _run(self, machine, task, outcome):
        device, place = outcome.device_id, outcome.edge_id
        network = self.network_seconds(device, place, task.size_bits) if place else 0.0
        if machine.fault == "hang":
            outcome.failed, outcome.delay_seconds = True, 2 * task.deadline_seconds
            return
        machine.arrivals += 1
        if machine.fault == "error" or self.fails(device, place, task):
            outcome.failed, outcome.delay_seconds = True, network
            return
        seconds = machine.seconds * task.cycles * self.dice.lognormvariate(0, self._noise)
        outcome.delay_seconds = machine.run(self.now + network, seconds) - self.now
        outcome.run_seconds, outcome.network_seconds = seconds, network

    def _report(self):
        for name, edge in self.edges.items():
            if edge.reports:
                report = pb.ReportLoadRequest(edge_id=name, workers=edge.workers, sharing=pb.SHARING_FIFO)
                report.load, report.address = sum(end > self.now for end in edge.ends), f"http://{name}"
                report.kinds.extend(edge.kinds)
                if edge.counts_arrivals:
                    report.arrivals = edge.arrivals
                self.server.report_load(report, self.now)
        self._later(self.now + REPORT_SECONDS, self._report)

    def _later(self, at, action):
        heapq.heappush(self._events, (at, next(self._serials), action))


def count_at(attempts, place):
    return sum(attempt.place == place for attempt in attempts)


def share_at(attempts, place):
    return count_at(attempts, place) / len(attempts)


def mean_cost(attempts, deadline=0.5):
    costs = [2 * deadline if each.failed or each.delay > deadline else each.delay for each in attempts]
    return sum(costs) / len(costs)
