"""Makes a rule's use of `random` and `numpy.random` repeatable."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import numpy as np

# A process has one set of generators and of modules, and a Dask worker may run jobs in several threads.
ONE_RULE_AT_A_TIME = RLock()


@contextmanager
def seeded_modules(seed: int) -> Iterator[None]:
    """Seeds both modules' global generators, and afterwards puts them back as they were."""
    with ONE_RULE_AT_A_TIME:
        plain, legacy = random.getstate(), np.random.get_state(legacy=False)
        random.seed(seed)
        # Both are Mersenne Twisters, which would draw alike from the same seed.
        np.random.seed(random.getrandbits(32))
        try:
            yield
        finally:
            random.setstate(plain)
            np.random.set_state(legacy)
