"""Cuts a real model between a device and an edge, while the device's link changes.

The model, the service, the edge and the sockets are real. The device's speed and its link's are emulated by
sleeping, and the device and the edge share this process.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from secrets import token_hex
from statistics import fmean
from time import monotonic, sleep

import cyclopts
import torch
from cuts import DEVICE_SECONDS, LINKS_MBPS, measure, write_scenario
from edge import pack, running_edge, unpack
from model import Model, make_image
from torch import Tensor

from edgepick_client import Device, Result, Task, TaskContext, Timed

TASKS_FOR_EACH_LINK = 24
TIMEOUT_SECONDS = 10


def main(
    weights: cyclopts.types.ExistingFile, *, target: str = "127.0.0.1:50051", out: Path = Path("splits.toml")
) -> None:
    """Measure a model's cuts, run them live, and check every output against the whole model's.

    Parameters
    ----------
    weights
        The file model.safetensors of timm/mobilenetv3_small_100.lamb_in1k, from Hugging Face.
    target
        HOST:PORT of `edgepick serve`.
    out
        Where to write the cuts as a scenario.
    """
    torch.set_num_threads(1)  # so that sums are taken in one order, and outputs are equal to the last bit
    model, site_id = Model(weights), f"splits-{token_hex(4)}"  # a new site, which has learned nothing
    measured = measure(model)
    write_scenario(measured, out)
    task = measured.task
    print(f"The whole model takes {1e3 * measured.seconds:.1f} ms here, from {task.size_bits / 8e3:.0f} kB.")
    for split in task.splits:
        print(f"  up to {split.name}: {split.device_share:.0%} of that, and {split.size_bits / 8e3:.0f} kB")
    print(f"Wrote {out}. Each row below is for the later half of a link's tasks.")
    with running_edge(model, target, site_id), Device(target, "camera", ["edge"], site_id=site_id) as device:
        for number, mbps in enumerate(LINKS_MBPS.values()):
            seeds = range(number * TASKS_FOR_EACH_LINK, (number + 1) * TASKS_FOR_EACH_LINK)
            results = [classify(device, model, task, make_image(seed), 1e6 * mbps) for seed in seeds]
            print(row(mbps, results[len(results) // 2 :]), flush=True)
    print("Every output equals the whole model's.")


def classify(
    device: Device, model: Model, task: Task, image: Tensor, bits_per_second: float
) -> Result[Tensor]:
    shares = {split.name: split.device_share for split in task.splits}

    def local() -> Tensor:
        with taking(DEVICE_SECONDS):
            return model.after("", image)

    def first(split: str) -> Tensor:
        with taking(DEVICE_SECONDS * shares[split]):
            return model.up_to(split, image)

    def remote(edge_id: str, split: str, value: Tensor | None) -> Timed[Tensor]:
        body, headers = pack(image if value is None else value), TaskContext.current().to_headers()
        sleep(8 * len(body) / bits_per_second)
        with closing(HTTPConnection(device.address(edge_id), timeout=TIMEOUT_SECONDS)) as connection:
            connection.request("POST", "/", body, headers)
            response = connection.getresponse()
            reply = response.read()
        sleep(8 * len(reply) / bits_per_second)
        return Timed(unpack(reply), *(float(response.headers[f"{name}-Seconds"]) for name in ("Run", "Wait")))

    result = device.run(task, local=local, first=first, remote=remote)
    if not torch.equal(result.value, model.after("", image)):
        sys.exit(f"error: an output differs from the whole model's, with the split {result.split!r}")
    return result


@contextmanager
def taking(seconds: float) -> Iterator[None]:
    ends_at = monotonic() + seconds
    yield
    sleep(max(0.0, ends_at - monotonic()))


def row(mbps: float, results: list[Result[Tensor]]) -> str:
    places = Counter(
        result.split or {"edge": "whole", "local": "local"}[result.placement] for result in results
    )
    delay = fmean(result.delay_seconds for result in results)
    counts = ", ".join(f"{count} {place}" for place, count in places.most_common())
    fallbacks = sum(result.decision.fallback is not None for result in results)
    return f"{mbps:4g} Mbit/s: mean delay {1e3 * delay:3.0f} ms; {counts}; {fallbacks} without the service"


if __name__ == "__main__":
    cyclopts.run(main)
