import pytest

from edgepick_policy.errors import UserError
from edgepick_simulator.workload.episode import draw_episode
from edgepick_simulator.workload.overview import overview
from fleets import scenario

COLUMNS = {
    "time": {"column": "t", "unit": "s"},
    "device": {"column": "who"},
    "access_point": {"column": "ap"},
}


@pytest.fixture
def site(tmp_path):
    def site(rows, roaming=None, **keys):
        (tmp_path / "moves.csv").write_text("\n".join(["t,who,ap", *rows.split()]))
        trace = {"path": str(tmp_path / "moves.csv")} | COLUMNS | keys
        devices = {
            "count": 3,
            "access_points": "ap",
            "roaming": {"trace": trace, "gap_ms": 500} | (roaming or {}),
        }
        return scenario(devices=[devices], access_points=[{"count": 2}])

    return site


def stays(site):
    """For each device, when it is connected to each access point in turn."""
    fleet = draw_episode(site, 0, 0).fleet
    visits = fleet.visits[["connected", "access_point"]].tolist()
    return [
        visits[first : first + count]
        for first, count in fleet.devices[["first_visit", "visit_count"]].tolist()
    ]


def test_devices_move_as_the_rows_say_in_any_order(site):
    found = site("108,a,dock 100,a,dock 103,b,hall 104,a,hall 106,a,hall 107,b,hall 107,b,dock")
    assert stays(found) == [[(0, 0), (4.5, 1), (8.5, 0)], [(0, 1), (7.5, 0)], [(0, 0)]]
    assert overview(found)["devices"][0]["roaming_trace"]["moves"] == 3
    assert found.files[-1].name == "moves.csv"


def test_a_name_that_is_an_id_stands_for_that_one(site):
    assert stays(site("0,device-2,zone 1,device-2,ap-0")) == [[(0, 0)], [(0, 1)], [(0, 1), (1.5, 0)]]


def test_the_name_of_a_group_stands_for_its_first_access_point(tmp_path):
    (tmp_path / "moves.csv").write_text("t,who,ap\n0,a,hall\n1,a,dock\n2,a,attic\n")
    names, trace = ["hall", "dock", "ap"], {"path": str(tmp_path / "moves.csv")} | COLUMNS
    devices = {"access_points": names, "roaming": {"trace": trace, "gap_ms": 0}}
    found = scenario(devices=[devices], access_points=[{"name": name} for name in names])
    assert stays(found)[0] == [(0, 0), (1, 1), (2, 2)]


def test_a_window_starts_where_the_earlier_rows_leave_a_device(site):
    assert stays(site("0,a,x 5,a,y 14,a,x", from_seconds=10, speedup=2))[0] == [(0, 1), (2.5, 0)]


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ("0,a,x 0,b,x 0,c,x 0,d,x", {}, r"roaming.trace.device: the trace names 4, and the group has 3"),
        ("0,a,x 1,a,y 2,a,z", {}, r"names 3, and the group has 2: raise count under \[\[access_points"),
        ("0,a,x 1,a,", {}, r"line 3, column 'ap' \(roaming.trace.access_point\): the value is empty"),
        ("0,a,x 1,a,y", {"speedup": 1e-300}, "check the unit of its times"),
        ("0,a,x", {"roaming": {"stay_seconds": 1}}, "give either stay_seconds or a trace"),
    ],
)
def test_mistakes_are_named(site, rows, keys, message):
    with pytest.raises(UserError, match=message):
        site(rows, **keys)
