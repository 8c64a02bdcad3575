"""Follows small files in which the system keeps a device's state: its battery and its access point."""

import asyncio
import logging
from collections.abc import Callable

from edgepick.serving.credential_files import File, fingerprint
from edgepick.serving.errors import BadSetting
from edgepick_client.errors import InvalidQuery

_PERIOD_SECONDS = 0.5
_log = logging.getLogger("edgepick")


class Reading:
    """It reads the file every time, as one under /sys changes with no sign in its size or its times."""

    def __init__(self, file: File, use: Callable[[str], None]) -> None:
        """Takes the first reading, and raises if that is bad. `use` raises InvalidQuery for a bad text."""
        self._file, self._use = file, use
        self._text = self._read()
        use(self._text)

    async def follow(self) -> None:
        """A bad reading keeps the last good one, and only the first of a run is logged."""
        was_good = True
        while True:
            await asyncio.sleep(_PERIOD_SECONDS)
            try:
                if (text := await asyncio.to_thread(self._read)) != self._text:
                    self._use(text)
                self._text, was_good = text, True
            except (BadSetting, InvalidQuery) as error:
                if was_good:
                    _log.warning("Kept the last reading: %s", error)
                was_good = False

    def _read(self) -> str:
        if fingerprint(self._file.path) is None:  # to read a pipe might take for ever
            raise BadSetting(f"{self._file} is missing, or is not a regular file")
        return self._file.read().decode(errors="replace").strip()
