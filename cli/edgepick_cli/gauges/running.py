"""Estimates how many tasks are running, for a server that counts only the time that ended tasks ran."""

from collections import deque

_WINDOW_SECONDS = 1.0  # several readings, as the count moves only when a task ends


class RunningTasks:
    """By Little's law, the seconds run in each second are the mean number of tasks running."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._counts: deque[tuple[float, float]] = deque()  # when, and the seconds run until then

    def estimate(self, run_seconds: float, waiting: float, now: float) -> float:
        counts = self._counts
        if counts and run_seconds < counts[-1][1]:  # the server has restarted
            counts.clear()
        counts.append((now, run_seconds))
        while len(counts) > 1 and counts[1][0] <= now - _WINDOW_SECONDS:
            counts.popleft()
        if waiting:  # so no worker is free
            return self._workers
        then, earlier = counts[0]
        return min((run_seconds - earlier) / (now - then), self._workers) if now > then else 0.0
