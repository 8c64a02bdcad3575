"""KServe and MLServer, each in an environment of its own, serving the bundled policy's networks.

They are sent the networks' inputs ready made, so they check no query, keep no ledger and forecast nothing.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import grpc
import numpy as np
from safetensors.numpy import load_file

from benchmarks.harness.calls import Call
from benchmarks.harness.environments import environment
from benchmarks.harness.peers.network import values
from benchmarks.harness.servers import BUILD, Server, listening
from edgepick_policy.policy import DEFAULT_POLICY_FILE

PEERS = {"KServe": ["kserve==0.21.0", "uvloop"], "MLServer": ["mlserver==1.7.1", "uvloop==0.21.0"]}
OPTIONS = 6  # the device and five edges
_REQUESTS = 200  # that differ
_HERE, _FOLDER = Path(__file__).parent, BUILD / "peers"
_WEIGHTS = load_file(DEFAULT_POLICY_FILE)

pb, pb_grpc = grpc.protos_and_services("benchmarks/harness/peers/inference.proto")


@contextmanager
def running() -> Iterator[dict[str, Server]]:
    grpcio = f"grpcio=={grpc.__version__}"
    pythons = {name: environment(_FOLDER / name.lower(), [*PEERS[name], grpcio]) for name in PEERS}
    np.savez(_FOLDER / "weights.npz", **_WEIGHTS)
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # or idle threads would spin on the peers' bill
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(
                listening(
                    [python, _HERE / f"run_{name.lower()}.py", _FOLDER / "weights.npz"],
                    env=one_thread,
                    cwd=_FOLDER,
                )
            )
            for name, python in pythons.items()
        }


def draw_inputs(count: int) -> np.ndarray:
    return np.random.default_rng(0).random((count, OPTIONS, _WEIGHTS["weights_1"].shape[1]), np.float32)


def request_for(inputs: np.ndarray, model: str = "policy"):
    """As raw bytes, the cheapest form that the protocol has."""
    tensor = pb.Tensor(name="inputs", datatype="FP32", shape=inputs.shape)
    return pb.ModelInferRequest(
        model_name=model, id="task", inputs=[tensor], raw_input_contents=[inputs.tobytes()]
    )


def values_in(response) -> np.ndarray:
    return np.frombuffer(response.raw_output_contents[0], np.float32)


def infer(size: int = 1, *, model: str = "policy", streams: bool = False) -> Call:
    """`size` decisions in each request. Only MLServer streams, or has the model `adaptive`."""
    tensors = draw_inputs(_REQUESTS * size).reshape(_REQUESTS, size * OPTIONS, -1)
    expected = {request_for(each, model).SerializeToString(): values(_WEIGHTS, each) for each in tensors}

    def check(message: bytes, reply: bytes) -> list[bool]:
        answer = values_in(pb.ModelInferResponse.FromString(reply))
        if not abs(answer - expected[message]).max() < 1e-3:
            raise RuntimeError(f"a peer answered {answer}, where the networks give {expected[message]}")
        return (answer.reshape(size, OPTIONS).argmax(axis=1) > 0).tolist()

    method = "ModelStreamInfer" if streams else "ModelInfer"
    return Call(f"/inference.GRPCInferenceService/{method}", cycle(expected).__next__, check, streams)
