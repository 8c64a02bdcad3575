"""Tells tasks from other calls, and names their kinds.

Only a header, a model's name or a configured route names a kind, so that no id in a path reaches the metrics.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import StringValue

from edgepick.v1.limits import MAX_ID_LENGTH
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
    r"|/(?:inference\.GRPCInferenceService|inference\.model_repository\.\w+|grpc\.[\w.]+)/\w+"
    r"|/[\w.]+/(?:Ping|GetModelMetadata|GetModelStatus)"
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
            return _model_in_message(exchange.body)[:MAX_ID_LENGTH] if with_name else ""
        if _NO_TASK.fullmatch(path):
            return None
        return _model_in_json(exchange.body)[:MAX_ID_LENGTH] if with_name and not exchange.is_grpc else ""


def _model_in_message(body: bytes) -> str:
    """A ModelInferRequest's first field is its model's name, which is all that a StringValue has."""
    with suppress(DecodeError):
        return StringValue.FromString(body).value
    return ""


def _model_in_json(body: bytes) -> str:
    """Keeps nothing else that it parses, as many small objects would take far more than their text."""
    if b'"model"' not in body:
        return ""

    def model_of(pairs: list[tuple[str, object]]) -> tuple[object, ...]:
        return tuple(value for key, value in pairs if key == "model")

    with suppress(ValueError, RecursionError):
        found = json.loads(body, object_pairs_hook=model_of, parse_float=bool, parse_int=bool)
        if isinstance(found, tuple) and found and isinstance(found[-1], str):
            return found[-1].encode(errors="replace").decode()
    return ""
