"""An edge that resumes the model where a device cut it, over HTTP on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from model import Model
from safetensors.torch import load, save
from torch import Tensor

from edgepick_client import Reporter, TaskContext


def pack(value: Tensor) -> bytes:
    return save({"value": value})


def unpack(data: bytes) -> Tensor:
    return load(data)["value"]


@contextmanager
def running_edge(model: Model, target: str, site_id: str) -> Iterator[None]:
    def resume(context: TaskContext, body: bytes) -> bytes:
        return pack(model.after(context.split, unpack(body)))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            timed = handle(TaskContext.from_headers(self.headers), body)
            self.send_response_only(200)
            self.send_header("Run-Seconds", str(timed.run_seconds))
            self.send_header("Wait-Seconds", str(timed.wait_seconds))
            self.end_headers()
            self.wfile.write(timed.value)

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        Reporter(
            target, "edge", workers=1, site_id=site_id, address=f"127.0.0.1:{server.server_port}"
        ) as reporter,
    ):
        handle = reporter.timed(resume, context=lambda context, body: context)
        Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()
