"""Relays an edge's load from its Prometheus page."""

import logging
import signal
import urllib.request
from contextlib import closing, suppress
from difflib import get_close_matches
from http.client import HTTPException
from time import monotonic, sleep

from prometheus_client.parser import text_string_to_metric_families

from edgepick_client.checks import LARGEST
from edgepick_client.edge.load_sender import LoadSender

_TIMEOUT_SECONDS = 1.0  # a slower reading would be stale
_MAX_PAGE_BYTES = 16 * 1024 * 1024  # bounds the memory, should the address not be a metrics page
_log = logging.getLogger("edgepick")


class GaugeError(Exception):
    """The page does not have what was asked for."""


class Gauges:
    """The series of some gauges that have all of `labels`, each given as NAME=VALUE."""

    def __init__(self, url: str, load: list[str], queued_seconds: str | None, labels: list[str]) -> None:
        if not url.startswith(("http://", "https://")):
            raise GaugeError("the metrics page's address must start with http:// or https://")
        if "@" in url.split("/")[2]:
            raise GaugeError("the metrics page's address cannot hold a user name or a password")
        if bad := [label for label in labels if "=" not in label]:
            raise GaugeError(f"a label is given as NAME=VALUE, not as {bad[0]!r}")
        self.url = url
        self._load, self._queued_seconds = load, queued_seconds
        self._labels = dict(label.split("=", 1) for label in labels)
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def read(self) -> tuple[float, float | None]:
        """The load and the queued seconds. Raises OSError or HTTPException if the page cannot be had."""
        try:
            with self._opener.open(self.url, timeout=_TIMEOUT_SECONDS) as page:
                lines = page.read(_MAX_PAGE_BYTES).decode(errors="replace").splitlines()
            load = sum(self._total(name, lines) for name in self._load)
            return load, self._total(self._queued_seconds, lines) if self._queued_seconds else None
        except ValueError as error:
            raise GaugeError(f"cannot read {self.url} as Prometheus metrics: {error}") from None

    def _total(self, name: str, lines: list[str]) -> float:
        # Pages run to thousands of lines and are read several times a second, so only these are parsed.
        own = "\n".join(line for line in lines if line.startswith((name + " ", name + "{")))
        series = [sample for family in text_string_to_metric_families(own) for sample in family.samples]
        if not series:
            names = {line.partition("{")[0].partition(" ")[0] for line in lines}
            hint = "".join(f": did you mean {near!r}?" for near in get_close_matches(name, names, n=1))
            raise GaugeError(f"{self.url} has no gauge named {name!r}{hint}")
        values = [sample.value for sample in series if self._labels.items() <= sample.labels.items()]
        if not values:
            raise GaugeError(f"no series of {name} has the labels {self._labels}: one has {series[0].labels}")
        if not 0 <= (total := sum(values)) <= LARGEST:
            raise GaugeError(f"{name} is {total}, which cannot be a load")
        return total


def relay(gauges: Gauges, sender: LoadSender, period_seconds: float) -> None:
    """Reports until SIGTERM or Ctrl-C, and then says that the edge is draining."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    load, ever_read, failing = 0.0, False, False
    with closing(sender):
        with suppress(KeyboardInterrupt):
            while True:
                due = monotonic() + period_seconds
                try:
                    load, queued_seconds = gauges.read()
                except (OSError, HTTPException, GaugeError) as error:
                    # At first a missing gauge is a typing mistake. Later it is an edge that is restarting.
                    if isinstance(error, GaugeError) and not ever_read:
                        raise
                    if not failing:
                        _log.warning("not reporting until %s can be read (%s)", gauges.url, error)
                    failing = True
                else:
                    ever_read, failing = True, False
                    sender.send(load, queued_seconds)
                sleep(max(0.0, due - monotonic()))
        sender.send(load, None, draining=True)
