"""`--report FILE.html`: one page that needs no network, no scripts and no extras.

Check the path as a `REPORT`, with `check_outputs`, before the work starts. Then, for a sweep or a plan::

    # Anywhere, such as in a worker process. Both `results` and `details` are plain JSON.
    recorder = Recorder()
    scores = evaluate(episodes, runners, recorder)
    results, details = [evaluation.result_of(score) for score in scores.values()], recorder.details()

    write_study_report(
        path,
        title="standard: the fewest edges",
        points=[Point({"edges.count": 3}, results, details), Point({"edges.count": 4}, other_results)],
        goal={"drop_rate": Limit("Dropped", 0.01)},
        verdicts=["default needs 3 edges."],
    )

Results and details are by policy, so those of separate runs can be joined with `+` and `|`.
"""

from edgepick_cli.output.report.pages import REPORT, write_comparison_report, write_study_report
from edgepick_cli.output.report.recorder import Recorder
from edgepick_cli.output.report.study import Limit, Point

__all__ = ["REPORT", "Limit", "Point", "Recorder", "write_comparison_report", "write_study_report"]
