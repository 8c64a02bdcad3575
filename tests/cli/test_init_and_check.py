import json
import tomllib
from pathlib import Path

import pytest

from commands import edgepick
from edgepick_cli.commands.check import check
from edgepick_cli.commands.init import init
from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.loading import BUILT_IN, load_scenario
from edgepick_simulator.workload.overview import overview
from fleets import scenario

PUBLIC_TRACES = Path(__file__).resolve().parents[3] / "shared" / "traces"
CLEAR = (
    "Arrival (ms),clientId,size_bytes,ResponseBytes,deadline_s\n"
    "0,a,125000,1,1\n500,b,375000,1,2\n4000,a,250000,1,3\n"
)


@pytest.fixture
def start(tmp_path):
    def start(content, name="log.csv"):
        """The trace's table, and the lines marked TODO."""
        if content is not None:
            (tmp_path / name).write_text(content)
        init(tmp_path / name, out=tmp_path / "site.toml")
        text = (tmp_path / "site.toml").read_text()
        table = tomllib.loads(text)["tasks"][0]["trace"]
        return table, [line for line in text.splitlines() if line.startswith("# TODO")]

    return start


def test_a_new_user_goes_from_a_log_to_its_figures(tmp_path):
    (tmp_path / "log.csv").write_text(CLEAR)
    (tmp_path / "sites").mkdir()
    site = tmp_path / "sites" / "a.toml"
    assert "TODO" not in edgepick("init", tmp_path / "log.csv", "--out", site).stdout
    found = json.loads(edgepick("check", site, "--json", "--set", "devices.uplink_mbps=2").stdout)
    trace = {"path": "../log.csv", "rows": 3, "span_seconds": 4, "longest_gap_seconds": 3.5, "devices": 2}
    assert found["kinds"][0]["trace"] == trace
    assert (found["kinds"][0]["rate_per_second"], found["kinds"][0]["most_in_a_second"]) == (0.75, 2)
    # Each of the two devices has 3 Mbit in 4 s, at 297 cycles a bit.
    cpu, uplink, edges = 3e6 * 297 / 2.5e9 / 4, 3 / 2 / 4, 6e6 * 297 / 80e9 / 4
    assert list(found["offered_load"].values()) == pytest.approx(
        [cpu, cpu, uplink, uplink, None, None, edges]
    )


def test_without_a_trace_the_scenario_is_ready_and_so_are_its_optional_keys(tmp_path):
    init(out=tmp_path / "a.toml")
    assert load_scenario(tmp_path / "a.toml").duration_seconds == 10
    _, *lines = (tmp_path / "a.toml").read_text().split("\n\n")
    (tmp_path / "a.toml").write_text("\n".join(lines).replace("\n# ", "\n"))
    assert load_scenario(tmp_path / "a.toml").spec.edges[0].workers == 4


def test_check_says_when_no_device_can_use_a_split(capsys):
    splits = "tasks.splits=[{name = 'cut', device_share = 0.5, size_mbit = 0.1}]"
    check("phones", changes=[splits])
    assert "  1 split\n" in capsys.readouterr().out
    check("phones", changes=[splits, "tasks.runs_on=gpu"])
    assert "1 split, but its devices can run no part of it" in capsys.readouterr().out


def test_check_shows_what_happens_to_late_and_important_tasks(capsys):
    check(
        "paper",
        changes=["late_tasks=run", "query_round_trip_ms=4", "tasks.may_drop=true", "tasks.importance=20"],
    )
    shown = capsys.readouterr().out
    assert "Late tasks run to their end. A query's round trip takes 4 ms." in shown
    assert "importance 20, may be given up" in shown


def test_no_file_is_overwritten_or_written_through_a_link(tmp_path):
    (tmp_path / "a.toml").write_text("mine")
    (tmp_path / "link.toml").symlink_to(tmp_path / "absent")
    for name in ("a.toml", "link.toml"):
        with pytest.raises(UserError, match="exists"):
            init(out=tmp_path / name)
    assert (tmp_path / "a.toml").read_text() == "mine"
    assert not (tmp_path / "absent").exists()


@pytest.mark.parametrize(
    ("name", "value", "unit"),
    [("ts", "1700000000.5", "s"), ("time", "1700000000000000", "us"), ("when", "2024-01-31 10:00", None)],
)
def test_unix_times_and_date_times_show_their_unit(start, name, value, unit):
    table, todo = start(f"Report, by me, today\n\n{name},x\n{value},12345678-1234-5678\n")
    assert (table["time"]["column"], table["time"].get("unit"), todo) == (name, unit, [])


