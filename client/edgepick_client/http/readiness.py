"""Watches whether an edge's model server is up, loaded and answering."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from http import HTTPStatus
from math import exp
from time import monotonic

from edgepick_client.http.exchange import Unreachable
from edgepick_client.http.grpc_client import GrpcClient
from edgepick_client.http.http_client import HttpClient
from edgepick_client.http.upstream import Upstream

USUAL_PATHS = "/v2/health/ready", "/health"  # Triton, KServe and MLServer; vLLM and llama.cpp
_PERIOD_SECONDS = 0.2
# Some servers answer nothing else while they run a task, so a check may take as long as a few tasks do.
_PATIENCE_RUNS, _LEAST_PATIENCE_SECONDS, _FIRST_PATIENCE_SECONDS = 3.0, 0.5, 30.0
_RUN_MEMORY_SECONDS = 600.0
_NO_SUCH_CHECK = {*range(300, 400), 401, 403, 404, 405, 501}  # Triton says that it is not ready with 400
_log = logging.getLogger("edgepick")


class Readiness:
    def __init__(self, upstream: Upstream, paths: Sequence[str], http: HttpClient, grpc: GrpcClient) -> None:
        self.problem: str | None = "it has not been checked yet"
        self._upstream, self._paths, self._http, self._grpc = upstream, list(paths), http, grpc
        self.running: dict[object, float] = {}  # when each task that the server holds is due
        self._longest_run, self._longest_run_at = 0.0, 0.0

    def note_run(self, seconds: float, now: float) -> None:
        if seconds > self._longest_run * exp((self._longest_run_at - now) / _RUN_MEMORY_SECONDS):
            self._longest_run, self._longest_run_at = seconds, now

    async def check(self) -> None:
        began_at, problem, call = monotonic(), None, asyncio.ensure_future(self._is_ready())
        try:
            await self._wait_for(call)
            if not call.done():
                problem = f"it has not answered for {monotonic() - began_at:.1f} s"
            elif not call.result():
                problem = "it says that it is not ready"
        except Unreachable as error:
            problem = str(error)
        finally:
            call.cancel()
        if problem and (self.problem is None or (not self._longest_run_at and problem != self.problem)):
            _log.warning("taking no tasks until the model server is ready: %s", problem)
        elif self.problem and not problem:
            _log.info("the model server at %s is ready", self._upstream)
        self.problem = problem

    async def follow(self, tell: Callable[[bool], None]) -> None:
        while True:
            await self.check()
            tell(self.problem is None)
            await asyncio.sleep(_PERIOD_SECONDS)

    async def _wait_for(self, call: "asyncio.Future[bool]") -> None:
        """A silent server also has the benefit of the doubt while a task that it then held is not yet due."""
        patience = _PATIENCE_RUNS * self._longest_run or _FIRST_PATIENCE_SECONDS
        await asyncio.wait([call], timeout=max(patience, _LEAST_PATIENCE_SECONDS))
        held = dict(self.running)
        while not call.done() and any(
            task in self.running and due > monotonic() for task, due in held.items()
        ):
            await asyncio.wait([call], timeout=_PERIOD_SECONDS / 2)

    async def _is_ready(self) -> bool:
        """A server with no health check is ready if it answers at all."""
        if not self._upstream.speaks_http:
            return await self._grpc.is_ready(self._upstream)
        for path in self._paths:
            status = await self._http.status_of(self._upstream, path)
            if status not in _NO_SUCH_CHECK:
                self._paths.sort(key=path.__ne__)  # so that it is asked first from now on
                return status < HTTPStatus.BAD_REQUEST
        return True
