"""The `sweep` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from edgepick_cli.commands.options import Changes, Count, Seed


def sweep(
    scenario: str,
    /,
    *,
    vary: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    policy: list[str] | None = None,
    episodes: Count = None,
    seed: Seed = 0,
    changes: Changes = None,
    json: bool = False,
    out: Path | None = None,
    report: Path | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
) -> None:
    """Score policies as keys of a scenario vary. It uses every core, and resumes if interrupted.

    Parameters
    ----------
    scenario
        A TOML file, or a built-in name such as standard.
    vary
        KEY=A,B,C or KEY=FIRST..LAST:STEP, such as devices.count=20..100:20. Repeat it for a grid, of at
        most 1,000 points. The key rule.NAME is a parameter of your own rule.
    policy
        As in evaluate. Repeat it for several. Without it, default, the baselines and the bound are played.
    episodes
        How many episodes to play at each point. By default 20, or fewer if they are long.
    seed
        The same seed gives every policy the same tasks.
    changes
        KEY=VALUE, to change a key of the scenario or of your own rule at every point. Repeat it for several.
    json
        Print one JSON object in place of the table.
    out
        A CSV file to get a row for each point and policy.
    report
        An HTML file to get the charts.
    scheduler
        The address of a Dask scheduler, such as tcp://HOST:8786, to run on its cluster.
    fresh
        Play everything again, and reuse no result of an earlier run.
    """
    from edgepick_cli.commands import study_run
    from edgepick_cli.output import sweep_output
    from edgepick_cli.output.display import episodes_note, progress_bar
    from edgepick_cli.output.report import REPORT, Point, write_study_report
    from edgepick_policy.files import check_outputs
    from edgepick_simulator.scenario.changes import parse_change
    from edgepick_simulator.scoring.evaluation import check_tasks_arrived
    from edgepick_simulator.studies.grid import grid
    from edgepick_simulator.studies.sweep import paired, score_trial, sweep_jobs

    values, fixed = grid(vary or ()), dict(map(parse_change, changes or ()))
    with progress_bar() as bar:
        checked = bar.track(values, description="Checking points")
        jobs = sweep_jobs(scenario, fixed, checked, list(dict.fromkeys(policy or ())), episodes, seed)
    at_a_point = len(jobs) // len(values)
    check_outputs([(out, sweep_output.SWEEP_CSV), (report, REPORT)], study_run.files_read(jobs))

    with study_run.running(scheduler, fresh) as run:
        results = run(score_trial, jobs)
        check_tasks_arrived(scenario, sum(result["tasks"] for result in results))
        shown = sweep_output.jobs_to_detail(jobs, at_a_point) if report else []
        details = study_run.details_by_point(run, shown)
    points = [
        Point(point, paired(results[i * at_a_point : (i + 1) * at_a_point]), details.get(i))
        for i, point in enumerate(values)
    ]

    setting = episodes_note(jobs[0]["episodes"], seed)
    if out:
        sweep_output.write_csv(out, points)
    if report:
        title = f"{scenario}: a sweep of {', '.join(values[0])}"
        write_study_report(report, title=title, points=points, notes=[setting, *(changes or ())])
    if json:
        sweep_output.print_json(scenario, seed, points)
    else:
        sweep_output.print_table(f"{scenario}: {setting}", points, best_baseline_only=not policy)
