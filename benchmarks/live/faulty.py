"""The ways in which an edge breaks while its process, and so its reporter, goes on."""

import asyncio
from typing import Literal

Fault = Literal["hang-inside", "hang-before", "error", "slow", "mend"]
_SLOWDOWN = 3


class HandlerFailed(Exception):
    pass


class Faulty:
    """An edge's present fault. What hangs goes on when the edge is mended."""

    def __init__(self) -> None:
        self._fault: Fault = "mend"
        self._mended = asyncio.Event()

    def set(self, fault: Fault) -> None:
        self._mended.set()
        self._fault, self._mended = fault, asyncio.Event()

    async def held_up(self) -> bool:
        """Awaited before the handler, and before a health check's answer."""
        return self._fault == "hang-before" and await self._mended.wait()

    async def run(self, seconds: float) -> None:
        """The handler's work."""
        if self._fault == "error":
            raise HandlerFailed
        if self._fault == "hang-inside":
            await self._mended.wait()
        await asyncio.sleep(seconds * (_SLOWDOWN if self._fault == "slow" else 1))
