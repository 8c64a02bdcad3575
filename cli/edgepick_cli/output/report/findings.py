"""What `edgepick report` says of a log and its simulation. All strings are plain text."""

from collections.abc import Iterator
from datetime import UTC, datetime

from edgepick_cli.output.kinds import printable
from edgepick_cli.output.report.axes import duration
from edgepick_simulator.calibration.traffic import NO_PLACE, THE_DEVICE, Array, Traffic
from edgepick_simulator.studies.prediction import (
    DELAY_TOLERANCE,
    MET_TOLERANCE,
    Figures,
    Period,
    Prediction,
)

_ENOUGH_TASKS = 200  # with fewer, chance alone often moves a share by more than the tolerance
_STAND_INS = {
    "central-queue": "one first-come queue before all the edges",
    "deadline-queue": "one queue by deadline before all the edges",
    "tuned-queue": "one queue by importance before all the edges",
    "least-request": "a balancer that picks the edge with the fewest requests",
    "peak-ewma": "a balancer that picks the edge that lately answered soonest",
}


def extent(traffic: Traffic) -> str:
    times, unknown = traffic.tasks["time"], (~traffic.known).sum()
    start = datetime.fromtimestamp(max(times[0], 0), UTC)
    left_out = f" The {unknown:,} with no outcome are played, but not scored." if unknown else ""
    return f"{len(times):,} tasks in {duration(times[-1] - times[0])}, from {start:%F %T} UTC.{left_out}"


def kinds(traffic: Traffic, period: Period) -> list[tuple[str, Array]]:
    """Each kind's name and rows."""
    named = ((name, period.rows & (traffic.tasks["kind"] == k)) for name, k in traffic.kinds.items())
    return [(_kind_name(name), rows) for name, rows in named if rows.any()]


def places(traffic: Traffic, period: Period) -> list[tuple[str, Array]]:
    edges = [(f"Edge {printable(name)}", number) for name, number in traffic.edges.items()]
    numbered = [*edges, ("On the device", THE_DEVICE), ("Turned away or given up", NO_PLACE)]
    named = ((name, period.rows & (period.measured.place == place)) for name, place in numbered)
    return [(name, rows) for name, rows in named if rows.any()]


def headline(traffic: Traffic, period: Period) -> list[str]:
    measured, predicted = (fates.figures(period.rows) for fates in (period.measured, period.predicted))
    who = "Your balancer" if period.is_shadow else "As served, edgepick"
    worse = [
        name
        for name, rows in kinds(traffic, period)
        if period.predicted.figures(rows).met < period.measured.figures(rows).met - MET_TOLERANCE
    ]
    but = f" These kinds meet fewer deadlines than they did: {', '.join(worse)}." if worse else ""
    return [
        f"{who} met {_spell(measured)}, over {measured.tasks:,} tasks.",
        f"In simulation, edgepick's default policy meets {_spell(predicted)}.{but}",
        " ".join(_trust(traffic, period)),
    ]


def _trust(traffic: Traffic, period: Period) -> Iterator[str]:
    measured, reproduced = (fates.figures(period.rows) for fates in (period.measured, period.reproduced))
    if not reproduced.reproduces(measured):
        yield "The simulation does not reproduce what was measured, so do not rely on its prediction:"
        yield f"it {_gap(reproduced, measured)}."
        return
    yield f"The simulation reproduces what was measured: it {_gap(reproduced, measured)}."
    for name, rows in kinds(traffic, period):
        ours, theirs = period.reproduced.figures(rows), period.measured.figures(rows)
        if theirs.tasks >= _ENOUGH_TASKS and not ours.reproduces(theirs):
            yield f"It does not for the kind {name}, where it {_gap(ours, theirs)}."
    if measured.tasks < _ENOUGH_TASKS:
        yield "With so few tasks, that may be chance."


def method(period: Period) -> str:
    if period.is_shadow:
        played = (
            f"Of the balancers that edgepick can simulate, the closest to yours is {period.stand_in}: "
            f"{_STAND_INS[period.stand_in]}. It was chosen to fit this log, which flatters the match."
        )
    elif period.is_served:
        played = f"The simulation played {period.stand_in}, the policy that served most of these tasks."
    else:
        played = "The log does not hold the policy that placed these tasks, so default stands in for it."
    return (
        f"{played} A match is within {MET_TOLERANCE * 100:g} points of the deadlines met, "
        f"and within {DELAY_TOLERANCE:.0%} of the mean delay."
    )


def assumptions(traffic: Traffic, prediction: Prediction) -> Iterator[str]:
    tables = prediction.tables
    yield "The same tasks arrive at the same times, no edge fails, and running times are already learned."
    allowed = [
        _kind_name(name) for name, k in traffic.kinds.items() if tables["tasks"][k].get("may_drop", False)
    ]
    yield (
        f"These kinds may be given up when late, as their tasks stated: {', '.join(allowed)}."
        if allowed
        else "No kind may be given up, as none stated that it may."
    )
    yield f"Asking edgepick takes {tables['query_round_trip_ms']:.3g} ms, and it always answers."
    if fallbacks := traffic.fell_back.sum():
        yield f"In the log, though, devices' fallbacks placed at least {fallbacks:,} of the tasks."
    if traffic.tasks["shadow"].any():
        yield (
            "Every edge reports its load. One that queues tasks serves them by deadline and skips those "
            "that are too late, as edgepick-edge does."
        )
        yield (
            "A kind runs only on the edges and device models that were seen to run it, "
            "and every device reaches every edge."
        )
        yield (
            "Unless devices measured it, the network takes as long for all as it did for the quickest tasks. "
            "The rest of a delay is taken for waiting, which edgepick may avoid."
        )


def _kind_name(name: str) -> str:
    return printable(name) if name.strip() else "(unnamed)"


def _spell(figures: Figures) -> str:
    delay = figures.mean_delay_seconds
    return f"{figures.met:.1%} of deadlines" + (
        f", with a mean delay of {duration(delay)} among those" if delay else ""
    )


def _gap(simulated: Figures, measured: Figures) -> str:
    met, delay = simulated.gaps(measured)
    return f"is off by {met * 100:+.1f} points in deadlines met, and by {delay:+.0%} in mean delay"
