"""A rule of one's own. From this folder: edgepick evaluate standard --policy my_rule:soonest"""


def soonest(query, rng):
    """Ask one edge, picked at random so that devices do not herd, and go where the task ends sooner."""
    edges = [edge for edge in query.edges if edge.uplink_bits_per_second > 0]
    if not edges:
        return "local"
    edge = edges[rng.integers(len(edges))]
    load = edge.load_history[-1] if edge.load_history else 0
    upload = query.uplink_wait_seconds + query.size_bits / edge.uplink_bits_per_second
    there = upload + (edge.backlog_cycles + query.cycles) / edge.cpu_hz * max(1, (load + 1) / edge.workers)
    here = query.compute_wait_seconds + query.cycles / query.cpu_hz if query.cpu_hz else float("inf")
    return edge if there < here else "local"
