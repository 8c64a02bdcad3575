"""The `report` command."""

from pathlib import Path


def report(folder: Path, /, *, out: Path = Path("report.html"), site: str | None = None) -> None:
    """Write a page on what happened in a decision log, and what edgepick would have achieved.

    Parameters
    ----------
    folder
        The folder that `serve --decision-log` wrote to.
    out
        The HTML file to write. Only you can read it.
    site
        The site to take, if the log has several.
    """
    from edgepick_cli.output.display import messages, note_first_run, progress_bar
    from edgepick_cli.output.report import REPORT
    from edgepick_cli.output.report.findings import headline
    from edgepick_cli.output.report.pages import write_log_report
    from edgepick_policy.errors import UserError
    from edgepick_policy.files import check_outputs
    from edgepick_simulator.calibration.gathering import gather
    from edgepick_simulator.calibration.log import log_files, read_log
    from edgepick_simulator.studies.prediction import predict

    paths = log_files(folder)
    check_outputs([(out, REPORT)], paths)
    with progress_bar() as progress:
        records = read_log(progress.track(paths, description="Reading the log"), messages.print)
        traffic = gather(records, site, messages.print)
    if not traffic.in_time.any():
        raise UserError("no task in the log is known to have met its deadline: are outcomes reported?")
    note_first_run()
    prediction = predict(traffic)
    write_log_report(out, traffic, prediction)
    print(*headline(traffic, prediction.periods[0]), *traffic.caveats, f"Wrote {out}.", sep="\n")
