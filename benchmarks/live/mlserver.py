"""MLServer as an edge, with its own adaptive batching, and how to call it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness.environments import environment
from benchmarks.harness.servers import BUILD, Server, listening
from benchmarks.live.wire import post

_PACKAGES = "mlserver==1.7.1", "uvloop==0.21.0"
_BODY = json.dumps({"inputs": [{"name": "x", "shape": [1, 1], "datatype": "FP32", "data": [0]}]}).encode()


@cache
def installed() -> Path:
    """The interpreter of MLServer's own environment."""
    return environment(BUILD / "live-mlserver", _PACKAGES)


@contextmanager
def mlserver(edge: dict[str, Any], kinds: list[dict[str, Any]], max_batch_ms: float) -> Iterator[Server]:
    seconds = {kind["name"]: kind["run_ms"][edge["name"]] / 1e3 for kind in kinds}
    settings = json.dumps(edge | {"seconds": seconds, "max_batch_time": max_batch_ms / 1e3})
    # -P keeps this file from hiding the package of the same name.
    command = [installed(), "-P", Path(__file__).with_name("run_mlserver.py"), settings]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with TemporaryDirectory() as folder, listening(command, env=one_thread, cwd=folder) as server:
        yield server


def infer_path(kind: str) -> str:
    return f"/v2/models/{kind}/infer"


async def infer(port: int, kind: str, headers: dict[str, str]) -> tuple[HTTPStatus, dict[str, str]]:
    return await post(port, infer_path(kind), headers | {"Content-Type": "application/json"}, _BODY)


def tasks_per_second(edge: dict[str, Any], kinds: list[dict[str, Any]]) -> float:
    """With every batch full, and the kinds in their proportions."""
    work = sum(kind["rate_per_second"] * kind["run_ms"][edge["name"]] / 1e3 for kind in kinds)
    alone = work / sum(kind["rate_per_second"] for kind in kinds)
    full_batch = alone * (1 + edge["batch_increment"] * (edge["max_batch"] - 1))
    return edge["workers"] * edge["max_batch"] / full_batch
