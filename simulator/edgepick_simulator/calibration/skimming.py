"""Reads only what calibration needs of a decision with many edges, whose line mostly repeats the last."""

from typing import Any

import orjson

FEW_EDGES = 16  # a line with no more is read whole
_FIRST_READINGS = 3  # as many as a stated figure is the median of
_EDGES_FOR_A_TASK = 4  # that are read on average, besides the chosen one
_SHORT_BYTES = 4096
# JSON's strings escape their quotes, so no id can hold these.
_EDGES, _AFTER_OPTIONS = b',"edges":[', b'],"load_period_seconds":'


class Skimmer:
    """Of each device and kind, it reads all the edges at first, and then now and again."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, int]] = {}  # lines, and edges in the last that was read whole

    def fields(self, line: bytes) -> Any:
        """The line's JSON, without a decision's options, and perhaps with only its chosen edge."""
        start, end = (line.find(_EDGES), line.rfind(_AFTER_OPTIONS)) if len(line) > _SHORT_BYTES else (0, 0)
        if not 0 < start < end:
            return _without_options(orjson.loads(line))
        try:
            fields = orjson.loads(line[:start] + _EDGES + line[end:])
            key = hash((fields["site_id"], fields["device_id"], fields["task"]["kind"]))
            lines, edges = self._seen.get(key, (0, 0))
            if lines >= _FIRST_READINGS and edges > FEW_EDGES and lines % (edges // _EDGES_FOR_A_TASK):
                fields["edges"] = [_edge(line, fields["edge_id"])] if fields["edge_id"] else []
            else:
                fields = _without_options(orjson.loads(line))
                edges = len(fields["edges"])
        except (ValueError, KeyError, TypeError):  # it is laid out in another way, or damaged
            return _without_options(orjson.loads(line))
        self._seen[key] = lines + 1, edges
        return fields


def _edge(line: bytes, edge_id: str) -> Any:
    opening = b'{"edge_id":' + orjson.dumps(edge_id)
    start = line.index(opening)
    return orjson.loads(line[start : line.index(b"}", start + len(opening)) + 1])


def _without_options(fields: Any) -> Any:
    if isinstance(fields, dict):
        fields.pop("options", None)
    return fields
