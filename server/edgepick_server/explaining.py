"""Lists the options of the decision that has just been made, for `explain` and for the decision log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.decision import LEARNED, Program
from edgepick_policy.jit.compiled import Array, Record, bound_to_types, compiled, entry_point, record
from edgepick_policy.learned.recipes import FLEET_RECIPE
from edgepick_policy.learned.workspace import GIVING_UP, LONGLIST, Workspace, is_allowed
from edgepick_policy.ledger.ledger import MAX_SITE_EDGES
from edgepick_policy.model.placement import WHOLE, Place, Reason
from edgepick_policy.policy import Policy
from edgepick_policy.query import MAX_EDGES
from edgepick_server.codec.parse_buffer import DEVICE_PLACE, ParseBuffer
from edgepick_server.state.load_reports import OpenReports, why_not_taken
from edgepick_server.state.site import Site

MAX_OPTIONS = MAX_EDGES + MAX_SITE_EDGES + 2
_ROW = record(
    placement=int,
    edge=int,
    split=int,
    ruled_out=int,
    delay=float,
    cost_to_others=float,
    value=float,
    surcharge=float,
)


class Option(NamedTuple):
    """As the proto's. A figure is NaN where the policy did not work it out."""

    placement: int
    edge_id: str
    split: str
    ruled_out: int
    delay_seconds: float
    cost_to_others_seconds: float
    value: float
    surcharge_seconds: float


@compiled
def start_row(row: Record, placement: Place, edge: int, ruled_out: int) -> None:
    row.placement, row.edge, row.split, row.ruled_out = placement, edge, WHOLE, ruled_out
    row.delay = row.cost_to_others = row.value = row.surcharge = np.nan


@compiled
def seconds_from_arrival(task: Record, delay: float) -> float:
    return float((delay - task.ahead) * task.tick_seconds)


@compiled
def add_route(row: Record, route: Record, task: Record, has_forecast: bool) -> None:
    row.split, row.surcharge = route.split, route.surcharge * task.tick_seconds
    if has_forecast:
        row.delay, row.cost_to_others = (
            seconds_from_arrival(task, route.delay),
            route.harm * task.tick_seconds,
        )


@compiled
def add_scores(rows: Array, workspace: Workspace, is_fleet: bool, last: int) -> bool:
    """Says whether giving the task up was an option, which is then the row at `last`."""
    task, options, allowed = workspace.task[0], workspace.options, 0
    for route in workspace.routes[: task.route_count]:
        rows[1 + route.position].ruled_out = Reason.OUTCLASSED  # unless it was listed
    for number in workspace.longlist[: min(task.route_count, LONGLIST) * is_fleet]:
        route = workspace.routes[number]
        add_route(rows[1 + route.position], route, task, True)
    for option in options:
        allowed += is_allowed(option)
    for action in range(len(options) - 1, -1, -1):  # so that the best of an edge's splits has the last word
        option = options[action]
        if option.ruled_out in (Reason.OUT_OF_REACH, Reason.CANNOT_RUN):
            continue
        is_giving_up = is_fleet and action == GIVING_UP
        row = rows[last if is_giving_up else action and 1 + workspace.routes[option.route].position]
        value = option.value if allowed > 1 else option.base  # the network is not asked about one
        if (
            not np.isnan(row.value)
            and action != task.action
            and not (is_allowed(option) and value > row.value)
        ):
            continue
        row.ruled_out, row.value = option.ruled_out, value if is_allowed(option) else np.nan
        if row.placement == Place.EDGE:
            add_route(row, workspace.routes[option.route], task, is_fleet)
    return is_fleet and options[GIVING_UP].ruled_out != Reason.OUT_OF_REACH


@entry_point
def list_rows(
    rows: Array, program: Program, workspace: Workspace, buffer: ParseBuffer, reports: OpenReports
) -> int:
    """Gives their count. `edge` is a position in the query, or below 0 a row of the reports."""
    head, query, task = buffer.head[0], buffer.queries[0], workspace.task[0]
    why = (
        buffer.places[DEVICE_PLACE].reason
        if head.is_live and not head.cannot_run
        else Reason.CANNOT_RUN.value
    )
    start_row(rows[0], Place.LOCAL, 0, 0 if task.runs_locally else why)
    if task.runs_locally:
        rows[0].delay, rows[0].cost_to_others = seconds_from_arrival(task, task.local_delay), 0.0
        rows[0].surcharge = task.local_surcharge * task.tick_seconds
    for position in range(query.edge_count):
        place = buffer.places[position]
        start_row(rows[1 + position], Place.EDGE, position, 0 if place.is_in_reach else place.reason)
    for route in workspace.routes[: task.route_count]:
        add_route(rows[1 + route.position], route, task, False)
    count = 1 + query.edge_count
    for number in range(reports.rows.state[0].count * head.uses_site_edges):
        why = why_not_taken(reports.edges[number], query.kind_key, query.now_seconds - head.lag_seconds)
        for place in buffer.places[: query.edge_count * (why != 0)]:
            why *= place.report_row != number
        if why:
            start_row(rows[count], Place.EDGE, -1 - number, why)
            count += 1
    start_row(rows[count], Place.DROP, 0, 0)
    if program.rule == LEARNED:
        count += add_scores(rows, workspace, program.recipe == FLEET_RECIPE, count)
    if query.placement.kind == Place.EDGE and np.isnan(rows[1 + query.placement.edge].delay):
        rows[1 + query.placement.edge].delay = query.expected_delay_seconds
    return count


class Explainer:
    def __init__(self, policy: Policy, buffer: ParseBuffer) -> None:
        self.rows = np.zeros(MAX_OPTIONS, _ROW)
        self._arguments = self.rows, policy.program, policy.shared_workspace, buffer
        self._list_rows = bound_to_types(list_rows, *self._arguments, Site().open().reports)

    def options(self, site: Site, edge_ids: list[str], splits: Sequence[pb.Split]) -> list[Option]:
        """Of the last decision, whose query had those edges once it was completed."""

        def id_of(edge: int) -> str:
            return edge_ids[edge] if edge >= 0 else site.reports.names_of(-1 - edge)[0]

        rows = self.rows[: self._list_rows(*self._arguments, site.open().reports)].tolist()
        return [
            Option(
                kind,
                id_of(edge) if kind == Place.EDGE else "",
                "" if split == WHOLE else splits[split].name,
                *rest,
            )
            for kind, edge, split, *rest in rows
        ]
