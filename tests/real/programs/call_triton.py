"""Calls KServe with tritonclient, and prints what came back as JSON. Arguments: http|grpc HOST:PORT."""

import json
import sys
from importlib import import_module

import numpy as np
from tritonclient.utils import InferenceServerException

protocol, address = sys.argv[1:]
triton = import_module(f"tritonclient.{protocol}")
client = triton.InferenceServerClient(address)


def infer(tokens, model="minilm"):
    arrays = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    inputs = [triton.InferInput(name, list(tokens.shape), "INT64") for name in arrays]
    for each, array in zip(inputs, arrays.values(), strict=True):
        each.set_data_from_numpy(array)  # as binary
    result = client.infer(model, inputs, request_id="task")
    states = result.as_numpy("last_hidden_state")
    return {"shape": states.shape, "bytes": states.tobytes().hex()}


def error_of(call):
    try:
        call()
    except InferenceServerException as error:
        return [error.status(), error.message()]


as_json = {"as_json": True} if protocol == "grpc" else {}
sentence = np.array([[101, 7592, 2088, 102]])
answers = {
    "health": [client.is_server_live(), client.is_server_ready(), client.is_model_ready("minilm")],
    "server": client.get_server_metadata(**as_json),
    "model": client.get_model_metadata("minilm", **as_json),
    "unknown token": error_of(lambda: infer(sentence + 10**6)),
    "unknown model": error_of(lambda: infer(sentence, "absent")),
    "sentence": infer(sentence),
    "batch": infer(np.arange(2000, 2000 + 8 * 128).reshape(8, 128)),  # whose answer is 1.6 MB
}
print(json.dumps(answers))
