"""What `sweep` and `plan` share: running their jobs and recording for a report."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgepick_cli.output.display import messages, note_first_run, progress_bar
from edgepick_cli.output.report import Recorder
from edgepick_simulator.studies.jobs import Job, Runner, job_runner
from edgepick_simulator.studies.store import JobFunction, usual_store
from edgepick_simulator.studies.trials import play_trial


def files_read(jobs: Iterable[Job]) -> set[Path]:
    return {Path(file) for job in jobs for file in job["files"]}


@contextmanager
def running(scheduler: str | None, fresh: bool) -> Iterator[Runner]:
    """A runner that shows its progress, and resumes from the user's cache."""
    were_kept: list[bool] = []
    if scheduler is None:
        note_first_run()
    bar = progress_bar()
    row = bar.add_task("Playing")

    def on_done(_number: int, was_kept: bool) -> None:
        were_kept.append(was_kept)
        bar.advance(row)

    try:
        with job_runner(store=usual_store(), scheduler=scheduler, on_done=on_done, fresh=fresh) as run, bar:

            def run_round(function: JobFunction, jobs: Sequence[Job]) -> list[Any]:
                bar.reset(
                    row, total=len(jobs), description=f"Playing {len(jobs):,} runs ({len(were_kept):,} done)"
                )
                return run(function, jobs)

            yield run_round
    except KeyboardInterrupt:
        messages.print(f"Stopped after {len(were_kept):,} runs. The same command goes on from here.")
        raise
    if any(were_kept):
        messages.print(f"Reused {sum(were_kept):,} of {len(were_kept):,} runs. --fresh plays them all again.")


def record_trial(job: Job) -> dict[str, Any]:
    recorder = Recorder()
    play_trial(job, recorder)
    return recorder.details()


def details_by_point(run: Runner, jobs: Sequence[tuple[int, Job]]) -> dict[int, dict[str, Any]]:
    """Plays these jobs again, and joins the details of those that have the same number."""
    details: dict[int, dict[str, Any]] = {}
    for (point, _), found in zip(jobs, run(record_trial, [job for _, job in jobs]), strict=True):
        details.setdefault(point, {}).update(found)
    return details
