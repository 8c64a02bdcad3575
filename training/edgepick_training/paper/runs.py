"""The jobs: train one learner, or score policies that need no training."""

from collections.abc import Mapping
from typing import Any

from edgepick_policy.learned.file import Model
from edgepick_policy.policy import learned_policy, load_policy
from edgepick_simulator.scenario.loading import Scenario, load_scenario
from edgepick_simulator.scoring.evaluation import BOUND, Runner, evaluate, in_process, rule_runners
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.studies.cluster import local_copy
from edgepick_simulator.studies.store import Job
from edgepick_simulator.workload.episode import Episode, draw_episode
from edgepick_training.paper.design import Point
from edgepick_training.settings import Settings
from edgepick_training.trainer import Syllabus, train

Result = dict[str, Any]
MEASURES = ("mean_delay_seconds", "drop_rate", "mean_cost_seconds")


def _scenario_and_episodes(job: Job) -> tuple[Scenario, list[Episode]]:
    point = Point(*job["point"])
    changes = {"devices.count": point.devices, "tasks.deadline_seconds": point.deadline_seconds}
    scenario = load_scenario("paper", changes)
    return scenario, [draw_episode(scenario, job["seed"], index) for index in range(job["episodes"])]


def _measures(score: Score, episode: Episode) -> Result:
    """The reward is eq. 11's: the deadline less the cost, in slots."""
    summary, deadline = score.summary(), float(episode.tasks["deadline_seconds"][0])
    reward = (deadline - score.mean_cost_seconds) / episode.tick_seconds
    return {"reward": reward} | {name: summary[name] for name in MEASURES}


def _score(job: Job, runners: Mapping[str, Runner | None]) -> dict[str, Result]:
    _, episodes = _scenario_and_episodes(job)
    return {name: _measures(score, episodes[0]) for name, score in evaluate(episodes, runners).items()}


def score_rules(job: Job) -> dict[str, Result]:
    return _score(job, {**rule_runners(), BOUND: None})


def score_default(job: Job) -> dict[str, Result]:
    """The job's one file is the bundled policy."""
    return _score(job, {"default": in_process(load_policy(str(local_copy(*job["files"]))))})


def train_and_score(job: Job) -> Result:
    """The measures of the checkpoint that did best in validation, and the rewards on the way there."""
    scenario, episodes = _scenario_and_episodes(job)

    def measures(model: Model) -> Result:
        runners = {"": in_process(learned_policy(model, "checkpoint"))}
        return _measures(evaluate(episodes, runners)[""], episodes[0])

    exploring: list[float] = []
    checkpoints, scored = [], None
    for progress in train(Syllabus.of([scenario]), Settings(**job["settings"] | {"seed": job["seed"]})):
        exploring += progress.rewards
        if progress.latest is not scored:
            scored = progress.latest
            checkpoints.append((len(exploring), measures(scored)["reward"]))
    return measures(progress.best) | {
        "validation_cost_seconds": progress.best_cost_seconds,
        "exploring": list(enumerate(exploring, 1)),
        "checkpoints": checkpoints,
    }
