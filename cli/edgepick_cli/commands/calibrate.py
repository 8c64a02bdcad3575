"""The `calibrate` command."""

from pathlib import Path


def calibrate(folder: Path, /, *, out: Path, site: str | None = None) -> None:
    """Turn a decision log into a scenario, to evaluate and train on your own traffic.

    Parameters
    ----------
    folder
        The folder that `serve --decision-log` wrote to.
    out
        The scenario file to write. A trace for each kind of task is written beside it. Only you
        can read them, and they are not replaced once edited.
    site
        The site to take, if the log has several.
    """
    from edgepick_cli.output.display import messages, progress_bar
    from edgepick_simulator.calibration.draft import Draft
    from edgepick_simulator.calibration.gathering import gather
    from edgepick_simulator.calibration.log import log_files, read_log
    from edgepick_simulator.calibration.saving import check_destination, save

    paths = log_files(folder)
    check_destination(out, paths)
    with progress_bar() as progress:
        records = read_log(progress.track(paths, description="Reading the log"), messages.print)
        draft = Draft(gather(records, site, messages.print))
    traces = save(draft, out, paths)
    print(*draft.summary(), sep="\n")
    print(f"Wrote {out}, with its tasks in {', '.join(path.name for path in traces)}.")
