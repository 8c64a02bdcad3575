"""Measures a model's cuts, and writes them as a scenario."""

from pathlib import Path
from time import thread_time
from typing import NamedTuple

from edge import pack
from model import STAGES, Model, make_image

from edgepick_client import Split, Task

DEVICE_SECONDS = 0.3  # for the whole model on the emulated device
DEADLINE_SECONDS = 2.0
LINKS_MBPS = {"fast": 40.0, "middling": 3.0, "slow": 0.7}
REPEATS = 20


class Measured(NamedTuple):
    task: Task
    seconds: float  # for the whole model on this machine


def measure(model: Model) -> Measured:
    """It offers each cut that uploads less than the image and every earlier cut."""
    image = value = make_image(0)
    seconds, bits = {}, {}
    for stage in STAGES:
        times = []
        for _ in range(REPEATS):
            began_at = thread_time()
            output = model.stage(stage, value)
            times.append(thread_time() - began_at)
        value, seconds[stage], bits[stage] = output, min(times), 8 * len(pack(output))
    whole, image_bits = sum(seconds.values()), 8 * len(pack(image))
    splits, share, fewest = [], 0.0, image_bits
    for stage in STAGES[:-1]:
        share += seconds[stage] / whole
        if bits[stage] < fewest:
            splits.append(Split(stage, share, fewest := bits[stage]))
    return Measured(
        Task("classify", image_bits, DEADLINE_SECONDS, result_bits=bits["head"], splits=splits), whole
    )


def write_scenario(measured: Measured, path: Path) -> None:
    task = measured.task
    run_ms = dict.fromkeys(LINKS_MBPS, 1e3 * DEVICE_SECONDS) | {"edge": 1e3 * measured.seconds}
    tables = ["duration_seconds = 60"]
    for name, mbps in LINKS_MBPS.items():
        tables.append(
            f'[[devices]]\nname = "{name}"\ncount = 4\nuplink_mbps = {mbps}\ndownlink_mbps = {mbps}'
        )
    tables.append('[[edges]]\nname = "edge"\nsharing = "deadline"')
    tables.append(
        f'[[tasks]]\nname = "{task.kind}"\nrate_per_second = 1\ndeadline_seconds = {task.deadline_seconds}\n'
        f"size_mbit = {task.size_bits / 1e6}\nresult_mbit = {task.result_bits / 1e6}\n"
        f"run_ms = {{ {', '.join(f'{name} = {ms:.2f}' for name, ms in run_ms.items())} }}"
    )
    for split in task.splits:
        tables.append(
            f'[[tasks.splits]]\nname = "{split.name}"\ndevice_share = {split.device_share:.3f}\n'
            f"size_mbit = {split.size_bits / 1e6}"
        )
    partial = path.with_name(path.name + ".partial")
    partial.write_text("\n\n".join(tables) + "\n")
    partial.replace(path)
