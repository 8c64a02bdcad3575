"""The `reproduce` command."""

from importlib.util import find_spec
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_policy.files import check_writable


def reproduce(*, out: Path, quick: bool = False, scheduler: str | None = None) -> None:
    """Run the paper's experiments, and draw its figures 3 to 6. Run it again to resume.

    Parameters
    ----------
    out
        The folder for a PNG and a CSV of each figure.
    quick
        A rough look in two CPU-minutes: fewer seeds and points, and short runs at a higher learning rate.
    scheduler
        The address of a Dask scheduler to run on, in place of this machine's cores.
    """
    if not (find_spec("torch") and find_spec("matplotlib")):
        raise UserError("reproduce needs torch and matplotlib: pip install 'edgepick[train]'")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {out}: {error.strerror}") from None
    check_writable(out / "summary.csv")

    from edgepick_cli.display import messages, note_first_run, progress_bar
    from edgepick_simulator.studies.jobs import job_runner
    from edgepick_simulator.studies.store import usual_store
    from edgepick_training.paper import design, experiments, figures

    note_first_run()
    with progress_bar() as bar:
        line = bar.add_task("Starting", total=None)

        def on_stage(stage: str, jobs: int) -> None:
            messages.print(f"{stage}: {jobs} runs")
            bar.reset(line, total=jobs, description=stage)

        with job_runner(
            store=usual_store(), scheduler=scheduler, on_done=lambda *_: bar.advance(line)
        ) as run:
            findings = experiments.run_experiments(design.QUICK if quick else design.FULL, run, on_stage)
    for path in figures.write_figures(findings, out):
        print(path)
