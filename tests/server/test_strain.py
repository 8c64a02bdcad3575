"""The server blames no edge for its own stall or overload."""

import pytest

from edgepick_server.state.strain import TICK_SECONDS
from virtual_site import Machine, VirtualSite, count_at, share_at


class StrainedSite(VirtualSite):
    """Its server's loop ticks, and is as busy as the test says."""

    busy_share, is_shedding = 0.5, False

    def __init__(self):
        super().__init__({"a": Machine(0.02, workers=4), "b": Machine(0.05, workers=4)})
        self.ticks = 0
        self.play(10, 15, 60)

    def wait_until(self, moment):
        while (at := self.ticks * TICK_SECONDS) <= moment:
            super().wait_until(at)
            self.server.state.strain.tick(at, self.busy_share * TICK_SECONDS, self.is_shedding)
            self.ticks += 1
        super().wait_until(moment)

    def stall(self, seconds):
        """No report arrives meanwhile, nor afterwards until the test says so."""
        self.edges["a"].reports = False
        super().wait_until(self.now + seconds)
        self.ticks = int(self.now / TICK_SECONDS) + 1

    def is_trusted(self):
        edge = self.server.list_edges(self.now, kinds=["detect"]).get("a")
        return edge is not None and not edge.kinds[0].ejected

    def stays_trusted(self, seconds):
        return all(self.play(0.2, 30, 60) is not None and self.is_trusted() for _ in range(5 * seconds))


@pytest.mark.parametrize("stalls", [1, 3])
def test_an_edge_has_a_few_seconds_to_report_again_after_a_stall(stalls):
    site = StrainedSite()
    for _ in range(stalls):
        site.stall(30)
        assert share_at([site.ask("device")], "a") == 1
        site.play(0.5, 15, 60)
        assert site.is_trusted()
    site.play(3, 15, 60)
    assert not site.is_trusted()


@pytest.mark.parametrize(("busy_share", "least", "most"), [(0.8, 0.5, 1.2), (1.0, 3.5, 4.4)])
def test_an_edge_that_dies_in_a_long_overload_is_found_a_few_seconds_later(busy_share, least, most):
    site = StrainedSite()
    site.busy_share = busy_share
    site.play(20, 15, 60)
    site.edges["a"].reports = False
    site.play(least, 15, 60)
    assert site.is_trusted()
    site.play(most - least, 15, 60)
    assert count_at(site.play(5, 15, 60), "a") == 0


@pytest.mark.parametrize("lost", ["outcomes", "answers"])
@pytest.mark.parametrize("strain", [{}, {"busy_share": 1.0}, {"is_shedding": True}], ids=str)
def test_what_an_overload_loses_does_not_count_against_an_edge(strain, lost):
    site = StrainedSite()
    vars(site).update(strain)
    site.play(1, 15, 60)
    site.edit_outcome = lambda outcome: outcome.edge_id != "a"
    if lost == "answers":  # so the tasks never reach it
        site.edges["a"].fault = "hang"
    assert site.stays_trusted(10) == bool(strain)


def test_reported_failures_still_eject_an_edge_in_an_overload():
    site = StrainedSite()
    site.busy_share, site.edges["a"].fault = 1.0, "hang"
    site.play(3, 15, 60)
    assert not site.is_trusted()
