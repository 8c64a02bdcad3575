"""Notices that the policy file was replaced, and swaps the new policy in."""

import asyncio
import logging
import os
from collections.abc import Callable

from edgepick_policy.policy import Policy, load_policy
from edgepick_policy.rules.catalogue import RULES
from edgepick_server.telemetry.metrics import Metrics
from edgepick_server.warm_up import warm_up

logger = logging.getLogger(__name__)


class PolicyWatch:
    """Polls, as file events miss a swapped symlink higher up the path, and do not cross network mounts."""

    def __init__(self, source: str) -> None:
        """Loads the first policy. Raises UserError if it is bad."""
        self._source = source
        self._fingerprint = self._read_fingerprint()
        self.first_policy = self._load()

    async def run(self, period_seconds: float, use: Callable[[Policy], None], metrics: Metrics) -> None:
        if self._source in ("default", *RULES):
            return
        while True:
            await asyncio.sleep(period_seconds)
            try:
                policy = await asyncio.to_thread(self._load_if_changed)
            except Exception as error:  # whatever is wrong with the file, the watch must go on
                metrics.policy_reloads["refused"] += 1
                logger.warning("Refused the new policy file, and kept the old policy: %s", error)
            else:
                if policy:
                    use(policy)
                    metrics.policy_reloads["loaded"] += 1
                    logger.info("Swapped to policy %s (%s)", policy.name, policy.version)

    def _load_if_changed(self) -> Policy | None:
        # Taken before loading, so a file that changes meanwhile is read again.
        previous, self._fingerprint = self._fingerprint, self._read_fingerprint()
        return None if self._fingerprint == previous else self._load()

    def _load(self) -> Policy:
        policy = load_policy(self._source)
        warm_up(policy)
        return policy

    def _read_fingerprint(self) -> tuple[int, ...]:
        try:
            status = os.stat(self._source)
        except OSError:
            return ()
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
