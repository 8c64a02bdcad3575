"""Runs independent jobs on every core or on a Dask cluster, and keeps their results so that a run resumes.

A job is a dict that JSON can hold, and so is its result. A kept result is used again only for the same
function, the same job and the same edgepick. Whatever else a result depends on, put it in the job:

- List the paths of the files that it reads under "files". Their contents then count, and they are carried to
  a cluster's workers. Open each as `local_copy(path)`.
- For anything else, add a key of your own, such as a version.
- Where you cannot tell, set "temporary". The result then serves only to resume a run that did not finish.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from edgepick_simulator.studies.cluster import Cluster, local_copy
from edgepick_simulator.studies.cores import Cores
from edgepick_simulator.studies.store import Job, JobFunction, Store

__all__ = ["Job", "OnDone", "Runner", "job_runner", "local_copy", "run_jobs"]

OnDone = Callable[[int, bool], None]  # gets a job's number, and whether its result was kept from before
Runner = Callable[[JobFunction, Sequence[Job]], list[Any]]


def run_jobs(
    function: JobFunction,
    jobs: Sequence[Job],
    *,
    store: Path | None,
    scheduler: str | None = None,
    on_done: OnDone | None = None,
) -> list[Any]:
    """`function(job)` for each job, in the jobs' order. The function must be at the top of a module."""
    with job_runner(store=store, scheduler=scheduler, on_done=on_done) as run:
        return run(function, jobs)


@contextmanager
def job_runner(
    *, store: Path | None, scheduler: str | None = None, on_done: OnDone | None = None, fresh: bool = False
) -> Iterator[Runner]:
    """As `run_jobs`, for several rounds on the same workers. With `fresh`, no kept result is read."""
    kept, temporary = Store(store) if store else None, list[str]()
    workers: Cores | Cluster = Cores() if scheduler is None else Cluster(scheduler)
    with closing(workers):

        def run(function: JobFunction, jobs: Sequence[Job]) -> list[Any]:
            keys = [kept.key(function, job) for job in jobs] if kept else []
            results: dict[int, Any] = {}

            def finish(number: int, text: str, was_kept: bool) -> None:
                results[number] = json.loads(text)  # so that a new result is just like a kept one
                if on_done:
                    on_done(number, was_kept)

            for number, key in enumerate(keys):
                if jobs[number].get("temporary"):
                    temporary.append(key)
                if kept and not fresh and (text := kept.read(key)):
                    finish(number, text, True)
            left = {number: job for number, job in enumerate(jobs) if number not in results}
            for number, result in workers.run(function, left):
                text = json.dumps(result)
                # A file that was edited meanwhile may have been read in either state.
                if kept and kept.key(function, jobs[number]) == keys[number]:
                    kept.write(keys[number], text)
                finish(number, text, False)
            return [results[number] for number in range(len(jobs))]

        yield run
    if kept:
        kept.forget(temporary)
