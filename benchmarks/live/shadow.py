"""Whether `edgepick report` keeps its promise: shadows HAProxy, predicts from the log, and switches over.

It needs haproxy, and exits with 1 if a target is missed. Use a quiet machine.
"""

from math import inf
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from benchmarks.harness.tables import MISSED, at_most, table
from benchmarks.live.cases import Case, arrivals, warm_up
from benchmarks.live.runner import play, run_command
from benchmarks.live.script import Record, Script
from edgepick_simulator.calibration.gathering import gather
from edgepick_simulator.calibration.log import log_files, read_log
from edgepick_simulator.studies.prediction import DELAY_TOLERANCE, MET_TOLERANCE, Figures, predict

DEMANDS = (60, 130, 175)  # percent of the edges' capacity
_HEADER = (
    "Load",
    "Placed by",
    "Met, predicted",
    "measured",
    "Target",
    "Delay, predicted",
    "measured",
    "Target",
)


def main(
    *,
    seconds: Annotated[float, Parameter(validator=Number(gte=1))] = 30,
    warm_up_seconds: Annotated[float, Parameter(validator=Number(gte=0))] = 5,
    seed: Annotated[int, Parameter(validator=Number(gte=0))] = 0,
    decision_log: Path | None = None,
) -> int:
    """Run overload.toml's fleet behind HAProxy in shadow, and then behind edgepick, on the same arrivals.

    Parameters
    ----------
    seconds
        How long tasks arrive for.
    warm_up_seconds
        How long edgepick learns running times in shadow before it takes over.
    seed
        Chooses the arrivals.
    decision_log
        A new folder in which to keep each run's decision log.
    """
    if decision_log and decision_log.exists():
        raise SystemExit(f"error: {decision_log} exists, and an earlier log would spoil the prediction")
    shadowed, switched = {}, {}
    for demand in DEMANDS:
        tables = Case(demand).tables(seconds)
        tasks = arrivals(tables, seed)
        shadowed[f"{demand}-shadow"] = Script(
            Case(demand, "fifo").tables(seconds), tasks, "default", shadow_until=inf
        )
        switched[f"{demand}-edgepick"] = Script(
            tables, warm_up(warm_up_seconds, seed) + tasks, "default", shadow_until=0
        )
    rows = []
    with TemporaryDirectory() as scratch:
        logs = decision_log or Path(scratch)
        played = play(shadowed | switched, len(DEMANDS), logs)
        for demand, before, after in zip(DEMANDS, shadowed, switched, strict=True):
            [period] = predict(gather(read_log(log_files(logs / before), print), None, print)).periods
            for name, fates, run in (
                ("HAProxy", period.reproduced, before),
                ("edgepick", period.predicted, after),
            ):
                rows.append([f"{demand}%", name, *compare(fates.figures(period.rows), played[run].records)])
    print(f"Deadlines met, and the mean delay of those tasks, over {seconds:g} s.")
    print("Both predictions come from the shadow log alone. HAProxy's is the report's check on itself.\n")
    print(text := table(_HEADER, rows))
    fell_back = fmean(record.fell_back for run in switched for record in played[run].records)
    print(
        f"\nThe fallback placed {fell_back:.1%} of edgepick's tasks, as its answers came late or not at all."
    )
    return int(MISSED in text)


def compare(predicted: Figures, records: list[Record]) -> list[str]:
    delays = [record.cost for record in records if record.met]
    met, delay = len(delays) / len(records), fmean(delays)
    met_gap, delay_gap = predicted.gaps(Figures(len(records), met, 0.0, delay))
    return [
        f"{predicted.met:.1%}",
        f"{met:.1%}",
        at_most(100 * abs(met_gap), 100 * MET_TOLERANCE, " points off"),
        f"{1e3 * (predicted.mean_delay_seconds or 0):.0f} ms",
        f"{1e3 * delay:.0f} ms",
        at_most(100 * abs(delay_gap), 100 * DELAY_TOLERANCE, "% off"),
    ]


if __name__ == "__main__":
    run_command(main, __doc__)
