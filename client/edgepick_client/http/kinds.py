"""Tells tasks from other calls, and names their kinds.

Only a header, a model's name or a configured route names a kind, so that no id in a path reaches the metrics.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import StringValue

from edgepick.v1.limits import MAX_ID_LENGTH
from edgepick_client.http.body import Body
from edgepick_client.http.exchange import Exchange

_MODEL_IN_PATH = re.compile(
    r"/v2/models/([^/]+)(?:/versions/[^/]+)?/(?:infer|generate|generate_stream)/?"  # Open Inference Protocol
    r"|/v1/models/([^/:]+)(?:/(?:versions|labels)/[^/:]+)?:(?:predict|explain|classify|regress)"  # KServe, TF
    r"|/(?:predictions|explanations)/([^/]+)(?:/[^/]+)?"  # TorchServe
)
_MODEL_INFER = "/inference.GRPCInferenceService/ModelInfer"
# Calls that use POST, but ask about a server or manage it.
_NO_TASK = re.compile(
    r"/v2/(?:repository|models|systemsharedmemory|cudasharedmemory|trace|logging)(?:/.*)?"
    r"|/(?:v1/)?(?:de)?tokenize|/(?:ping|props|apply-template)|/health(?:z|/.*)?"
    r"|/v1/(?:files|uploads|batches|fine_tuning|(?:un)?load_lora_adapter)(?:/.*)?"
    r"|/(?:slots|lora-adapters|sleep|wake_up|reset_prefix_cache)(?:/.*)?"
    r"|/(?:inference\.GRPCInferenceService|inference\.model_repository\.\w+|grpc\.[\w.]+)/\w+"
    r"|/[\w.]+/(?:Ping|GetModelMetadata|GetModelStatus)"
)
_READ_ONLY_METHOD = re.compile(r"/(?:\w*(?:Live|Ready|Metadata|Config|Statistics|Index|Status)|Check|Ping)$")
_JSON_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')
_MODEL_IN_JSON = re.compile(rb'(?<!\\)"model"\s*:\s*(' + _JSON_STRING.pattern + rb")")
_SCANNED_BYTES, _MOST_CANDIDATES = 1 << 16, 8


def is_read_only(exchange: Exchange) -> bool:
    return (
        bool(_READ_ONLY_METHOD.search(exchange.path))
        if exchange.is_grpc
        else exchange.method in ("GET", "HEAD")
    )


class Kinds:
    def __init__(self, routes: Mapping[str, str]) -> None:
        """`routes` gives a kind for the paths under each prefix."""
        self._routes = sorted(routes.items(), key=lambda route: -len(route[0]))

    def of(self, exchange: Exchange, *, with_name: bool) -> str | None:
        """None if it is no task. Its kind is empty if it names no model, or the name is not wanted."""
        path = exchange.path
        for prefix, kind in self._routes:
            if path == prefix or path.startswith(prefix.rstrip("/") + "/"):
                return kind
        if exchange.method != "POST":
            return None
        if named := _MODEL_IN_PATH.fullmatch(path):
            return named[named.lastindex or 0][:MAX_ID_LENGTH]
        if path == _MODEL_INFER:
            return _model_in_message(exchange.body.pieces[0])[:MAX_ID_LENGTH] if with_name else ""
        if _NO_TASK.fullmatch(path):
            return None
        return _model_in_json(exchange.body)[:MAX_ID_LENGTH] if with_name and not exchange.is_grpc else ""


def _model_in_message(body: bytes) -> str:
    """A ModelInferRequest's first field is its model's name, which is all that a StringValue has."""
    with suppress(DecodeError):
        return StringValue.FromString(body).value
    return ""


def _model_in_json(body: Body) -> str:
    """It looks only near the two ends, as to parse a large body would take seconds and far more memory."""
    if not (start := body.start(_SCANNED_BYTES)).lstrip().startswith(b"{"):
        return ""
    for end, is_start in ((start, True), (body.end(_SCANNED_BYTES), False)):
        for found in islice(_MODEL_IN_JSON.finditer(end), _MOST_CANDIDATES):
            outside = _JSON_STRING.sub(b"", end[: found.start()] if is_start else end[found.end() :])
            if abs(outside.count(b"{") - outside.count(b"}")) == 1:  # so it is in no inner object
                with suppress(ValueError):
                    return str(json.loads(found[1])).encode(errors="replace").decode()
    return ""
