"""The `reproduce` command."""

from importlib.util import find_spec
from pathlib import Path

from edgepick_policy.errors import UserError
from edgepick_policy.extras import install_line
from edgepick_policy.files import check_outputs


def reproduce(*, out: Path, quick: bool = False, scheduler: str | None = None, fresh: bool = False) -> None:
    """Run the paper's experiments, and draw its figures 3 to 6. Run it again to resume.

    Parameters
    ----------
    out
        The folder for a PNG and a CSV of each figure.
    quick
        A rough look in a tenth of the time: fewer seeds and points, and short runs at a higher learning rate.
    scheduler
        The address of a Dask scheduler to run on, in place of this machine's cores.
    fresh
        Run everything again, and reuse no result of an earlier run.
    """
    if not (find_spec("torch") and find_spec("matplotlib")):
        raise UserError(f"reproduce needs torch and matplotlib: {install_line('train')}")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {out}: {error.strerror}") from None

    from edgepick_cli.commands.study_run import running
    from edgepick_cli.output.display import messages
    from edgepick_training.paper import design, experiments, figures

    chosen = design.QUICK if quick else design.FULL
    check_outputs(figures.outputs(chosen, out), [])

    def on_stage(stage: str, jobs: int) -> None:
        messages.print(f"{stage}: {jobs} runs")

    with running(scheduler, fresh) as run:
        findings = experiments.run_experiments(chosen, run, on_stage)
    for path in figures.write_figures(findings, out):
        print(path)
