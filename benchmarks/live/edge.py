"""One edge: an HTTP server that sleeps for as long as the kind in the path would run, and can be broken."""

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from time import monotonic
from typing import Any, NamedTuple

from benchmarks.live.faulty import Faulty, HandlerFailed
from benchmarks.live.wire import HEALTH_PATH, HOST, read_head, write_head
from edgepick_client import DeadlinePassed, Reporter, TaskContext


class Call(NamedTuple):
    path: str
    headers: dict[str, str]
    abandoned: Callable[[], bool]


async def serve(edge: dict[str, Any], kinds: list[dict[str, Any]], port: int, target: str | None) -> None:
    """Takes "start", and then faults, until its input ends. It answers with when each took effect.

    With no `target` it has no reporter.
    """
    name, workers = edge["name"], edge.get("workers", 1)
    seconds = {f"/{kind['name']}": kind["run_ms"][name] / 1e3 for kind in kinds}
    permits, faulty = asyncio.Semaphore(workers), Faulty()

    async def work(call: Call) -> None:
        async with permits:
            if not target and call.abandoned():  # a reporter would skip it, so HAProxy is spared it too
                raise ConnectionAbortedError
            await faulty.run(seconds[call.path])

    def context(call: Call) -> TaskContext | None:
        return TaskContext.from_headers(call.headers) if edge["sharing"] == "deadline" else None

    async def respond(call: Call) -> tuple[str, dict[str, str]]:
        if await faulty.held_up() and call.abandoned():
            raise ConnectionAbortedError
        try:
            timed = None if call.path == HEALTH_PATH else await handlers[call.path](call)
        except DeadlinePassed:
            return "429 Too Many Requests", {}
        except HandlerFailed:
            return "500 Internal Server Error", {}
        return "200 OK", {"Timing": f"{timed.run_seconds} {timed.wait_seconds}"} if timed else {}

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):  # the caller gave up
            path, headers = await read_head(reader)
            status, headers = await respond(
                Call(path, headers, lambda: reader.at_eof() or writer.is_closing())
            )
            write_head(writer, f"HTTP/1.1 {status}", headers)

    print(json.dumps("ready"), flush=True)
    input()
    server = await asyncio.start_server(answer, HOST, port)
    started = monotonic()
    reporter = Reporter(target, name, workers=workers, address=f"http://{HOST}:{port}") if target else None
    # A wrapper for each kind, as a FIFO reporter has no other way to tell them apart.
    handlers = {path: reporter.timed(work, context=context) if reporter else work for path in seconds}
    with closing(server):
        print(started, flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            faulty.set(json.loads(line))
            print(monotonic(), flush=True)


if __name__ == "__main__":
    asyncio.run(serve(**json.loads(input())))
