"""An edge worker: a small TCP server whose handler is wrapped by the reporter."""

import asyncio
import struct
from contextlib import closing
from multiprocessing.connection import Connection

from plan import IMAGE_BYTES, Machine
from work import find_outlines

from edgepick_client import Reporter

TIMING = struct.Struct("!dd")  # run and wait seconds, ahead of each result


def run_edge(parent: Connection, target: str, machine: Machine) -> None:
    """Sends the parent its port, and serves until the parent closes the pipe."""
    with Reporter(target, machine.name, workers=1) as reporter:
        asyncio.run(_serve(parent, reporter, machine))


async def _serve(parent: Connection, reporter: Reporter, machine: Machine) -> None:
    @reporter.timed
    async def handle(image: bytes) -> bytes:
        return await asyncio.to_thread(find_outlines, image, machine.run_seconds)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            timed = await handle(await reader.readexactly(IMAGE_BYTES))
            writer.write(TIMING.pack(timed.run_seconds, timed.wait_seconds) + timed.value)

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        parent.send(server.sockets[0].getsockname()[1])
        await asyncio.to_thread(parent.poll, None)
