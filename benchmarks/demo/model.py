"""A real model server: KServe with a sentence encoder from Hugging Face."""

import json
import os
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.harness.environments import environment
from benchmarks.harness.servers import BUILD, Server, listening

NAME = "Xenova/all-MiniLM-L6-v2"
_PACKAGES = ["kserve==0.21.0", "onnxruntime==1.32.0", "huggingface-hub==2.9.0"]
_DOWNLOAD = (
    f"import huggingface_hub as hub; print(hub.hf_hub_download({NAME!r}, 'onnx/model_quantized.onnx'))"
)


class Model:
    def __init__(self) -> None:
        """Installs KServe and downloads the model, unless that is done."""
        self._python = environment(BUILD / "real/kserve", _PACKAGES)
        self._file = subprocess.check_output([self._python, "-c", _DOWNLOAD], text=True).strip()

    def serve(
        self, run_ms: dict[str, float], workers: int = 1, grpc_port: int = 0
    ) -> AbstractContextManager[Server]:
        """Under each name in `run_ms`. A request runs the model, and sleeps for the rest of that time."""
        launcher = Path(__file__).with_name("run_kserve.py")
        command = [self._python, launcher, self._file, json.dumps(run_ms), str(workers), str(grpc_port)]
        return listening(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})


def request_for(tokens: list[int]) -> dict[str, object]:
    """In the Open Inference Protocol's JSON."""
    tensors = {"input_ids": tokens, "attention_mask": [1] * len(tokens), "token_type_ids": [0] * len(tokens)}
    return {
        "inputs": [
            {"name": name, "datatype": "INT64", "shape": [1, len(tokens)], "data": data}
            for name, data in tensors.items()
        ]
    }
