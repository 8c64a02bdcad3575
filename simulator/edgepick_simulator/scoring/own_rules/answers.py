"""What a rule may answer, and the placement that each answer stands for."""

from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.model.placement import LOCAL, WHOLE, Place, Placement, on_edge
from edgepick_policy.query import Edge, Query, Split

GIVEN_UP = Placement(Place.DROP)


def can_be_placed(query: Query) -> bool:
    return query.cpu_hz > 0 or any(edge.uplink_bits_per_second > 0 for edge in query.edges)


def _split_names(query: Query) -> list[str]:
    return [split.name for split in query.splits]


def _split_mistake(place: str, split: object, query: Query) -> str:
    names = _split_names(query)
    if place in ("local", "drop"):
        return "only a task that goes to an edge can be split"
    if not isinstance(split, str) or split not in names:
        return f"that is none of query.splits: {suggestion(str(split), names) if names else 'it is empty'}"
    if query.splits[names.index(split)].device_cycles and not query.cpu_hz:
        return "that device cannot run its first part: its cpu_hz is 0"
    return ""


def placement_of(answer: object, query: Query, edge_ids: list[str], policy: str) -> Placement:
    answer, split = answer if type(answer) is tuple and len(answer) == 2 else (answer, None)
    split = split.name if isinstance(split, Split) else split
    place = answer.edge_id if isinstance(answer, Edge) else answer
    if not isinstance(place, str):
        mistake = 'but must return "local", "drop" or one of query.edges'
    elif split is not None and (problem := _split_mistake(place, split, query)):
        mistake = f"with the split {split!r:.60}, but {problem}"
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
        return on_edge(position, WHOLE if split is None else _split_names(query).index(str(split)))
    else:
        mistake = "but that edge is out of reach: its uplink_bits_per_second is 0"
    raise UserError(
        f"policy {policy} returned {place!r:.60} for a task of {query.device_id} "
        f"at {query.now_seconds:g} s, {mistake}"
    )
