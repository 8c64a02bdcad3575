"""The files of the decision log: appended to in whole lines, rotated, and deleted oldest first."""

import fcntl
import os
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from secrets import token_hex

_FILES_IN_CAP = 8  # so that deleting the oldest file loses little of the log
_MAX_FILE_BYTES = 64 << 20  # small enough to copy or open whole
_FILE_MODE = 0o640  # the log names devices, so other users may not read it
_OUR_NAME = re.compile(r"decisions-\d{8}T\d{12}Z-[0-9a-f]{8}\.jsonl")


class LogFiles:
    """A server locks the file that it is writing, so that others in the folder leave it alone."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes
        self.file_bytes = min(max_bytes // _FILES_IN_CAP, _MAX_FILE_BYTES)
        self.written_lines = 0
        self._descriptor: int | None = None
        self._size = 0

    def append(self, lines: Sequence[bytes]) -> None:
        """Each line must fit in `file_bytes`. After an OSError, `written_lines` tells how many got in."""
        while lines:
            descriptor = self._file_with_room(len(lines[0]))
            fitting = bisect_right(list(accumulate(map(len, lines))), self.file_bytes - self._size)
            self._write(descriptor, b"".join(lines[:fitting]), fitting)
            lines = lines[fitting:]

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with suppress(OSError):
                os.close(descriptor)

    def _write(self, descriptor: int, data: bytes, lines: int) -> None:
        done = 0
        try:
            while done < len(data):
                done += os.write(descriptor, data[done:])
        finally:
            whole = data.rfind(b"\n", 0, done) + 1
            self._size += whole
            self.written_lines += lines if whole == len(data) else data.count(b"\n", 0, whole)
            if whole < done:
                try:
                    os.ftruncate(descriptor, self._size)
                except OSError:
                    self.close()  # so that the torn line stays the file's last

    def _file_with_room(self, needed: int) -> int:
        if self._descriptor is not None:
            with suppress(OSError):
                # A file with no links has been deleted under us.
                if self._size + needed <= self.file_bytes and os.fstat(self._descriptor).st_nlink:
                    return self._descriptor
            self.close()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._make_room()
        path = self._folder / f"decisions-{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z-{token_hex(4)}.jsonl"
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, _FILE_MODE)
        self._size = 0
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        return self._descriptor

    def _make_room(self) -> None:
        """Deletes the oldest closed files, until the rest fit beside every open one at its full size."""
        room = self._max_bytes - self.file_bytes
        closed = []
        for path in self._folder.iterdir():
            if _OUR_NAME.fullmatch(path.name):
                # Another server may have deleted it, or run as a user whose files we cannot read.
                with suppress(FileNotFoundError, PermissionError):
                    if _is_being_written(path):
                        room -= self.file_bytes
                    else:
                        status = path.stat()
                        closed.append((status.st_mtime_ns, path, status.st_size))
        for _, path, size in sorted(closed, reverse=True):
            room -= size
            if room < 0 or size == 0:
                path.unlink(missing_ok=True)


def _is_being_written(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
