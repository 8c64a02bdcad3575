"""`openai`, unmodified, against llama.cpp's server with a trained chat model."""

import json
import subprocess
from itertools import pairwise

import pytest

from benchmarks.harness.servers import listening
from deployments import get, program, wait_until


@pytest.fixture(scope="module")
def llama(outside, tmp_path_factory):
    executable, model = program("llama-server"), tmp_path_factory.mktemp("llama") / "smollm.gguf"
    outside("write_gguf.py", model)
    options = "--alias smollm --ctx-size 512 --parallel 1 --threads 1 --host 127.0.0.1 --port"
    with listening([executable, "--model", model, *options.split()], stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: get(f"http://{server.target}/health"), "llama.cpp has loaded its model")
        model.unlink()
        yield server.target


@pytest.fixture(scope="module")
def direct(llama, outside):
    return json.loads(outside("call_openai.py", llama))


@pytest.fixture(scope="module", params=["edge", "local"])
def proxied(request, llama, proxy_to, outside):
    with proxy_to(request.param, f"http://{llama}") as proxy:
        return json.loads(outside("call_openai.py", proxy.address))


def test_a_completion_is_the_same_as_from_a_direct_call(direct, proxied):
    assert "Paris" in proxied["whole"]
    assert proxied["whole"] == direct["whole"]


def test_the_models_are_listed(proxied):
    assert proxied["models"] == ["smollm"]


def test_a_prompt_that_is_too_long_gets_the_servers_own_error(direct, proxied):
    assert proxied["too long"][0] == 400
    assert proxied["too long"] == direct["too long"]


def test_a_streamed_completion_arrives_piece_by_piece(direct, proxied):
    texts, seconds = zip(*proxied["pieces"], strict=True)
    assert list(texts) == [text for text, _ in direct["pieces"]]
    assert len(texts) > 32
    # Pieces that were held back would come in bursts, with almost no time between most of them.
    gaps = sorted(later - earlier for earlier, later in pairwise(seconds))
    assert gaps[len(gaps) // 2] > 0.2 * seconds[-1] / len(seconds)
