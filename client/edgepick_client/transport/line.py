"""Keeps a channel to the service, and replaces it when it fails.

A new channel connects at once, where an old one would back off or trust a dead connection. But one that times
out may only be slow to connect, so it goes on trying beside the new ones, and the first to connect is kept.
"""

from collections.abc import Callable
from threading import Thread
from typing import TypeVar

from edgepick_client.transport.interface import CallError, Cause, Channel, Dialer

_CONNECT_SECONDS = 30.0  # room for a few dead name servers, and then TLS over a satellite
_Reply = TypeVar("_Reply")


class _SlowAttempt:
    """A channel that is given longer to connect. It is closed if it fails."""

    def __init__(self, channel: Channel) -> None:
        self.channel, self.has_connected, self.has_failed = channel, False, False
        Thread(target=self._connect, name="edgepick-connect", daemon=True).start()

    def _connect(self) -> None:
        try:
            self.channel.connect(_CONNECT_SECONDS)
        except CallError:
            self.channel.close()
            self.has_failed = True
        else:
            self.has_connected = True


class Line:
    """For one thread at a time. `on_change` gets each later channel, before the one it replaces is closed."""

    def __init__(self, dialer: Dialer, on_change: Callable[[Channel], None] = lambda _: None) -> None:
        self.channel = dialer.dial()
        self._dialer, self._on_change = dialer, on_change
        self._has_connected = False
        self._slow: _SlowAttempt | None = None

    def call(self, send: Callable[[Channel], _Reply]) -> _Reply:
        """Makes one call. If its CallError may be the channel's fault, the next call has another channel."""
        if self._slow and self._slow.has_connected:
            self._change_to(self._slow.channel, has_connected=True).close()
            self._slow = None
        try:
            reply = send(self.channel)
        except CallError as failure:
            if failure.cause in (Cause.OVERLOADED, Cause.INVALID_REQUEST, Cause.TOKEN_REFUSED):
                self._note_connected()
            else:
                self._redial(may_be_connecting=failure.cause is Cause.TIMED_OUT and not self._has_connected)
            raise
        self._note_connected()
        return reply

    def close(self) -> None:
        self._end_slow_attempt()
        self.channel.close()

    def _note_connected(self) -> None:
        self._has_connected = True
        self._end_slow_attempt()

    def _redial(self, *, may_be_connecting: bool) -> None:
        old = self._change_to(self._dialer.dial(), has_connected=False)
        if may_be_connecting and (self._slow is None or self._slow.has_failed):
            self._slow = _SlowAttempt(old)
        else:
            old.close()

    def _change_to(self, channel: Channel, *, has_connected: bool) -> Channel:
        """Gives the old channel."""
        old, self.channel, self._has_connected = self.channel, channel, has_connected
        self._on_change(channel)
        return old

    def _end_slow_attempt(self) -> None:
        if self._slow:
            self._slow.channel.close()
            self._slow = None
