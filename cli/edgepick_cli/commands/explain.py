"""The `explain` command."""

from pathlib import Path


def explain(log: Path, decision_id: str, /) -> None:
    """Say why a past task went where it did, and what became of it.

    Parameters
    ----------
    log
        The folder of `serve --decision-log`.
    decision_id
        The decision's id, from its answer or from the log.
    """
    from edgepick_cli.output.explanation import print_explanation
    from edgepick_simulator.calibration.lookup import find_decision

    print_explanation(*find_decision(log, decision_id))
