"""Reports each reading of an edge's page to the service."""

import logging
import signal
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from http.client import HTTPException
from threading import Thread
from time import monotonic, sleep

from edgepick_cli.gauges.page import TIMEOUT_SECONDS, GaugeError
from edgepick_cli.gauges.reader import Reader, Reading
from edgepick_client.edge.load_sender import SILENT_PERIODS, LoadSender

_LEAST_PATIENCE_SECONDS = 0.3  # well inside the second after which an edge may be taken for silent
_MOST_NOTES = 100  # bounds the output, should a label take ever new values
_log = logging.getLogger("edgepick")


class Relay:
    """The service dates a load by its arrival, so repeating a reading would pass it off as new.

    Reports from a slow page come seldom, and state a longer period so that the edge is not taken for silent.
    """

    def __init__(self, reader: Reader, sender: LoadSender, period_seconds: float) -> None:
        self._reader, self._sender, self._period_seconds = reader, sender, period_seconds
        self._patience_seconds = max(period_seconds, _LEAST_PATIENCE_SECONDS)
        self._last = Reading(0.0, None, [])
        self._is_slow = False  # as the last report said
        self._problem: type[Exception] | None = None
        self._printed: set[str] = set()

    def run(self) -> None:
        """Reports until SIGTERM or Ctrl-C, and then says that the edge is draining."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with closing(self._sender):
            with suppress(KeyboardInterrupt):
                while True:
                    due = monotonic() + self._period_seconds
                    self._relay_one()
                    sleep(max(0.0, due - monotonic()))
            self._send(draining=True)

    def _relay_one(self) -> None:
        reading = _start_reading(self._reader)
        is_slow = not wait([reading], self._patience_seconds).done
        if is_slow and not self._is_slow and self._reader.has_read and not self._problem:
            self._send(is_slow=True)  # the one repeat, as only a report can lengthen the period
        try:
            self._last = reading.result()
        except (OSError, HTTPException, GaugeError) as error:
            self._failed(error)
        else:
            self._problem = None
            self._send(is_slow=is_slow)
            self._print(self._last.notes)

    def _failed(self, error: Exception) -> None:
        # At first a missing gauge is a typing mistake. Later it is an edge that is restarting.
        if isinstance(error, GaugeError) and not self._reader.has_read:
            raise error
        if self._is_slow:  # or the edge would get tasks for the rest of the longer wait
            self._send(draining=True)
        if not self._problem or (isinstance(error, GaugeError) and self._problem is not GaugeError):
            _log.warning("not reporting until %s can be read (%s)", self._reader.url, error)
            self._problem = type(error)

    def _send(self, *, is_slow: bool = False, draining: bool = False) -> None:
        self._is_slow = is_slow
        self._sender.set_period(self._period_seconds + is_slow * TIMEOUT_SECONDS / SILENT_PERIODS)
        self._sender.send(self._last.load, self._last.queued_seconds, draining)

    def _print(self, notes: list[str]) -> None:
        for note in notes:
            if note not in self._printed and len(self._printed) < _MOST_NOTES:
                self._printed.add(note)
                print(note, flush=True)


def _start_reading(reader: Reader) -> Future[Reading]:
    """On a daemon thread, as a pool's would hold up the exit while a page hangs."""
    reading: Future[Reading] = Future()

    def read() -> None:
        try:
            reading.set_result(reader.read())
        except Exception as error:
            reading.set_exception(error)

    Thread(target=read, name="edgepick-page", daemon=True).start()
    return reading
