"""Runs jobs on a Dask cluster. Its workers need the same edgepick, and are sent the jobs' files."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from edgepick_policy.errors import UserError
from edgepick_policy.extras import install_line
from edgepick_policy.files import replacing
from edgepick_simulator.studies.store import Job, JobFunction, code_digest, file_digest

CONNECT_SECONDS = 10
_NEEDS = "every worker needs the same versions of edgepick and numpy as this machine"
_copies = ContextVar[Mapping[str, Path] | None]("copies", default=None)


def local_copy(path: str) -> Path:
    """Where the running job finds one of its "files"."""
    return (_copies.get() or {}).get(path, Path(path))


def _run_on_worker(function: JobFunction, job: Job, code: str, files: list[tuple[str, str, bytes]]) -> Any:
    from distributed import get_worker

    if code != code_digest():
        raise UserError(f"worker {get_worker().address} runs other code: {_NEEDS}")
    copies = {}
    for path, digest, contents in files:
        copy = copies[path] = Path(get_worker().local_directory, "edgepick", digest, Path(path).name)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy, private=True) as draft:
                draft.write_bytes(contents)
    token = _copies.set(copies)
    try:
        return function(job)
    finally:
        _copies.reset(token)


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UserError(f"--scheduler needs Dask: {install_line('dask')}") from None
        if not address.strip():  # Dask would start a cluster of its own
            raise UserError("--scheduler needs an address, such as tcp://HOST:8786")
        self._dask: Any = distributed
        self._files: dict[tuple[str, str], Any] = {}
        try:
            self._client = self._dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        if not self._client.nthreads():
            logging.getLogger(__name__).warning("The cluster has no workers yet. Jobs will wait for one.")

    def _file(self, path: str) -> Any:
        """Held by the scheduler, so that it is sent once and outlives any worker."""
        key = path, file_digest(path)
        if key not in self._files:
            with warnings.catch_warnings(action="ignore"):  # that the graph is large
                self._files[key] = self._client.submit(tuple, [*key, Path(path).read_bytes()], pure=False)
        return self._files[key]

    def run(self, function: JobFunction, jobs: Mapping[int, Job]) -> Iterator[tuple[int, Any]]:
        """Each job's number and result, as they finish."""
        numbers = {}
        for number, job in jobs.items():
            files = [self._file(path) for path in job.get("files", ())]
            future = self._client.submit(_run_on_worker, function, job, code_digest(), files, pure=False)
            numbers[future] = number
        try:
            for future in self._dask.as_completed(numbers, loop=self._client.loop):
                yield numbers.pop(future), future.result()
        except self._dask.KilledWorker:
            raise UserError("workers died on a job, perhaps for lack of memory") from None
        except self._dask.CancelledError:
            raise UserError("the Dask cluster was lost, or cancelled the jobs") from None
        except ImportError as error:
            raise UserError(f"a worker lacks what a job imports: {error}. Install it on each") from None
        except RuntimeError as error:
            if "deserialization" not in str(error):
                raise
            raise UserError(f"the cluster cannot load a job: the scheduler and {_NEEDS}") from None

    def close(self) -> None:
        self._client.close()
