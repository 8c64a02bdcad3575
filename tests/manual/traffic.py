"""Live tasks with outcomes, for a decision log to hold."""

import sys
import time

from edgepick_client import Device, Task

with Device(sys.argv[1], "robot", edges=["gpu"]) as device:
    for _ in range(100):
        task = Task("detect", size_bits=1e4, deadline_seconds=2)
        device.run(task, local=lambda: time.sleep(0.02), remote=lambda _: time.sleep(0.005))
