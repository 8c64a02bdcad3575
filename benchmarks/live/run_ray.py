"""Ray Serve with trivial.py's handler as its one replica. It runs in Ray's own environment."""

import signal
import sys
from pathlib import Path

import ray
from ray import serve
from starlette.requests import Request
from starlette.responses import Response

QUIET = {"enable_access_log": False, "log_level": "WARNING"}


@serve.deployment(max_ongoing_requests=100, logging_config=QUIET)
class Trivial:
    async def __call__(self, request: Request) -> Response:
        await request.body()
        return Response(b"ok")


if __name__ == "__main__":
    folder, port = sys.argv[1:]
    ray.init("local", include_dashboard=False, object_store_memory=200 << 20, _temp_dir=folder)
    serve.start(http_options={"host": "127.0.0.1", "port": int(port)}, logging_config=QUIET)
    serve.run(Trivial.bind(), logging_config=QUIET)
    Path(folder, "ready").touch()
    signal.pause()
