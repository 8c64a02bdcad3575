"""Fetches a Prometheus page, and finds metrics on it."""

import re
import urllib.request
from difflib import get_close_matches
from http.client import IncompleteRead
from time import monotonic

from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

TIMEOUT_SECONDS = 10.0  # Prometheus's own default
MAX_PAGE_BYTES = 16 * 2**20  # bounds the memory, should the address not be a metrics page
_CHUNK_BYTES = 2**16
_SUFFIX = re.compile(r"(?<=.)_(total|count|sum|bucket)$")  # which a series may add to its family's name
_NAME = re.compile(r'^(?:# TYPE |\{)?"?([\w:.]{1,200})', re.MULTILINE)
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class GaugeError(Exception):
    """The page does not have what was asked for."""


def check_url(url: str) -> None:
    if not url.startswith(("http://", "https://")):
        raise GaugeError("the metrics page's address must start with http:// or https://")
    if "@" in url.split("/")[2]:
        raise GaugeError("the metrics page's address cannot hold a user name or a password")


def fetch(url: str) -> "Page":
    """Raises OSError or HTTPException if the whole page cannot be had, as a part would hide some load."""
    give_up_at, body = monotonic() + TIMEOUT_SECONDS, bytearray()
    try:
        with _OPENER.open(url, timeout=TIMEOUT_SECONDS) as response:
            while chunk := response.read1(_CHUNK_BYTES):
                body += chunk
                if len(body) > MAX_PAGE_BYTES:
                    raise GaugeError(f"{url} is longer than {MAX_PAGE_BYTES // 2**20} MiB")
                if monotonic() > give_up_at:
                    raise TimeoutError(f"it took over {TIMEOUT_SECONDS:g} s")
            if response.length:
                raise IncompleteRead(bytes(body), response.length)
    except ValueError as error:
        raise GaugeError(f"cannot read {url}: {error}") from None
    return Page(url, body.decode(errors="replace"))


class Page:
    def __init__(self, url: str, text: str) -> None:
        self.url, self._text, self._lines = url, text, text.split("\n")

    @property
    def declares_metrics(self) -> bool:
        return "# TYPE " in self._text

    def gauge(self, name: str) -> list[Sample] | None:
        """Its series, or None if the page does not name it. Refuses any other type of metric."""
        families = self._families(name)
        own = [family for family in families if family.name == name and _may_be_gauge(family)]
        if own:
            return [sample for family in own for sample in family.samples]
        for family in families:
            if name == family.name or (family.name == _SUFFIX.sub("", name) and not _may_be_gauge(family)):
                kind = "counter" if family.type == "unknown" else family.type
                raise GaugeError(f"{name} is a {kind}, but a load needs a gauge, which falls as tasks end")
        return None

    def counter(self, name: str) -> list[Sample] | None:
        own = [family for family in self._families(name) if family.name == name]
        return [sample for family in own for sample in family.samples] if own else None

    def lacks(self, name: str) -> GaugeError:
        near = get_close_matches(name, set(_NAME.findall(self._text)), n=1)
        hint = f": did you mean {near[0]!r}?" if near else ""
        return GaugeError(f"{self.url} has no gauge named {name!r}{hint}")

    def _families(self, name: str) -> list[Metric]:
        # Pages run to thousands of lines and are read several times a second, so only these are parsed.
        stem = _SUFFIX.sub("", name)
        try:
            return list(text_string_to_metric_families("\n".join(x for x in self._lines if stem in x)))
        except (ValueError, IndexError, OverflowError) as error:
            raise GaugeError(f"cannot read {self.url} as Prometheus metrics: {error!s:.200}") from None


def _may_be_gauge(family: Metric) -> bool:
    """With no stated type, only the name can show a counter."""
    return family.type == "gauge" or (family.type == "unknown" and not family.name.endswith("_total"))
