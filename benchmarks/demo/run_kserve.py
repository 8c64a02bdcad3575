"""KServe on loopback, serving all-MiniLM-L6-v2 with ONNX Runtime. It runs in an environment of its own."""

import json
import logging
import time
import warnings
from argparse import ArgumentParser
from asyncio import get_running_loop
from concurrent.futures import ThreadPoolExecutor

import grpc.aio._server
import kserve
import onnxruntime
import uvicorn
from kserve.errors import InvalidInput
from kserve.model_server import app
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

parser = ArgumentParser(description=__doc__)
parser.add_argument("file", help="the ONNX file")
parser.add_argument("run_ms", type=json.loads, help="the names to serve it under, and each one's least time")
parser.add_argument("threads", type=int, help="how many requests run at once")
parser.add_argument("grpc", type=int, help="the gRPC port, or 0 for none")
parser.add_argument("http", type=int, help="the HTTP port")
settings = parser.parse_args()

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(settings.file, options)
workers = ThreadPoolExecutor(settings.threads)


class Encoder(kserve.Model):
    def __init__(self, name: str, run_ms: float) -> None:
        super().__init__(name)
        self.ready, self._seconds = True, run_ms / 1e3

    async def get_input_types(self) -> list[dict]:
        return [{"name": each.name, "datatype": "INT64", "shape": [-1, -1]} for each in session.get_inputs()]

    async def predict(self, payload: kserve.InferRequest, headers=None) -> kserve.InferResponse:
        inputs = {each.name: each.as_numpy() for each in payload.inputs}
        states = await get_running_loop().run_in_executor(workers, self._run, inputs)
        output = kserve.InferOutput("last_hidden_state", list(states.shape), "FP32")
        output.set_data_from_numpy(states, binary_data=True)
        return kserve.InferResponse(
            payload.id or "",
            self.name,
            [output],
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )

    def _run(self, inputs: dict):
        done_at = time.monotonic() + self._seconds
        try:
            (states,) = session.run(None, inputs)
        except (InvalidArgument, ValueError) as error:
            raise InvalidInput(str(error)) from None
        time.sleep(max(0, done_at - time.monotonic()))
        return states


# KServe has no setting for its addresses, and would listen on all.
add_port, configure = grpc.aio._server.Server.add_insecure_port, uvicorn.Config.__init__
grpc.aio._server.Server.add_insecure_port = lambda server, _: add_port(server, f"127.0.0.1:{settings.grpc}")
uvicorn.Config.__init__ = lambda *given, **named: configure(*given, **named | {"host": "127.0.0.1"})

logging.disable(logging.INFO)
warnings.filterwarnings("ignore", "ORJSONResponse is deprecated")  # FastAPI's advice to KServe
server = kserve.ModelServer(settings.http, settings.grpc, enable_grpc=bool(settings.grpc))
app.add_api_route("/health", server.dataplane.live)  # where the benchmarks' HAProxy checks
server.start([Encoder(name, run_ms) for name, run_ms in settings.run_ms.items()])
