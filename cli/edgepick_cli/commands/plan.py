"""The `plan` command."""

from pathlib import Path

from edgepick_cli.commands.options import Changes, Count, Seed


def plan(
    scenario: str,
    /,
    *,
    goal: list[str] | None = None,
    find: str = "edges",
    up_to: Count = None,
    policy: list[str] | None = None,
    episodes: Count = None,
    seed: Seed = 0,
    changes: Changes = None,
    json: bool = False,
    report: Path | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
) -> None:
    """Find the fewest edges, or the most devices, with which each policy meets a goal.

    Parameters
    ----------
    scenario
        A TOML file, or a built-in name such as standard.
    goal
        A limit on drops, such as dropped=1%, or on a percentile of delay, such as p95=200ms, for which a
        drop counts as late. It must hold for every kind of task, unless it names one, as in
        alarm.dropped=0.1%. A budget, such as joules=0.5 or money=0.001, limits the mean for a task. Repeat
        it for several. By default dropped=1%.
    find
        edges or devices. Several groups keep their proportions, unless you name one, as in edges.gpu.
    up_to
        The highest count to try. By default 256 edges, or 16 times the scenario's devices.
    policy
        As in evaluate, except the bound. Repeat it for several. Without it, default and the baselines.
    episodes
        How many episodes to play at each count. By default 20, or as few as 5 if they are long.
    seed
        The same seed gives every policy the same tasks.
    changes
        KEY=VALUE, to change a key of the scenario, such as devices.count=80, or a parameter of your own
        rule, such as rule.margin=0.2. Repeat it for several.
    json
        Print one JSON object in place of the table.
    report
        An HTML file to get the answers, with charts.
    scheduler
        The address of a Dask scheduler, such as tcp://HOST:8786, to run on its cluster.
    fresh
        Play everything again, and reuse no result of an earlier run.
    """
    from edgepick_cli.commands import study_run
    from edgepick_cli.output.plan_output import Answers, shown_count
    from edgepick_cli.output.report import REPORT
    from edgepick_policy.files import check_outputs
    from edgepick_simulator.scenario.changes import parse_change
    from edgepick_simulator.scenario.loading import load_scenario
    from edgepick_simulator.scoring.evaluation import baselines_for, check_tasks_arrived
    from edgepick_simulator.scoring.own_rules.parameters import split_changes
    from edgepick_simulator.studies.counts import counts_to_search
    from edgepick_simulator.studies.goals import parse_goals
    from edgepick_simulator.studies.plan import Planner

    goals = parse_goals(goal or ["dropped=1%"])
    fixed, parameters = split_changes(dict(map(parse_change, changes or ())))
    site = load_scenario(scenario, fixed)
    names = list(dict.fromkeys(policy or ["default", *baselines_for(site)]))
    counts = counts_to_search(site, find, up_to)
    planner = Planner(site, fixed, counts, goals, names, episodes, seed, parameters)
    inputs = study_run.files_read(planner.job(name, counts.lowest) for name in names)
    check_outputs([(report, REPORT)], inputs)

    with study_run.running(scheduler, fresh) as run:
        results = planner.run(run)
        check_tasks_arrived(scenario, sum(point["tasks"] for point in results[0]["points"]))
        shown = [(shown_count(one), planner.job(one["policy"], shown_count(one))) for one in results]
        details = study_run.details_by_point(run, shown if report else [])

    answers = Answers(site, counts, goals, planner.episodes, seed, results)
    if report:
        answers.write_report(report, details, changes or [])
    if json:
        answers.print_json()
    else:
        answers.print_table()
