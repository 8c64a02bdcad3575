"""As much HTTP/1.1 as the fleet needs: one call on each connection, and no use of answers' bodies."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus

HOST = "127.0.0.1"
HEALTH_PATH = "/health"


@contextmanager
def reserved_port() -> Iterator[int]:
    """While its server is dead, it refuses connections, and no other program is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def write_head(writer: asyncio.StreamWriter, first_line: str, headers: dict[str, str]) -> None:
    fields = {"Content-Length": "0", "Connection": "close"} | headers
    lines = [first_line, *(f"{name}: {value}" for name, value in fields.items()), "", ""]
    writer.write("\r\n".join(lines).encode())


async def read_head(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    """A request's path or a response's status, and the headers with their names in lower case."""
    first_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    fields = (line.partition(":") for line in lines)
    return first_line.split()[1], {name.lower(): value.strip() for name, _, value in fields}


async def post(
    port: int, path: str, headers: dict[str, str], body: bytes = b""
) -> tuple[HTTPStatus, dict[str, str]]:
    reader, writer = await asyncio.open_connection(HOST, port)
    with closing(writer):
        write_head(
            writer, f"POST {path} HTTP/1.1", headers | {"Host": "edge", "Content-Length": str(len(body))}
        )
        writer.write(body)
        status, headers = await read_head(reader)
        await reader.readexactly(int(headers.get("content-length", 0)))  # or the call would seem abandoned
    return HTTPStatus(int(status)), headers
