import re
import sys
from pathlib import Path

import pytest

from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.loading import BUILT_IN, load_scenario
from edgepick_simulator.scenario.schema import (
    AccessPointGroup,
    DeviceGroup,
    EdgeGroup,
    Radio,
    Roaming,
    ScenarioSpec,
    TaskKind,
)
from edgepick_simulator.workload.episode import draw_episode
from fleets import scenario

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "simulating" / "scenarios.md"
SITE = """\
duration_seconds = 10

[[devices]]
count = 5
cpu_ghz = 2.5
uplink_mbps = 14

[[edges]]
cpu_ghz = 40

[[tasks]]
rate_per_second = 3
size_mbit = [2, 5]
cycles_per_bit = 297
deadline_seconds = 1.0
"""
RADIO = "radio = {bandwidth_mhz = 1, noise_dbm = -90, distance_m = 9"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "site.toml"


def refusal(name):
    with pytest.raises(UserError) as error:
        load_scenario(name)
    return str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cpu_ghz = 40", "cpu_gz = 40", "edges[0]: unknown key 'cpu_gz': did you mean 'cpu_ghz'?"),
        ("[[edges]]", "[[edge]]", "unknown key 'edge': did you mean 'edges'?"),
        ("[[edges]]", "[edges]", "edges: write [[edges]], with double brackets"),
        ("= 1.0", "= 1.0\n[tasks.splits]", "tasks[0].splits: write [[tasks.splits]], with double brackets"),
        ("= 1.0", "= 1.0\ntrace = 'a.csv'", "tasks[0].trace: should be one table, such as { key = value }"),
        ("= 1.0", "= 1.0\ndevices = 3", "tasks[0].devices: should be a list, not 3"),
        ("= 1.0", "= 1.0\nslot_seconds = 0.1", "tasks[0]: unknown key 'slot_seconds': it belongs at the top"),
        (
            "= 40",
            "= 40\nuplink_mbps = 1",
            "edges[0]: unknown key 'uplink_mbps': it belongs under [[access_points]] or under [[devices]]",
        ),
        ("= 40", "= 40\nsharing = 'fifi'", "edges[0].sharing: unknown value 'fifi': did you mean 'fifo'?"),
        ("= 40", "= 40\nworkers = 0", "edges[0].workers: should be greater than or equal to 1"),
        ("= 40", "= 40\nslows_to = 0.5", "edges[0]: slows_to needs slows_at_seconds"),
        ("= 40", "= 40\nname = 'device'", "edges: the name 'device' is also that of a group of devices"),
        ("= 40", "= 0", "edges[0].cpu_ghz: should be above 0"),
        ("= 40", "= nan", "edges[0].cpu_ghz: should be finite"),
        ("= 40", "= '40 GHz'", "edges[0].cpu_ghz: should be a number or [low, high], not '40 GHz'"),
        ("= 40", "= true", "edges[0].cpu_ghz: should be a number"),
        ("cpu_ghz = 40", "", "edges[0]: cpu_ghz is missing, and tasks[0] gives its work in cycles"),
        ("cpu_ghz = 2.5", "", "devices[0]: cpu_ghz is missing"),
        ("uplink_mbps = 14", "", "devices[0]: uplink_mbps is missing"),
        ("= 14", "= -1", "devices[0].uplink_mbps: should be at least 0"),
        ("= 14", f"= 14\n{RADIO}}}", "devices[0]: give uplink_mbps or radio, not both"),
        (
            "= 14",
            "= 14\nedges = ['egde']",
            "devices[0].edges: no group is named 'egde': did you mean 'edge'?",
        ),
        ("= 14", "= 14\nasks = false", "devices: no group both asks and has tasks"),
        ("count = 5", "count = 2.5", "devices[0].count: should be a valid integer, not 2.5"),
        ("[2, 5]", "[5, 2]", "tasks[0].size_mbit: should be [low, high], with the lower end first"),
        ("size_mbit = [2, 5]", "", "tasks[0]: size_mbit is missing"),
        ("= 297", "= 297\ncycles = 5", "tasks[0]: give the work in one way"),
        ("= 297", "= 297\ndevices = []", "tasks[0].devices: names no group"),
        ("= 297", "= 297\nburst_size = 5", "tasks[0]: burst_size needs arrivals = 'bursts'"),
        ("= 297", "= 297\narrivals = 'bernoulli'", "tasks[0].arrivals: 'bernoulli' needs slot_seconds"),
        ("cycles_per_bit = 297", "run_ms = {edg = 4}", "tasks[0].run_ms: no group is named 'edg'"),
        ("duration_seconds = 10", "", "duration_seconds is missing"),
        ("= 10", "= 10\nslot_seconds = 0.6", "tasks[0].deadline_seconds: 1 s is less than 2 slots"),
        ("count = 5", "count = 100_001", "devices[0].count: should be less than or equal to 100000"),
        ("= 40", "= 40\n[[edges]]\ncount = 256", "edges: count adds up to 257, and the limit is 256"),
        ("= 10", "= 1e9", "tasks: an episode could have 15,000,000,000, and the limit is 20,000,000"),
        ("= 10", "= 1e4\nslot_seconds = 1e-9", "slot_seconds: an episode would last more than 1e+12 times"),
        (
            "= 297",
            "= 297\narrivals = 'periodic'\njitter_seconds = 1e18",
            "load_period_seconds: an episode would",
        ),
        ("uplink_mbps = 14", f"{RADIO}, coherence_seconds = 1e-6}}", "devices[0].radio.coherence_seconds: a"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(path, old, new, message):
    assert SITE.count(old) == 1
    path.write_text(SITE.replace(old, new))
    assert refusal(path).startswith(f"{path}: {message}")


def test_broken_toml_is_refused_with_its_line(path):
    path.write_text(SITE.replace("2.5", "2,5"))
    assert refusal(path).startswith(f"{path} is not valid TOML")
    assert "line 5" in refusal(path)


def test_utf_16_is_refused_with_the_fix(path):
    path.write_text(SITE, encoding="utf-16")
    assert refusal(path) == f"{path} is not UTF-8 text: save it as UTF-8"


def test_a_file_saved_on_windows_is_read(path):
    path.write_text(SITE, encoding="utf-8-sig", newline="\r\n")
    assert load_scenario(path).duration_seconds == 10


def test_a_misspelt_built_in_name_gets_the_nearest():
    assert refusal("crowed").endswith("did you mean 'crowded'?")


def test_a_trace_is_found_beside_the_scenario_file(path):
    path.with_name("log.csv").write_text("t\n5\n7\n")
    path.write_text(SITE + "[tasks.trace]\npath = 'log.csv'\ntime = {column = 't', unit = 's'}\n")
    assert draw_episode(load_scenario(path), 0, 0).tasks["time"].tolist() == [0, 2]


def test_the_work_of_checking_a_fleet_grows_in_proportion_to_its_groups():
    def lines_run(groups):
        devices, lines, tracer = [{"name": f"robot{i}", "count": 1} for i in range(groups)], 0, sys.gettrace()

        def count(*_):
            nonlocal lines
            lines += 1
            return count

        sys.settrace(count)
        try:
            scenario(devices=devices)
        finally:
            sys.settrace(tracer)
        return lines

    assert lines_run(2000) < 5 * lines_run(500)  # comparing every pair would take 16 times as many


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_scenario_has_tasks(name):
    assert draw_episode(load_scenario(name), 0, 0).asked.any()


def test_the_manual_has_a_row_for_every_key():
    tables = ScenarioSpec, DeviceGroup, Radio, Roaming, AccessPointGroup, EdgeGroup, TaskKind
    keys = {key for table in tables for key in table.model_fields}
    assert keys - set(re.findall(r"^\| `(\w+)`", MANUAL.read_text(encoding="utf-8"), re.MULTILINE)) == {
        "tasks"
    }


def test_the_manuals_example_loads(path):
    path.write_text(MANUAL.read_text(encoding="utf-8").split("```toml")[1].split("```")[0])
    assert draw_episode(load_scenario(path), 0, 0).edge_ids == ["gpu-0", "gpu-1"]
