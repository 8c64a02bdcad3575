"""MLServer with a model for each kind, which sleeps for its batch's time. Arguments: SETTINGS PORT.

It runs in MLServer's own environment.
"""

import asyncio
import json
import logging
import sys

import uvloop
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.types import InferenceResponse, Parameters, ResponseOutput

EDGE, PORT = json.loads(sys.argv[1]), int(sys.argv[2])
WORKERS = asyncio.Semaphore(EDGE["workers"])  # MLServer itself would run any number of batches at once


class Sleeper(MLModel):
    async def predict(self, payload):
        size = payload.inputs[0].shape[0]
        async with WORKERS:
            await asyncio.sleep(EDGE["seconds"][self.name] * (1 + EDGE["batch_increment"] * (size - 1)))
        output = ResponseOutput(
            name="y", shape=[size, 1], datatype="FP32", data=[0.0] * size, parameters=Parameters()
        )
        return InferenceResponse(model_name=self.name, outputs=[output])


async def serve() -> None:
    settings = Settings(
        host="127.0.0.1", http_port=PORT, grpc_port=0, metrics_endpoint=None, parallel_workers=0, debug=False
    )
    batching = {"max_batch_size": EDGE["max_batch"], "max_batch_time": EDGE["max_batch_time"]}
    models = [ModelSettings(name=kind, implementation=Sleeper, **batching) for kind in EDGE["seconds"]]
    await MLServer(settings).start(models)


logging.disable(logging.WARNING)
uvloop.run(serve())
