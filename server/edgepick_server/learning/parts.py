"""The time that a task would take in each place if it met no queue, cut wherever that is quickest."""

from edgepick_policy.jit.compiled import Array, Record, compiled
from edgepick_policy.model.placement import WHOLE
from edgepick_server.codec.parse_buffer import DEVICE_PLACE


@compiled
def cycles_of(query: Record, split: int) -> float:
    """Of the whole task, or of its part on the edge."""
    return float(query.cycles if split == WHOLE else query.split_edge_cycles[split])


@compiled
def bits_of(query: Record, split: int) -> float:
    return float(query.size_bits if split == WHOLE else query.split_size_bits[split])


@compiled
def first_cycles_of(query: Record, split: int) -> float:
    return 0.0 if split == WHOLE else float(query.split_device_cycles[split])


@compiled
def network_seconds(place: Record, query: Record) -> float:
    download = query.result_bits * place.down_bit_seconds if query.result_bits else 0.0
    return place.round_trip + bits_of(query, place.split) * place.up_bit_seconds + download


@compiled
def idle_seconds(place: Record, query: Record) -> float:
    running = place.first_part_seconds + cycles_of(query, place.split) * place.cycle_seconds
    return running + network_seconds(place, query)


@compiled
def cut_at(place: Record, device: Record, query: Record, split: int) -> None:
    cycles = first_cycles_of(query, split)
    place.split, place.first_part_seconds = split, cycles * device.cycle_seconds if cycles else 0.0


@compiled
def cut_where_quickest(places: Array, query: Record) -> None:
    device = places[DEVICE_PLACE]
    for place in places[: query.edge_count]:
        cut_at(place, device, query, WHOLE)
        best, least = WHOLE, idle_seconds(place, query)
        for split in range(query.split_count):
            cut_at(place, device, query, split)
            seconds = idle_seconds(place, query)
            if seconds < least and (device.is_in_reach or not first_cycles_of(query, split)):
                best, least = split, seconds
        cut_at(place, device, query, best)
        # A rate that was raised for the sake of a large upload would mislead about this one.
        if bits_of(query, best) + query.result_bits <= place.measured_bits:
            place.up_bit_seconds = place.down_bit_seconds = place.measured_bit_seconds
