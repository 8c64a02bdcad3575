"""Tunes both learners alike, and then runs everything that the figures show, each run once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import NamedTuple

from edgepick_policy.policy import DEFAULT_POLICY_FILE
from edgepick_simulator.studies.jobs import Runner
from edgepick_simulator.studies.store import Job
from edgepick_training.paper.design import ALGORITHMS, Design, Point
from edgepick_training.paper.runs import Result, score_default, score_rules, train_and_score
from edgepick_training.settings import Algorithm, Settings

OnStage = Callable[[str, int], None]  # gets what is about to run, and its number of jobs


class Trial(NamedTuple):
    settings: Settings
    point: Point = Point()


@dataclass(frozen=True)
class Findings:
    """Each list has a result for each of the design's seeds, so any two lists pair up."""

    design: Design
    tuning: dict[Settings, float]  # the mean validation cost of each candidate, in seconds
    tuned: dict[Algorithm, Settings]
    learners: dict[Trial, list[Result]]
    baselines: dict[Point, list[dict[str, Result]]]


def candidates(design: Design, algorithm: Algorithm) -> list[Settings]:
    base, knob = replace(design.settings, algorithm=algorithm), "epsilon" if algorithm == "dqn" else "sigma"
    return [
        replace(base, gamma=gamma, **{knob: share * getattr(base, knob)})
        for gamma in design.gammas
        for share in design.explorations
    ]


def choose(costs: Mapping[Settings, float]) -> dict[Algorithm, Settings]:
    """The one γ that suits the two learners best, so that they solve the same problem, and each one's best
    exploration with it."""

    def best(algorithm: Algorithm, gamma: float) -> Settings:
        return min((s for s in costs if (s.algorithm, s.gamma) == (algorithm, gamma)), key=costs.__getitem__)

    pairs = ({algorithm: best(algorithm, tried.gamma) for algorithm in ALGORITHMS} for tried in costs)
    return min(pairs, key=lambda pair: sum(costs[settings] for settings in pair.values()))


def with_beta(settings: Settings, beta: float) -> Settings:
    return replace(settings, mean_prior=beta, uncertainty_prior=beta)


def device_points(design: Design) -> list[Point]:
    return [Point(devices=devices) for devices in design.devices]


def deadline_points(design: Design) -> list[Point]:
    return [Point(deadline_seconds=deadline) for deadline in design.deadlines_seconds]


def untuned_learners(design: Design) -> dict[Algorithm, Settings]:
    return {name: replace(design.untuned, algorithm=name) for name in ALGORITHMS} if design.untuned else {}


def run_experiments(design: Design, run: Runner, on_stage: OnStage) -> Findings:
    def job(point: Point, seed: int) -> Job:
        return {"point": list(point), "seed": seed, "episodes": design.episodes}

    def train(stage: str, trials: Iterable[Trial], seeds: Sequence[int]) -> dict[Trial, list[Result]]:
        distinct = dict.fromkeys(trials)
        jobs = [job(t.point, seed) | {"settings": asdict(t.settings)} for t in distinct for seed in seeds]
        on_stage(stage, len(jobs))
        results = iter(run(train_and_score, jobs))
        return {trial: [next(results) for _ in seeds] for trial in distinct}

    tried = (Trial(settings) for algorithm in ALGORITHMS for settings in candidates(design, algorithm))
    tuning = {
        trial.settings: fmean(result["validation_cost_seconds"] for result in results)
        for trial, results in train("Tuning", tried, design.tuning_seeds).items()
    }
    tuned = choose(tuning)

    points = dict.fromkeys([Point(), *device_points(design), *deadline_points(design)])
    jobs = [job(point, seed) for point in points for seed in design.seeds]
    on_stage("Scoring the rules and default", 2 * len(jobs))
    rules = iter(run(score_rules, jobs))
    default = iter(run(score_default, [one | {"files": [str(DEFAULT_POLICY_FILE)]} for one in jobs]))
    baselines = {point: [next(rules) | next(default) for _ in design.seeds] for point in points}

    trials = [
        *(Trial(settings) for settings in untuned_learners(design).values()),  # the longest go first
        *(Trial(with_beta(tuned["indexed"], beta)) for beta in design.betas),
        *(Trial(settings, point) for point in points for settings in tuned.values()),
    ]
    return Findings(design, tuning, tuned, train("Training", trials, design.seeds), baselines)
