"""What a rule may answer, and the placement that each answer stands for."""

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.model.placement import LOCAL, Place, Placement, on_edge
from edgepick_policy.query import Edge, Query

GIVEN_UP = Placement(Place.DROP)


def can_be_placed(query: Query) -> bool:
    return query.cpu_hz > 0 or any(edge.uplink_bits_per_second > 0 for edge in query.edges)


def placement_of(answer: object, query: Query, edge_ids: list[str], policy: str) -> Placement:
    place = answer.edge_id if isinstance(answer, Edge) else answer
    if not isinstance(place, str):
        mistake = 'but must return "local", "drop" or one of query.edges'
    elif place == "local":
        if query.cpu_hz > 0:
            return LOCAL
        mistake = "which that device cannot run: its cpu_hz is 0"
    elif place == "drop":
        if query.may_drop:
            return GIVEN_UP
        mistake = "but only a task with may_drop can be given up"
    elif place not in edge_ids:
        mistake = f"but there is no such edge: {suggestion(place, ['local', 'drop', *edge_ids])}"
    elif query.edges[position := edge_ids.index(place)].uplink_bits_per_second > 0:
        return on_edge(position)
    else:
        mistake = "but that edge is out of reach: its uplink_bits_per_second is 0"
    raise UserError(
        f"policy {policy} returned {place!r:.60} for a task of {query.device_id} "
        f"at {query.now_seconds:g} s, {mistake}"
    )
