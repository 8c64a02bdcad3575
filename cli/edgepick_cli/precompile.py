"""The `compile` command."""

from importlib.util import find_spec


def precompile() -> None:
    """Compile the hot loops for this machine now, and not on their first use."""
    from edgepick_cli.display import note_first_run
    from edgepick_policy.policy import load_policy
    from edgepick_server.warm_up import warm_up
    from edgepick_simulator.bound import bound_seconds
    from edgepick_simulator.episode import draw_episode
    from edgepick_simulator.scenario import load_scenario
    from edgepick_simulator.simulation import Simulation, simulate

    note_first_run()
    episode, policy = draw_episode(load_scenario("paper"), 0, 0), load_policy("default")
    warm_up(policy)
    simulate(episode, policy)
    Simulation(episode)
    bound_seconds(episode)
    if find_spec("torch"):
        import numpy as np

        from edgepick_training.rollouts import roll_out
        from edgepick_training.settings import FLEET

        roll_out(episode, policy, FLEET, np.random.default_rng(0))