def test_no_unit_is_made_up(start, tmp_path):
    table, todo = start("time,size_mb\n0,1\n5,2\n")
    assert "size" not in table
    assert [line.split()[2] for line in todo] == ["time:", "size:"]
    with pytest.raises(UserError, match=r"trace.time.unit: unknown unit '\?'"):
        load_scenario(tmp_path / "site.toml")


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        ("a,b\n1,2\n", 'name the column of arrival times, and for numbers its unit: "a", "b"'),
        ("sent_at_ms,received_at_ms\n1,2\n", 'These fit too: "received_at_ms"'),
        ("time_s,upload\n1,2\n", "a link's rate?"),
        ("time_s,device,count\n1,a,2\n", "each row is read as one task"),
        ("time_s,bytes_sent\n1,2\n", "the upload or the result?"),
        ("date\n01/02/2024 10:00\n", "set trace.time.day_first"),
        ("time_s,deadline_ms\n1,n/a\n2,5\n", "line 2, column 'deadline_ms'"),
        ("time_s,deadline_ms\n1,5 ms\n", "'5 ms' is not a number"),
        ("time_s,id,deadline_ms\n,,ms\n1,a,5\n", "line 2, column 'time_s'"),
    ],
)
def test_what_is_unclear_is_marked(start, content, doubt):
    (todo,) = start(content)[1]
    assert doubt in todo


def test_a_line_break_in_the_first_row_does_not_hide_the_header(start):
    table, todo = start('time_ms,note,size_bytes\n0,"two\nlines",5\n1,one,6\n')
    assert (table["size"]["column"], todo) == ("size_bytes", [])


def test_names_from_the_trace_stay_text(start):
    names = ['"}\n[[edges]] \\ {count} \x1b time_ms', "\nx = 1 # size", "\n[y] time_s"]
    table, _ = start(json.dumps(dict.fromkeys(names, 1)), 'a"\n.jsonl')
    assert table == {"path": 'a"\n.jsonl', "time": {"column": names[0], "unit": "ms"}}


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no such file"), ("1\n2\n", "no header"), ("time\n", "no rows")]
)
def test_a_file_that_is_no_trace_is_refused_and_nothing_is_written(start, tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        start(content)
    assert not (tmp_path / "site.toml").exists()


@pytest.mark.parametrize(
    ("name", "unit", "rows", "span", "devices"),
    [
        ("azure-llm-code.csv", None, 8819, 3435.948056, None),
        ("azure-llm-conv.csv", None, 19_366, 3501.721937, None),
        ("android-events.csv", None, 4000, 288.073, 7),
        ("milan-tasks.csv", "s", 1400, 1617, 7),
        ("mooncake-conversation.jsonl", "ms", 1500, 509.999, None),
    ],
)
def test_public_traces_need_at_most_their_unit_of_time(start, tmp_path, name, unit, rows, span, devices):
    if not (PUBLIC_TRACES / name).exists():
        pytest.skip(f"{name} has its own licence, and is not in {PUBLIC_TRACES}")
    start(None, PUBLIC_TRACES / name)
    site = load_scenario(tmp_path / "site.toml", {"tasks.trace.time.unit": unit} if unit else {})
    trace = overview(site)["kinds"][0]["trace"]
    assert (trace["rows"], trace["span_seconds"], trace["devices"]) == (rows, pytest.approx(span), devices)


def test_the_offered_load_counts_only_what_each_resource_can_take():
    periodic = {"arrivals": "periodic", "in_step": True}
    site = scenario(
        devices=[
            {"count": 1, "name": "near", "uplink_mbps": 8},
            {"count": 1, "cpu_ghz": 2, "uplink_mbps": 0},
        ],
        edges=[{"workers": 4}],
        kinds=[periodic, periodic | {"runs_on": ["edge"], "cycles": 2e9}],
    )
    load = {"cpus": 0.75, "busiest_cpu": 1, "uplinks": 0.25, "busiest_uplink": 0.25, "edges": 0.75}
    assert overview(site)["offered_load"] == load | {"air": None, "busiest_air": None}


def test_a_fading_uplink_is_shown_by_its_mean_rate():
    radio = {"bandwidth_mhz": 1, "power_dbm": 20, "noise_dbm": -70, "distance_m": 10}
    (group,) = overview(scenario(devices=[{"uplink_mbps": None, "radio": radio}]))["devices"]
    assert group["mean_uplink_bits_per_second"] == pytest.approx(5.884e6, rel=0.005)  # e^0.01 E1(0.01) / ln 2


def test_check_shows_an_uplink_trace_and_copes_with_no_span(start, tmp_path, capsys):
    start("time_s\n5\n")
    (tmp_path / "a.up").write_text("100\n400\n")
    site = tmp_path / "site.toml"
    site.write_text(site.read_text().replace("uplink_mbps = 14", 'uplink_trace.path = "a.up"'))
    check(str(site))
    shown = capsys.readouterr().out
    assert "uplinks of 0.06 Mbit/s" in shown
    assert "a.up: 2 rows over 0.3 s, longest gap 0.3 s, 0.2 s of outage" in shown
    assert "n/a" in shown


def test_every_built_in_scenario_can_be_checked(capsys):
    for name in BUILT_IN:
        check(name)
        check(name, changes=["edges.0.count=0", "tasks.0.rate_per_second=0"])
    assert "nan" not in capsys.readouterr().out
