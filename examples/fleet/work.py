"""The task, which is the same on a device and on an edge."""

from time import monotonic, sleep

import numpy as np

WIDTH = 256  # pixels
OUTLINE_GRADIENT = 400  # any threshold will do, as the images are noise


def find_outlines(image: bytes, seconds: float) -> bytes:
    """A Sobel filter, reduced to a count of outline pixels for each row.

    That takes a fraction of a millisecond. Sleeping out the rest of `seconds` stands in for a machine with a
    processor of its own, which twenty processes on two cores cannot have.
    """
    done_at = monotonic() + seconds
    pixels = np.frombuffer(image, np.uint8).reshape(-1, WIDTH).astype(np.int16)
    down = pixels[:-2] + 2 * pixels[1:-1] + pixels[2:]
    across = pixels[:, :-2] + 2 * pixels[:, 1:-1] + pixels[:, 2:]
    gradient = np.abs(down[:, 2:] - down[:, :-2]) + np.abs(across[2:] - across[:-2])
    counts = (gradient > OUTLINE_GRADIENT).sum(axis=1, dtype=np.uint8)
    sleep(max(0.0, done_at - monotonic()))
    return counts.tobytes()
