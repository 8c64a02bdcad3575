"""KServe's gRPC server on uvloop, with its logging off. Arguments: WEIGHTS PORT."""

import logging
import sys

import grpc.aio._server
import kserve
import numpy as np
import uvloop
from kserve.model_server import args
from kserve.protocol.grpc.server import GRPCServer
from network import values

WEIGHTS, PORT = dict(np.load(sys.argv[1])), int(sys.argv[2])


class Network(kserve.Model):
    async def predict(self, payload, headers=None):
        result = values(WEIGHTS, payload.inputs[0].as_numpy())
        output = kserve.InferOutput("values", list(result.shape), "FP32")
        output.set_data_from_numpy(result, binary_data=True)
        return kserve.InferResponse(payload.id, self.name, [output])


# KServe has no setting for its address, and would listen on all. Its REST server is not started.
add_port = grpc.aio._server.Server.add_insecure_port
grpc.aio._server.Server.add_insecure_port = lambda server, _: add_port(server, f"127.0.0.1:{PORT}")

logging.disable(logging.INFO)
model, server = Network("policy"), kserve.ModelServer(enable_latency_logging=False)
model.ready, model.enable_latency_logging = True, False
server.register_model(model)

uvloop.run(
    GRPCServer(PORT, server.dataplane, server.model_repository_extension, vars(args)).start(args.max_threads)
)
