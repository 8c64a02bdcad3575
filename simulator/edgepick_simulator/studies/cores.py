"""Runs jobs in a process for each core of this machine."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_simulator.studies.core_count import core_count
from edgepick_simulator.studies.store import Job, JobFunction


def _start_worker() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    os.dup2(2, 1)  # what a job prints is no part of a command's results


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Workers inherit the mask, so that only this process hears Ctrl-C, even while they start."""
    if sys.platform == "win32":  # which has no masks
        yield
    else:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Cores:
    def __init__(self) -> None:
        # Processes start only as jobs need them.
        self._pool = ProcessPoolExecutor(core_count(), multiprocessing.get_context("spawn"), _start_worker)

    def run(self, function: JobFunction, jobs: Mapping[int, Job]) -> Iterator[tuple[int, Any]]:
        """Each job's number and result, as they finish."""
        try:
            with _holding_ctrl_c():
                numbers = {self._pool.submit(function, job): number for number, job in jobs.items()}
            for future in as_completed(numbers):
                yield numbers.pop(future), future.result()
        except BrokenProcessPool:
            raise UserError("a worker process died, perhaps for lack of memory") from None

    def close(self) -> None:
        for process in list(self._pool._processes.values()):  # `kill_workers`, from Python 3.14
            process.kill()
        self._pool.shutdown()
