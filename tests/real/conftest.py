import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.harness.environments import environment
from benchmarks.harness.servers import BUILD
from proxy_fleet import Fleet, program
from servers import running_server, wait_until

PACKAGES = [
    "tritonclient[http,grpc]==2.76.0",
    "openai==3.77.0",
    "gguf==0.19.0",
    "huggingface-hub==2.9.0",
    "ml-dtypes==0.5.4",
    "safetensors==0.8.0",
]


@pytest.fixture(scope="session")
def outside():
    """Runs a file of programs/ in an environment that has nothing of edgepick, and gives what it prints."""
    python = environment(BUILD / "real/clients", PACKAGES)

    def run(name, *arguments):
        command = [python, "-I", Path(__file__).parent / "programs" / name, *arguments]
        return subprocess.check_output(command, text=True, timeout=600)

    return run


@pytest.fixture(scope="session")
def proxy_to():
    """Gives a proxy that has the model server at these URLs as its own ("local"), or behind an "edge"."""

    @contextmanager
    def start(placement, *urls):
        with Fleet(service) as fleet:
            if placement == "local":
                yield fleet.proxy(*(f"--local={url}" for url in urls))
                return
            upstreams = [f"--upstream={url}" for url in urls]
            with program("edge", "--edge=gpu", *upstreams, "--target", service.target, "--site", fleet.site):
                wait_until(fleet.edges)
                yield fleet.proxy()

    with running_server("default") as service:
        yield start
