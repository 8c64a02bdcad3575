"""Where requests are passed on to: a model server, or an edge."""

from collections.abc import Sequence
from dataclasses import dataclass

from yarl import URL

_HTTP, _GRPC = ("http", "https"), ("grpc", "grpcs")


@dataclass(frozen=True, slots=True)
class Upstream:
    """A model server may have one port for each protocol. With one URL, both go there."""

    http: URL
    grpc: URL
    is_edge: bool = False

    @classmethod
    def parse(cls, urls: Sequence[str], *, is_edge: bool = False) -> "Upstream":
        """Raises ValueError."""
        parsed = [_parse(text) for text in urls]
        http, grpc = ([url for url in parsed if url.scheme in schemes] for schemes in (_HTTP, _GRPC))
        if len(http) > 1 or len(grpc) > 1 or not parsed:
            raise ValueError("takes one URL, or one for HTTP and one for gRPC")
        return cls((http or grpc)[0], (grpc or http)[0], is_edge)

    @property
    def speaks_http(self) -> bool:
        return self.http.scheme in _HTTP

    def __str__(self) -> str:
        return str(self.http)


def uses_tls(url: URL) -> bool:
    return url.scheme.endswith("s")


def _parse(text: str) -> URL:
    url = URL(text)
    has_port = url.port is not None
    if url.scheme not in (*_HTTP, *_GRPC) or not (url.host and has_port) or url.user or url.query_string:
        raise ValueError("must be like http://127.0.0.1:8000 or grpc://127.0.0.1:8001, with no user or query")
    return url
