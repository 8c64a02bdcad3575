"""Draws the query that awaits an action, as text."""

from math import isnan

from edgepick_policy.errors import UserError
from edgepick_policy.query import Edge, Query

RENDER_METADATA = {"render_modes": ["ansi", "human"], "render_fps": 4}


def checked_render_mode(mode: str | None) -> str | None:
    if mode not in (None, "ansi", "human"):
        raise UserError(f'render_mode is None, "ansi" or "human", not {mode!r:.60}')
    return mode


def render(mode: str | None, query: Query | None) -> str | None:
    """The mode "ansi" returns the text, and "human" prints it."""
    if mode == "human":
        print(_text(query))
    return _text(query) if mode == "ansi" else None


def _text(query: Query | None) -> str:
    if query is None:
        return "No task is waiting.\n"
    local = "cannot run it"
    if query.cpu_hz > 0:
        local = f"wait {_ms(query.compute_wait_seconds)}, work {_ms(query.cycles / query.cpu_hz)}"
    options = [("local", local), *((edge.edge_id, _edge_text(query, edge)) for edge in query.edges)]
    options += [("drop", "give it up")] if query.may_drop else []
    width = max(len(name) for name, _ in options)
    heading = (
        f"{query.now_seconds:.3f} s: {query.device_id} has a task of {query.size_bits / 1e6:.3g} Mbit, "
        f"due in {_ms(query.deadline_seconds)}, with importance {query.importance:g}\n"
    )
    return heading + "".join(f"{i:>4}  {name:<{width}}  {text}\n" for i, (name, text) in enumerate(options))


def _edge_text(query: Query, edge: Edge) -> str:
    if edge.uplink_bits_per_second <= 0:
        return "out of reach"
    upload, work = query.size_bits / edge.uplink_bits_per_second, query.cycles / edge.cpu_hz
    text = f"wait {_ms(query.uplink_wait_seconds)}, upload {_ms(upload)}, work {_ms(work)}"
    text += f", load {edge.load_history[-1]:g}" if edge.load_history else ""
    return text + ("" if isnan(edge.queued_seconds) else f", queued {_ms(edge.queued_seconds)}")


def _ms(seconds: float) -> str:
    return f"{1e3 * seconds:,.1f} ms"
