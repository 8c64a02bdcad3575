"""With NUMBA_BOUNDSCHECK=1 a bad index raises, so `make bounds-test` can find one."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from edgepick_policy.policy import load_policy
from edgepick_training.rollouts import roll_out
from edgepick_training.settings import FLEET
from fleets import random_episode

# Each array is the start of a longer one, so that an unchecked index past its end does no harm.
OVERRUNS = """
import numpy as np
from edgepick_policy.jit import compiled as jit
from edgepick_policy.learned.dense import BLOCK, dense

@jit.compiled
def read(values): return values[2]
@jit.compiled_inline
def write(values): values[2] = 1.0
@jit.inlined
def read_row(rows): return rows[2].pair[0]
@jit.compiled_for_vectors
def read_field(rows): return rows[0].pair[2]

@jit.entry_point
def overrun(which, values, rows, inputs, weights, outputs, scratch):
    if which == 0: read(values)
    if which == 1: write(values)
    if which == 2: read_row(rows)
    if which == 3: read_field(rows)
    if which == 4: dense(inputs, 0, weights, outputs, outputs, scratch)

arrays = [np.zeros(3)[:2], np.zeros(3, jit.record(pair=(float, 2)))[:2], np.ones(3, np.float32)]
arrays += [np.zeros((3, BLOCK), np.float32)[:2], np.zeros(BLOCK, np.float32), np.zeros(3, int)]
raised = []
for which in range(5):
    try:
        overrun(which, *arrays)
    except IndexError:
        raised.append(which)
print(raised, "loaded" if overrun.stats.cache_hits else "compiled")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "overruns").mkdir()
    (tmp_path / "overruns/__init__.py").write_text(OVERRUNS)

    def run(**settings):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        variables |= {f"NUMBA_{name}": value for name, value in settings.items()}
        variables["NUMBA_CACHE_DIR"] = str(tmp_path / "cache")
        command = [sys.executable, "-c", "import overruns"]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).strip()

    return run


def test_a_bad_index_raises_in_each_kind_of_function_and_the_cache_keeps_such_code_apart(run):
    assert run() == "[] compiled"
    assert run(BOUNDSCHECK="1") == "[0, 1, 2, 3, 4] compiled"
    assert run(BOUNDSCHECK="1") == "[0, 1, 2, 3, 4] loaded"
    assert run(OPT="1") == "[] compiled"
    assert run() == "[] loaded"


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="make bounds-test runs it")
@pytest.mark.parametrize("slotted", [False, True])
def test_a_training_rollout_stays_within_its_arrays(slotted):
    episode = random_episode(1, slotted, seconds=20, site=True)
    assert len(roll_out(episode, load_policy("default"), FLEET, np.random.default_rng(0)).reward)
