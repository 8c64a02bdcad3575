"""The `compile` command."""

import os
import sys
from importlib.util import find_spec

from edgepick_policy.errors import UserError

_COMPILING_SECONDS = 600.0  # an answer may have to wait for the compiler


def precompile(*, portable: bool = False) -> None:
    """Compile the hot loops for this machine now, and not on their first use.

    Parameters
    ----------
    portable
        Compile for each family of CPUs that this one belongs to, so that other machines can use the result.
    """
    from edgepick_cli.output.display import note_first_run
    from edgepick_policy.jit.code_cache import cache_root, cpu_families, is_writable

    if not is_writable():
        raise UserError(f"cannot write to {cache_root()}: set NUMBA_CACHE_DIR to a folder of your own")
    if portable:
        _compile_for(cpu_families())
    else:
        note_first_run()
        _run_hot_loops()


def _compile_for(families: list[str]) -> None:
    """Each in its own process, as numba compiles for one CPU in each."""
    import subprocess
    from concurrent.futures import ThreadPoolExecutor

    from edgepick_simulator.studies.core_count import core_count

    def run(family: str) -> None:
        target = {"NUMBA_CPU_NAME": family, "NUMBA_CPU_FEATURES": ""}
        subprocess.run([sys.executable, "-m", "edgepick_cli", "compile"], env=os.environ | target, check=True)

    with ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(run, families))


def _run_hot_loops() -> None:
    from edgepick_cli.local_server import local_server
    from edgepick_cli.replay.replayer import Replayer
    from edgepick_policy.policy import load_policy
    from edgepick_simulator.engine.simulation import simulate
    from edgepick_simulator.rivals.catalogue import RIVALS, play_rival
    from edgepick_simulator.scenario.loading import load_scenario
    from edgepick_simulator.scoring.bound import bound_seconds
    from edgepick_simulator.workload.episode import draw_episode

    episode, policy = draw_episode(load_scenario("paper"), 0, 0), load_policy("default")
    simulate(episode, policy)
    play_rival(episode, RIVALS[0], 0.0)  # one loop plays them all
    bound_seconds(episode)
    if sys.platform != "win32":  # where there is no server
        with local_server("default") as target, Replayer(target, _COMPILING_SECONDS) as replayer:
            replayer.play(episode)
    if find_spec("torch"):
        import numpy as np

        from edgepick_training.rollouts import roll_out
        from edgepick_training.settings import FLEET

        roll_out(episode, policy, FLEET, np.random.default_rng(0))
