"""Trains Stable-Baselines3's DQN on the Gymnasium environment, and scores it beside edgepick's policies.

pip install '.[gym]' stable-baselines3
python sb3_dqn.py [--scenario standard] [--steps 150000] [--seed 0]
"""

import argparse

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer

from edgepick_simulator import RULES, evaluate
from edgepick_simulator.environments import SiteEnv, agent_rule


class ByDevice(ReplayBuffer):
    """Stores the paper's transitions: a decision, its own task's reward, and that device's next query.

    A step's reward is for whichever tasks ended then, which were placed dozens of steps before.
    """

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.waiting, self.task_rewards = [], {}

    def add(self, obs, next_obs, action, reward, done, infos):
        (info,) = infos
        self.waiting.append((obs.copy(), action.copy(), info["task_id"], info["device_id"]))
        self.task_rewards |= {task.task_id: task.reward for task in info["ended"]}
        if done[0]:
            following = {}
            for seen, taken, task, device in reversed(self.waiting):
                if device in following and task in self.task_rewards:
                    super().add(seen, following[device], taken, self.task_rewards[task], False, [{}])
                following[device] = seen
            self.waiting, self.task_rewards = [], {}


def trained(scenario, steps, seed):
    model = DQN(
        "MlpPolicy",
        SiteEnv(scenario, max_steps=2000),
        replay_buffer_class=ByDevice,
        buffer_size=50_000,
        learning_starts=2000,  # the buffer is empty until an episode ends
        learning_rate=lambda remaining: 1e-3 * remaining,
        batch_size=128,
        gamma=0.7,
        train_freq=12,
        target_update_interval=2000,
        exploration_fraction=0.3,
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


def print_table(results):
    print(f"{'policy':<14} {'cost, ms':>9} {'± (95%)':>8} {'dropped':>8}")
    for row in results:
        margin, drop_rate = row["mean_cost_margin_seconds"], row["drop_rate"]
        margin = "" if margin is None else f"{1e3 * margin:.1f}"  # one episode has none
        dropped = "" if drop_rate is None else f"{drop_rate:.2%}"  # the bound has none
        print(f"{row['policy']:<14} {1e3 * row['mean_cost_seconds']:9.1f} {margin:>8} {dropped:>8}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenario", default="standard")
    parser.add_argument("--steps", type=int, default=150_000)
    parser.add_argument("--episodes", type=int, help="to score on")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)  # more are slower on a network this small
    model = trained(options.scenario, options.steps, options.seed)

    @torch.no_grad()
    def act(observation, mask):
        values = model.q_net(torch.from_numpy(observation)[None])[0].numpy()
        return np.where(mask, values, -np.inf).argmax()

    same = {"episodes": options.episodes, "seed": options.seed}
    rule = min(evaluate(options.scenario, RULES, **same), key=lambda row: row["mean_cost_seconds"])["policy"]
    policies = {"SB3 DQN": agent_rule(act), "default": "default", rule: rule, "bound": "bound"}
    print_table(evaluate(options.scenario, policies, **same))


if __name__ == "__main__":
    main()
