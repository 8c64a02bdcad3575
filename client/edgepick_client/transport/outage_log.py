"""Logs an outage once, however many calls fail in it."""

import logging

from edgepick_client.transport.interface import Cause

_log = logging.getLogger("edgepick")


class OutageLog:
    """A TLS failure is an error, as it may need a person. It is logged even if a warning came first."""

    def __init__(self) -> None:
        self._logged_level = logging.NOTSET

    def note(self, message: str, cause: Cause) -> None:
        level = logging.ERROR if cause is Cause.TLS_FAILED else logging.WARNING
        if level > self._logged_level:
            self._logged_level = level
            _log.log(level, "%s", message)

    def end(self) -> None:
        self._logged_level = logging.NOTSET
