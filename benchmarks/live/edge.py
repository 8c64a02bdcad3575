"""One edge: an HTTP server that sleeps for as long as the kind in the path would run."""

import asyncio
import json
import sys
from contextlib import closing, suppress
from typing import Any

from benchmarks.live.wire import read_head, write_head
from edgepick_client import DeadlinePassed, Reporter, TaskContext


async def serve(edge: dict[str, Any], kinds: list[dict[str, Any]], target: str | None) -> None:
    """Prints its port, and serves until its input ends. With no `target` it has no reporter."""
    name, workers = edge["name"], edge.get("workers", 1)
    seconds = {f"/{kind['name']}": kind["run_ms"][name] / 1e3 for kind in kinds}
    permits = asyncio.Semaphore(workers)

    async def work(path: str, headers: dict[str, str]) -> None:
        async with permits:
            await asyncio.sleep(seconds[path])

    def context(path: str, headers: dict[str, str]) -> TaskContext | None:
        return TaskContext.from_headers(headers) if edge["sharing"] == "deadline" else None

    reporter = Reporter(target, name, workers=workers) if target else None
    # A wrapper for each kind, as a FIFO reporter has no other way to tell them apart.
    handlers = {path: reporter.timed(work, context=context) if reporter else work for path in seconds}

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):  # the caller gave up
            path, headers = await read_head(reader)
            try:
                timed = await handlers[path](path, headers)
            except DeadlinePassed:
                write_head(writer, "HTTP/1.1 429 Too Many Requests", {})
            else:
                timing = {"Timing": f"{timed.run_seconds} {timed.wait_seconds}"} if timed else {}
                write_head(writer, "HTTP/1.1 200 OK", timing)

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(**json.loads(input())))
