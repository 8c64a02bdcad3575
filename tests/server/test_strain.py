"""The server blames no edge for its own stall or overload."""

import pytest

from edgepick_policy.ledger.ledger import MAX_SITE_EDGES
from edgepick_server.refusals import Exhausted
from edgepick_server.state.strain import TICK_SECONDS, Strain
from servers import InProcess, make_request, report
from virtual_site import Machine, VirtualSite, count_at, share_at


class StrainedSite(VirtualSite):
    """Its server's loop ticks, and is as busy as the test says."""

    busy_share, shed_sites = 0.5, ()

    def __init__(self):
        super().__init__({"a": Machine(0.02, workers=4), "b": Machine(0.05, workers=4)})
        self.ticks = 0
        self.play(10, 15, 60)

    def wait_until(self, moment):
        while (at := self.ticks * TICK_SECONDS) <= moment:
            super().wait_until(at)
            self.server.state.strain.tick(at, self.busy_share * TICK_SECONDS, self.shed_sites)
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
@pytest.mark.parametrize(
    ("strain", "is_excused"),
    [
        ({}, False),
        ({"busy_share": 1.0}, True),
        ({"shed_sites": [""]}, True),
        ({"shed_sites": ["other"]}, False),
    ],
    ids=str,
)
def test_what_an_overload_loses_does_not_count_against_an_edge(strain, is_excused, lost):
    site = StrainedSite()
    vars(site).update(strain)
    site.play(1, 15, 60)
    site.edit_outcome = lambda outcome: outcome.edge_id != "a"
    if lost == "answers":  # so the tasks never reach it
        site.edges["a"].fault = "hang"
    assert site.stays_trusted(10) == is_excused


def test_reported_failures_still_eject_an_edge_in_an_overload():
    site = StrainedSite()
    site.busy_share, site.edges["a"].fault = 1.0, "hang"
    site.play(3, 15, 60)
    assert not site.is_trusted()


def test_a_site_is_excused_for_three_seconds_after_it_was_shed():
    strain, lags = Strain(), []
    for tick in range(100):
        strain.tick(now := tick * TICK_SECONDS, 0.0, ["site"] if tick == 20 else [])
        lags.append(strain.lag_seconds(now, "site"))
    assert [lags[tick] for tick in (19, 39, 85)] == pytest.approx([0, 1, 0])


def test_a_stall_does_not_erase_an_edges_load_history():
    server = InProcess()
    for tick in range(20):
        server.state.strain.tick(tick / 10, 0.0, [])
        server.report_load(report(load=7), tick / 10)
    server.report_load(report(load=1), 3.5)
    _, (edge,) = server.read(make_request(load_period_seconds=1), 3.5)
    assert (edge.load_history[0], edge.load_history[-1]) == (7, 1)


def test_a_stall_does_not_let_a_new_edge_evict_healthy_ones():
    server = InProcess()
    server.state.strain.tick(0.0, 0.0, [])
    for number in range(MAX_SITE_EDGES):
        server.report_load(report(edge_id=str(number)))
    with pytest.raises(Exhausted):
        server.report_load(report(edge_id="new"), 30)
