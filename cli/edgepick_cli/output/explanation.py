"""Puts a logged decision into words."""

from datetime import UTC, datetime

from rich import box
from rich.console import Console
from rich.table import Column, Table

from edgepick_cli.output.kinds import printable
from edgepick_cli.output.reasons import in_words
from edgepick_cli.output.report.axes import duration
from edgepick_simulator.calibration.log import Decision, Option, Outcome


def print_explanation(decision: Decision, outcome: Outcome | None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_question(decision), _answer(decision), sep="\n")
    if decision.options is None:
        console.print("This log is from a version that did not record the options.")
    else:
        console.print(_options(decision, decision.options))
    console.print(_ending(decision, outcome))


def _question(decision: Decision) -> str:
    task, moment = decision.task, datetime.fromtimestamp(decision.arrival, UTC)
    kind = f" of kind {printable(task.kind)}" if task.kind else ""
    site = f" at site {printable(decision.site_id)}" if decision.site_id else ""
    point = decision.device.access_point
    notes = [
        f" Its importance was {task.importance:g}." * (task.importance != 1),
        f" It was asked about {duration(decision.ahead_seconds)} ahead." * (decision.ahead_seconds > 0),
        " It could be given up." * task.may_drop,
        f" Its access point was {printable(point)}." * bool(point),
        f" This was try number {decision.attempt + 1}." * (decision.attempt > 0),
    ]
    return (
        f"At {moment:%Y-%m-%d %H:%M:%S} UTC, {printable(decision.device_id)}{site} had a task{kind}, "
        f"due in {duration(task.deadline_seconds)}.{''.join(notes)}"
    )


def _answer(decision: Decision) -> str:
    why, place = in_words(decision.reason or ""), _place(decision.placement, decision.edge_id, decision.split)
    if decision.placement == "none":
        return "It had nowhere to go: the device could not run it, and no edge was in reach."
    if decision.placement == "drop":
        return f"It was given up: {why}."
    if decision.set_aside:
        return f"It was set aside on {place}, to run when nothing in time was waiting: {why}."
    trial = " That was a trial, as the place's time or health was in doubt." * decision.trial
    expected = duration(decision.expected_delay_seconds or 0)
    return f"It was sent to {place}, and expected to take {expected}.{trial}"


def _options(decision: Decision, options: list[Option]) -> Table:
    has_surcharges = any(option.surcharge_seconds for option in options)
    names = "forecast", "cost to\nothers", *["surcharge"] * has_surcharges, "value"
    numbers = (Column(name, justify="right", no_wrap=True) for name in names)
    table = Table(Column("option", overflow="fold"), *numbers, "", box=box.SIMPLE_HEAD, pad_edge=False)
    chosen = ("drop", "") if decision.set_aside else (decision.placement, decision.edge_id)
    for option in options:
        times = (
            option.delay_seconds,
            option.cost_to_others_seconds,
            *[option.surcharge_seconds] * has_surcharges,
        )
        is_chosen = (option.placement, option.edge_id) == chosen
        table.add_row(
            "give it up"
            if option.placement == "drop"
            else _place(option.placement, option.edge_id, option.split),
            *("" if each is None else duration(each) for each in times),
            "" if option.value is None else f"{option.value:.2f}",
            f"ruled out: {in_words(option.ruled_out)}" if option.ruled_out else "chosen" * is_chosen,
            style="bold" if is_chosen else None,
        )
    if sum(option.value is not None for option in options) > 1:
        table.caption = "The highest value wins. It also weighs the risk of a miss, and later tasks."
    return table


def _ending(decision: Decision, outcome: Outcome | None) -> str:
    if outcome is None:
        return "The log has no outcome for it."
    if outcome.released:
        return "The task never came, so its booking was released."
    place, after = _place(outcome.placement, outcome.edge_id, outcome.split), duration(outcome.delay_seconds)
    start = "" if outcome.decision_id else "The answer came too late, so the device decided by itself. "
    if outcome.unasked:
        start = "The device did not wait for the answer. "
    again = " It was then decided again." * outcome.retried
    if outcome.placement in ("drop", "none"):
        return f"{start}It did not run."
    for is_so, words in (
        (outcome.skipped, "was skipped in the queue, as it would have been late,"),
        (outcome.invalid, "was refused as invalid, or was no longer wanted,"),
        (outcome.cancelled, "was cancelled"),
        (outcome.failed, "failed"),
    ):
        if is_so:
            return f"{start}It {words} after {after} on {place}.{again}"
    verdict = "in time" if outcome.delay_seconds <= decision.task.deadline_seconds else "late"
    times = (
        (outcome.device_run_seconds, "on the device"),
        (outcome.run_seconds, "running"),
        (outcome.network_seconds, "on the network"),
    )
    parts = " and ".join(f"{duration(seconds)} {what}" for seconds, what in times if seconds is not None)
    return f"{start}It took {after} on {place}, which was {verdict}.{f' It spent {parts}.' if parts else ''}"


def _place(placement: str, edge_id: str, split: str) -> str:
    cut = f" (cut at {printable(split)})" if split else ""
    return f"edge {printable(edge_id)}{cut}" if placement == "edge" else "the device"
