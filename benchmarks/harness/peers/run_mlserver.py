"""MLServer on uvloop, with no worker processes and its logging off. Arguments: WEIGHTS PORT."""

import logging
import sys

import numpy as np
import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse
from network import values

WEIGHTS, PORT = dict(np.load(sys.argv[1])), int(sys.argv[2])


class Network(MLModel):
    async def predict(self, payload):
        result = values(WEIGHTS, NumpyCodec.decode_input(payload.inputs[0]))
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("values", result)])

    async def predict_stream(self, payloads):
        async for payload in payloads:
            yield await self.predict(payload)


async def serve() -> None:
    settings = Settings(
        host="127.0.0.1", grpc_port=PORT, http_port=0, metrics_port=0, parallel_workers=0, debug=False
    )
    plain = ModelSettings(name="policy", implementation=Network)
    # Half of the callers fill a batch, so that the other half's calls are read meanwhile.
    adaptive = ModelSettings(name="adaptive", implementation=Network, max_batch_size=16, max_batch_time=0.005)
    await MLServer(settings).start([plain, adaptive])


logging.disable(logging.WARNING)
uvloop.run(serve())
