"""`edgepick-proxy` and `edgepick-edge` as real processes on loopback, and plain ways to call them."""

import re
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from threading import Thread
from typing import NamedTuple
from uuid import uuid4

import grpc

from edgepick.v1 import offloading_pb2 as pb
from model_server import model_server
from servers import HANG_SECONDS, wait_until

PROGRAM = [sys.executable, "-m", "edgepick_client.http.main"]
INFER = "/v2/models/detect/infer"
MODEL_INFER = "/inference.GRPCInferenceService/ModelInfer"


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes


class Running(NamedTuple):
    address: str
    process: subprocess.Popen
    log: list

    def send(self, body=b"input", path=INFER, method="POST", **headers):
        """Gives the open connection. Underscores in the headers' names stand for hyphens."""
        connection = HTTPConnection(self.address, timeout=HANG_SECONDS)
        connection.request(
            method, path, body, {name.replace("_", "-"): str(value) for name, value in headers.items()}
        )
        return connection

    def call(self, *arguments, **headers):
        with closing(self.send(*arguments, **headers)) as connection:
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def call_grpc(self, body=b"\x0a\x06detect", method=MODEL_INFER, timeout=HANG_SECONDS, **metadata):
        """Gives the message, or None, and the call."""
        options = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
        pairs = [(name.replace("_", "-"), value) for name, value in metadata.items()]
        with grpc.insecure_channel(self.address, options) as channel:
            try:
                return channel.unary_unary(method).with_call(body, timeout, pairs)
            except grpc.RpcError as error:
                return None, error


@contextmanager
def program(name, *options):
    command = [*PROGRAM, name, "--listen", "127.0.0.1:0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log = []
        reader = Thread(target=lambda: [log.append(line) for line in process.stderr])
        reader.start()
        try:
            wait_until(lambda: "listening on" in "".join(log) or not reader.is_alive())
            address = re.search(r"listening on ([\d.:]+)", "".join(log))
            assert address, log
            yield Running(address[1], process, log)
        finally:
            process.kill()
            reader.join()
    assert "Traceback" not in "".join(log), "".join(log)


class Fleet(ExitStack):
    """A site of its own at a running service."""

    def __init__(self, service):
        super().__init__()
        self.service, self.site, self.models = service, uuid4().hex, {}
        self._options = "--target", service.target, "--site", self.site

    def model(self, name):
        self.models[name] = self.enter_context(model_server(name))
        return self.models[name]

    def edge(self, name, *options, wait=True):
        model = self.models.get(name) or self.model(name)
        upstreams = "--upstream", model.url, "--upstream", model.grpc_url
        edge = self.enter_context(program("edge", "--edge", name, *upstreams, *self._options, *options))
        if wait:
            wait_until(lambda: name in self.edges())
        return edge

    def proxy(self, *options, local=False):
        if local:
            model = self.model("local")
            options += "--local", model.url, "--local", model.grpc_url
        return self.enter_context(program("proxy", "--device", "robot", *self._options, *options))

    def edges(self, *kinds):
        request = pb.ListEdgesRequest(site_id=self.site, device_id="robot", kinds=kinds)
        return {edge.edge_id: edge for edge in self.service.stub.ListEdges(request).edges}
