"""Waits for a future until a monotonic time. Each function gives None if that time comes first."""

import asyncio
from concurrent import futures
from contextlib import suppress
from functools import partial
from threading import TIMEOUT_MAX
from time import monotonic

from edgepick_client.values import Value


def wait(future: futures.Future[Value], until: float | None) -> Value | None:
    try:
        return future.result(None if until is None else min(until - monotonic(), TIMEOUT_MAX))
    except futures.TimeoutError:
        return None


async def wait_async(future: futures.Future[Value], until: float | None) -> Value | None:
    """`asyncio.wrap_future` would cancel the future when the waiter gives up, and fail on a closed loop."""
    if future.done():
        return future.result()
    loop = asyncio.get_running_loop()
    waiter = loop.create_future()
    future.add_done_callback(partial(_wake_from_thread, waiter))
    timer = None if until is None else loop.call_later(until - monotonic(), _wake, waiter)
    try:
        await waiter
    finally:
        if timer:
            timer.cancel()
    try:
        return future.result(0)
    except futures.TimeoutError:
        return None


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


def _wake_from_thread(waiter: asyncio.Future[None], _: object) -> None:
    with suppress(RuntimeError):  # the waiter gave up, and its loop has since closed
        waiter.get_loop().call_soon_threadsafe(_wake, waiter)
