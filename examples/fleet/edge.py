"""An edge worker: a small TCP server whose handler is behind the reporter's deadline queue."""

import asyncio
import json
import socket
import struct
from contextlib import closing
from multiprocessing.connection import Connection

from plan import IMAGE_BYTES, Machine
from work import find_outlines

from edgepick_client import DeadlinePassed, Reporter, TaskContext

TIMING = struct.Struct("!dd")  # run and wait seconds, ahead of each result
SKIPPED, DONE = b"-", b"+"  # the first byte of a reply, where HTTP would have 429 or 200


def run_edge(parent: Connection, target: str, machine: Machine) -> None:
    """Tells the parent that it is ready, and serves until the parent closes the pipe."""
    listener = socket.create_server(("127.0.0.1", 0))
    address = "{}:{}".format(*listener.getsockname())
    with Reporter(target, machine.name, workers=1, address=address) as reporter:
        asyncio.run(_serve(parent, listener, reporter, machine))


async def _serve(parent: Connection, listener: socket.socket, reporter: Reporter, machine: Machine) -> None:
    async def work(headers: dict[str, str], image: bytes) -> bytes:
        return await asyncio.to_thread(find_outlines, image, machine.run_seconds)

    handle = reporter.timed(work, context=lambda headers, image: TaskContext.from_headers(headers))

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            headers, image = json.loads(await reader.readline()), await reader.readexactly(IMAGE_BYTES)
            try:
                timed = await handle(headers, image)
            except DeadlinePassed:
                writer.write(SKIPPED)
            else:
                writer.write(DONE + TIMING.pack(timed.run_seconds, timed.wait_seconds) + timed.value)

    async with await asyncio.start_server(answer, sock=listener):
        parent.send(None)
        await asyncio.to_thread(parent.poll, None)
