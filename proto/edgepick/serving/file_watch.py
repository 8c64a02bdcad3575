"""Keeps what was loaded from files up to date: the policy, the certificates and the tokens."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from edgepick.serving.credential_files import fingerprint
from edgepick.serving.errors import BadSetting

T = TypeVar("T")

_RETRY_POLLS = 30  # a refusal may not be the file's fault, as when the process has no descriptor to spare

logger = logging.getLogger(__name__)


class Watched(Generic[T]):
    """Polls, as file events miss a swapped symlink higher up the path, and do not cross network mounts."""

    def __init__(
        self, name: str, paths: Sequence[str | Path], load: Callable[[], T], describe: Callable[[T], str]
    ) -> None:
        """Loads the first value, and raises what `load` does. `name` and `describe` are for the log."""
        self._name, self._paths, self._load, self._describe = name, paths, load, describe
        self._loaded = self._fingerprints()  # taken first, so a file that changes meanwhile is read again
        self.value = load()

    async def follow(
        self, period_seconds: float, counts: dict[str, int], use: Callable[[T], None] = lambda _: None
    ) -> None:
        """Counts each change as "loaded" or "refused". A refusal keeps the old value."""
        seen, polls_unchanged = self._loaded, 0
        while self._paths:
            await asyncio.sleep(period_seconds)
            before, seen = seen, await asyncio.to_thread(self._fingerprints)
            polls_unchanged = polls_unchanged + 1 if seen == before else 0
            # Files must have rested for a period: half of a token file is valid too, and a key is
            # replaced a moment after its certificate.
            if seen == self._loaded or polls_unchanged % _RETRY_POLLS != 1:
                continue
            try:
                value = await asyncio.to_thread(self._load_if_still, seen)
            except Exception as error:  # whatever is wrong with the files, the watch must go on
                if polls_unchanged == 1:
                    counts["refused"] += 1
                    logger.warning("Refused the new %s, and kept the old: %s", self._name, error)
                continue
            if value is not None:
                self.value, self._loaded = value, seen
                use(value)
                counts["loaded"] += 1
                logger.info("Swapped to %s", self._describe(value))

    def _load_if_still(self, seen: list[object]) -> T | None:
        """None if a file changed while it was read."""
        if None in seen:  # to read a pipe might take for ever
            raise BadSetting(f"{self._paths[seen.index(None)]} is missing, or is not a regular file")
        value = self._load()
        return value if self._fingerprints() == seen else None

    def _fingerprints(self) -> list[object]:
        return [fingerprint(path) for path in self._paths]
