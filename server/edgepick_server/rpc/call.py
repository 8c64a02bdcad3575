"""What the handlers need of a transport."""

from typing import Protocol


class Call(Protocol):
    """One call in progress. grpcio's own context fits, so no call pays for a wrapper."""

    def peer(self) -> str:
        """Names the connection."""

    def time_remaining(self) -> float | None:
        """Seconds until the caller gives up, if it has said."""

    async def read(self) -> object:
        """A stream's next message, as bytes. Anything else means that there are no more."""

    async def write(self, message: bytes, /) -> None:
        """Sends a message on a stream."""
