"""`edgepick-edge` in front of a server that batches."""

from contextlib import closing

import pytest

from edgepick_client.http.exchange import read_timing
from servers import wait_until


def test_waiting_tasks_go_together_with_their_split_and_are_timed_as_if_alone(fleet):
    edge = fleet.edge("gpu", "--max-batch", 3, "--batch-increment", 1, "--price-per-hour", 2)
    model, headers = fleet.models["gpu"], {"Edgepick_Deadline_Ms": 60_000, "X_Sleep": 0.3}
    calls = [edge.send(**headers)]
    wait_until(lambda: model.seen)
    calls += [edge.send(Edgepick_Split="layer%203", **headers) for _ in range(3)]
    timings = []
    for call in calls:
        with closing(call):
            timings.append(read_timing(call.getresponse().headers["Server-Timing"]))
    assert model.most_running == 3
    assert [dict(seen.headers).get("Edgepick-Split") for seen in model.seen] == [None] + ["layer%203"] * 3
    assert all(0.1 <= timing["run"] < timing["wait"] / 1.9 for timing in timings[1:])


@pytest.mark.slow
def test_a_bad_batch_size_stops_the_edge(fleet):
    with pytest.raises(AssertionError, match="max_batch: must be from 1"):
        fleet.edge("gpu", "--max-batch", 0)
