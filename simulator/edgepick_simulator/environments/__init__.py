"""The simulator as a Gymnasium environment and as a PettingZoo one. See docs/simulating/python.md."""

from importlib.util import find_spec

from edgepick_policy.extras import install_line

if not (find_spec("gymnasium") and find_spec("pettingzoo")):
    raise ModuleNotFoundError(f"the environments need Gymnasium and PettingZoo: {install_line('gym')}")

from gymnasium import register

from edgepick_simulator.environments.agents import agent_rule
from edgepick_simulator.environments.devices import DevicesEnv
from edgepick_simulator.environments.layout import observation_names
from edgepick_simulator.environments.site import SiteEnv

__all__ = ["DevicesEnv", "SiteEnv", "agent_rule", "observation_names"]

register("edgepick/Site-v0", f"{__name__}:SiteEnv")
