"""Logs as proxies, load testers and link testers write them."""

import gzip
import json
from pathlib import Path

import duckdb
import numpy as np
import pytest

from edgepick_cli.commands.check import check
from edgepick_cli.commands.plan import plan
from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.loading import load_scenario, make_scenario
from edgepick_simulator.traces.spec import FileSpec
from edgepick_simulator.traces.table import LeftOut, first_rows
from edgepick_simulator.workload.episode import draw_episode

LOGS = Path(__file__).with_name("logs")
TIME, DATE = {"column": "time", "unit": "s"}, {"column": "time"}
SIZE, DEVICE = {"column": "size", "unit": "bits"}, {"column": "device"}
COMBINED = r'^(?P<device>\S+) \S+ \S+ \[(?<time>[^\]]+)\] "(GET|POST) [^"]*" (?P<status>\d+) (?P<bytes>\S+)'
COMBINED_TIME = DATE | {"format": "%d/%b/%Y:%H:%M:%S %z"}


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        if isinstance(content, Path):
            return str(content)
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / "log")

    return saved


@pytest.fixture
def site(saved):
    def site(content, task=None, top=None, **keys):
        kind = {"size_mbit": 1, "deadline_seconds": 100} | ({"cycles": 1} if task is None else task)
        tables = {
            "devices": [{"count": 4, "cpu_ghz": 1, "uplink_mbps": 1}],
            "edges": [{"name": "gpu", "cpu_ghz": 4}],
            "tasks": [kind | {"trace": {"path": saved(content), "time": TIME} | keys}],
        }
        return make_scenario(tables | (top or {}))

    return site


@pytest.fixture
def read(site):
    return lambda content, **keys: site(content, **keys).traces[0]


@pytest.fixture
def link(saved):
    def link(content, **keys):
        devices = [{"cpu_ghz": 1, "uplink_trace": {"path": saved(content)} | keys}]
        tasks = [{"rate_per_second": 1, "size_mbit": 1, "cycles": 1, "deadline_seconds": 1}]
        return make_scenario({"duration_seconds": 1, "devices": devices, "tasks": tasks}).uplinks[0]

    return link


def lines(*values):
    return "".join(f"{value if isinstance(value, str | int) else json.dumps(value)}\n" for value in values)


def arrivals(scenario, seed=0):
    return draw_episode(scenario, seed, 0).tasks["time"]


def test_whole_seconds_need_no_more_edges_than_the_true_arrivals(capsys):
    def edges(*changes):
        plan(str(LOGS / "whole-seconds.toml"), policy=["least-work"], changes=list(changes), json=True)
        return json.loads(capsys.readouterr().out)["results"][0]["count"]

    assert edges() == edges("tasks.trace.path=whole-seconds-true.csv") == 1
    assert edges("tasks.trace.spread=false") > 4


def test_ties_are_spread_by_the_seed_and_change_no_other_draw(site):
    log, task = lines("time", 5, 5, 5, 7, 9, 9), {"cycles": [1, 9]}
    spread, kept = site(log, task), site(log, task, spread=False)
    first = arrivals(spread)
    assert np.floor(first).tolist() == arrivals(kept).tolist() == [0, 0, 0, 2, 4, 4]
    assert (len(set(first)), first[3]) == (6, 2)
    assert first.tolist() == arrivals(spread).tolist() != arrivals(spread, 1).tolist()
    assert (spread.duration_seconds, kept.duration_seconds) == (5, 4)
    assert set(draw_episode(spread, 0, 0).tasks["cycles"]) == set(draw_episode(kept, 0, 0).tasks["cycles"])


@pytest.mark.parametrize(
    ("stamps", "keys", "seconds"),
    [
        (["0", "60"], {}, 1),
        (["1750000000", "1850000001"], {}, 1),
        (["0.3", "1.3"], {}, 0.1),
        (["1.25", "1.5"], {}, 0.01),
        (["1.000", "2.000"], {}, 0),
        (["0.000000", "1.000000", "2.000000", "900.000000"], {}, 0),
        (["1.001", "2.001"], {}, 0),
        ([f"{i}.000" for i in range(10)], {}, 1),
        ([f"{i}.0005" for i in range(10)], {}, 0),
        (["3", "4"], {"speedup": 4}, 0.25),
        (["3", "4"], {"time": TIME | {"scale": 1e-3}}, 0),
        (["3", "4"], {"time": TIME | {"unit": "min"}}, 60),
        (["1750000000001", "1750000000002"], {"time": TIME | {"unit": "ms"}}, 0),
        ([f"175000000{i}000" for i in range(5)], {"time": TIME | {"unit": "ms"}}, 1),
        (["2025-06-15T10:00:00Z", "2025-06-15T10:01:00Z"], {"time": DATE}, 1),
        (["2025-06-15 10:00", "2025-06-15 10:05"], {"time": DATE}, 60),
        ([f"2025-06-15 10:0{i}:00" for i in range(10)], {"time": DATE}, 60),
        (["2025-06-15 10:00:00.120", "2025-06-15 10:00:01.130"], {"time": DATE}, 0),
        (["15/Jun/2025:10:00:00 +0530"], {"time": COMBINED_TIME}, 1),
    ],
)
def test_ties_are_spread_over_the_stamps_resolution(read, stamps, keys, seconds):
    assert read(lines("time", *stamps, *stamps), **keys).spread_seconds == pytest.approx(seconds)


def test_ties_are_spread_over_slots_that_are_shorter_than_their_stamp(site):
    log = lines("time", *[0] * 50, *[1] * 50)
    assert set(arrivals(site(log, top={"slot_seconds": 0.25}))) == set(range(8))
    assert set(arrivals(site(log, top={"slot_seconds": 1.5}))) == {0}


def test_stray_quotes_between_tabs_are_text(read):
    keys = {"time": TIME | {"column": "seconds"}, "device": {"column": "prompt"}}
    trace = read(
        LOGS / "stray-quotes.tsv", top={"devices": [{"count": 5, "cpu_ghz": 1, "uplink_mbps": 1}]}, **keys
    )
    assert trace.seconds.tolist() == [0, 1, 2, 3, 4]
    assert trace.device_names[:2] == ['"hello', '"quoted" word']


def test_quotes_around_a_whole_value_between_tabs_are_not_text(read):
    log = '"time"\t"device"\n"1"\t"a ""b"""\n'
    assert read(log, device=DEVICE).device_names == ['a "b"']
    assert read(log + '2\t"two\tlines\nand a tab"\n', device=DEVICE).device_names[1] == "two lines and a tab"


def test_a_short_row_does_not_let_stray_quotes_between_tabs_swallow_rows(read):
    trace = read('time\tnote\n0\t"a\n1\tb\n2\n3\t27"\n4\tc\n', skip_unreadable=True)
    assert (trace.seconds.tolist(), trace.left_out) == ([0, 1, 3, 4], LeftOut(unreadable=1))


@pytest.mark.parametrize(
    "log", ['time,note\n0,a\n1,"hello\n2,plain\n3,27"\n4,b\n', 'note;time\na;0\n"hello;1\n27";2\nb;3\n']
)
def test_stray_quotes_in_csv_never_swallow_rows(read, log):
    with pytest.raises(UserError, match="line 3: an unclosed quote takes in the lines below"):
        read(log, skip_unreadable=True)


def test_prose_in_quotes_may_go_on_over_lines(read):
    assert len(read('time,note\n0,"Buy:\n2 apples, 3 pears\n\nat 10:30, please"\n1,b\n').seconds) == 2
    assert len(read('note,time\n"two\nlines",0\nb,1\n').seconds) == 2


def test_an_ambiguous_zone_name_is_refused_until_timezone_settles_it(read):
    with pytest.raises(UserError, match=r"line 3.*BST' has a zone name that is ambiguous.*time.timezone"):
        read(LOGS / "zone-names.csv", time={"column": "when"})
    time = {"column": "when", "timezone": "Europe/London"}
    assert read(LOGS / "zone-names.csv", time=time).seconds.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("stamp", "keys"),
    [
        ("2024-01-01 12:00:00 IST", {}),
        ("2024-01-01 12:00:00.5 cst", {}),
        ("Mon Jan 01 12:00:00 BST 2024", {"format": "%a %b %d %H:%M:%S %Z %Y"}),
        ("2024-01-01 12:00:00", {"timezone": "BST"}),
    ],
)
def test_other_ambiguous_zones_are_refused(read, stamp, keys):
    with pytest.raises(UserError, match="is ambiguous"):
        read(lines("time", stamp), time=DATE | keys)


@pytest.mark.parametrize(
    ("first", "second", "keys"),
    [
        ("2024-10-27 02:30:00 CEST", "2024-10-27 02:30:00 CET", {}),
        ("2024-11-03 01:30:00 PDT", "2024-11-03 01:30:00 PST", {}),
        ("2024-07-01 12:00:00 +0530 IST", "2024-07-01 07:30:00 UTC", {}),
        ("2024-07-01 12:00:00 Asia/Tokyo", "2024-07-01 04:00:00 GMT", {}),
        ("2024-07-01 12:00:00 IST", "2024-07-01T12:00:00Z", {"timezone": "Europe/Dublin"}),
        ("Jul 01 12:00:00 EDT 2024", "Jul 01 17:00:00 UTC 2024", {"format": "%b %d %H:%M:%S %Z %Y"}),
        (
            "1.7.24 1:00 PM CST",
            "1.7.24 6:00 AM UTC",
            {"format": "%d.%m.%y %I:%M %p %Z", "timezone": "Asia/Shanghai"},
        ),
    ],
)
def test_zone_names_with_one_meaning_are_read(read, first, second, keys):
    assert read(lines("time", first, second), time=DATE | keys).seconds.tolist() == [0, 3600]


def test_names_that_look_the_same_are_one_device(read):
    names = ["cam é", "cam\u00a0é", "cam\u202fe\u0301\u00a0", "\u200bcam  é"]
    log = lines("time,device", *(f"{i},{name}" for i, name in enumerate(names)))
    assert read(log, device=DEVICE).device_names == ["cam é"]
    assert len(read(log, where={"device": "cam é"}).seconds) == 4


def test_an_unknown_spelling_of_times_asks_for_a_format(link):
    keys = {"time": {"column": "Timestamp"}, "rate": {"column": "UL_bitrate", "unit": "kbps"}}
    with pytest.raises(UserError, match=r"set uplink_trace\.time\.format"):
        link(LOGS / "dotted-time.csv", **keys)
    keys["time"]["format"] = "%Y.%m.%d_%H.%M.%S"
    assert link(LOGS / "dotted-time.csv", **keys).mean_bits_per_second == 2e6


def test_json_lines_are_known_by_their_content_and_have_dotted_paths(read):
    keys = {"size": {"column": "bytes_read", "unit": "bytes"}, "device": {"column": "request.client_ip"}}
    trace = read(LOGS / "json-lines.log", time=TIME | {"column": "ts"}, **keys)
    assert (trace.seconds.tolist(), trace.size_bits.sum() / 8) == ([0, 1, 2, 3], 4000)
    assert trace.device_names == ["192.0.2.1", "192.0.2.2"]


def test_a_dotted_path_goes_through_lists_and_yields_to_a_literal_key(read):
    row = {"time": 1, "a": {"b": 1, "c/d.e": ["3"]}, "a.b": 2}
    assert read(lines(row), size=SIZE | {"column": "a.b"}).size_bits.tolist() == [2]
    assert read(lines(row), size=SIZE | {"column": "a.c/d.e.0"}).size_bits.tolist() == [3]


def test_a_key_is_found_after_many_lines_without_it(read):
    trace = read(lines(*[{"msg": "starting"}] * 500, {"msg": "ok", "time": 1}), where={"msg": "ok"})
    assert (len(trace.seconds), trace.left_out) == (1, LeftOut(filtered=500))


ROWS = [{"time": 1, "size": 5}, {"time": 3, "size": 7}]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (json.dumps(ROWS), {}),
        (json.dumps(ROWS, indent=2), {}),
        (json.dumps([row | {"note": "a" * 1_100_000} for row in ROWS]), {}),
        ("\n".join(json.dumps(row, indent=1) for row in ROWS), {}),
        (gzip.compress(lines(*ROWS).encode(), mtime=0), {}),
        (lines("starting up", *ROWS), {"skip_unreadable": True}),
        ("time  size\n 1\t 5\n\n3 7\n", {}),
        ('A title\n# time size note\n1 5 "a b"\n# later\n3 7 c\n', {}),
        ("time size\n1,0 5\n3,0 7\n", {"decimal": ","}),
        ("1,5\n3,7\n", {"columns": ["time", "size"]}),
        ("# made today\n1\t5\n3\t7\n", {"columns": ["time", "size"]}),
        ("1,0 5\n3,0 7\n", {"columns": ["time", "size"], "format": "spaces", "decimal": ","}),
        ("at=1 n=5\n\nat=3 n=7", {"pattern": r"at=(?P<time>\d+) n=(?P<size>\d+)"}),
    ],
    ids=range(13),
)
def test_each_format_gives_the_same_tasks(read, content, keys):
    trace = read(content, size=SIZE, **keys)
    assert (trace.seconds.tolist(), trace.size_bits.tolist()) == ([0, 2], [5, 7])


def test_parquet_is_known_by_its_content(read, tmp_path):
    duckdb.sql("SELECT * FROM (VALUES (1, true), (2, false)) AS t(time, ok)").write_parquet(
        str(tmp_path / "a")
    )
    assert read(tmp_path / "a", where={"ok": True}).left_out == LeftOut(filtered=1)


def test_a_pattern_reads_an_access_log(read):
    keys = {"pattern": COMBINED, "time": COMBINED_TIME, "device": DEVICE}
    result = {"column": "bytes", "unit": "bytes"}
    trace = read(LOGS / "combined.log", result=result | {"empty": 0}, **keys)
    assert (trace.seconds.tolist(), trace.result_bits.sum() / 8) == ([0, 1, 2, 3], 1500)
    assert len(trace.device_names) == 2
    assert read(LOGS / "combined.log", result=result, skip_empty=True, **keys).left_out == LeftOut(empty=1)
    with pytest.raises(UserError, match=r"line 3.*'-' is empty: set trace.skip_empty.*trace.result.empty"):
        read(LOGS / "combined.log", result=result, **keys)


@pytest.mark.parametrize(
    ("log", "keys"),
    [
        ("t=1\n\nt=2\nrestarting\nt=3\n", {"pattern": r"t=(?P<time>\d+)"}),
        ('{"time": 1}\n\n{"time": 2}\n{"time": \n{"time": 3}\n', {}),
        ('{"time": 1}\n\n{"time": 2}\n[4]\n{"time": 3}\n', {}),
        ("time,a\n1,a\n2,a\n4\n3,a\n", {}),
        ("time\ta\n1\ta\n2\ta\n4\ta\tb\tc\n3\ta\n", {}),
        ("time a\n1 a\n2 a\n4 a b\n3 a\n", {}),
    ],
)
def test_an_unreadable_line_is_named_or_else_counted(read, log, keys):
    with pytest.raises(UserError, match=r"line 4: .*skip_unreadable = true"):
        read(log, **keys)
    trace = read(log, skip_unreadable=True, **keys)
    assert (trace.seconds.tolist(), trace.left_out) == ([0, 1, 2], LeftOut(unreadable=1))


def test_where_keeps_the_rows_of_one_metric(read):
    trace = read(
        LOGS / "metric-rows.csv", time=TIME | {"column": "timestamp"}, where={"metric_name": "http_reqs"}
    )
    assert (len(trace.seconds), trace.left_out) == (4, LeftOut(filtered=16))


@pytest.mark.parametrize(
    ("where", "sizes"),
    [
        ({"status": [200, 201]}, [1, 2]),
        ({"status": ["-", 201]}, [2, 3]),
        ({"status": 200, "path": {"matches": "^/infer"}}, [1]),
        ({"path": "' OR true --"}, [3]),
        ({"id": 9007199254740993}, [2]),
        ({"status": {"not": [200, 500]}}, [2, 3]),
        ({"path": {"not": {"matches": "^/infer"}}}, [2, 3]),
    ],
)
def test_where_keeps_the_rows_that_meet_all_its_conditions(read, where, sizes):
    log = lines(
        "time,size,status,path,id",
        "1,1,200.0,/infer/a,9007199254740992",
        "2,2,201,/a/infer,9007199254740993",
        "3,3,-,' OR true --,0",
        f"never,{'9' * 2000},500,/infer,",
    )
    assert read(log, size=SIZE, where=where).size_bits.tolist() == sizes


def test_a_mistake_after_rows_that_were_left_out_names_its_own_line(read):
    with pytest.raises(UserError, match=r"line 5.*'x' is not a number"):
        read("time,size\n1,0\n2,\n3,1\n4,x\n", size=SIZE, where={"time": [2, 3, 4]}, skip_empty=True)


def test_a_pattern_takes_the_name_out_of_a_value(read):
    log = "time,device\n1,10.0.0.7:51234\n2,10.0.0.7:51235\n3,[::1]:80\n"
    assert read(log, device=DEVICE | {"pattern": r"(.*):\d+"}).device_names == ["10.0.0.7", "[::1]"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": {"devic": "a"}}, r"no column 'devic' \(trace.where\): did you mean 'device'"),
        ({"where": {"device": "b"}}, "no rows; trace.where leaves out 1"),
        ({"where": {"device": []}}, "where.device: should be a value"),
        ({"where": {"device": {"matches": "a(?=b)"}}}, "trace.where.device is not a regular expression"),
        ({"where": {"device": {"not": {"matches": "a(?=b)"}}}}, "where.device is not a regular expression"),
        ({"where": {"device": {"not": {"not": "a"}}}}, "where.device: should be a value"),
        ({"pattern": "(?P<time>"}, "trace.pattern: is not a regular expression"),
        ({"pattern": r"\d+"}, "needs a named group"),
        ({"format": "lines"}, "needs a pattern"),
        ({"format": "iperf3"}, "trace.format"),
        ({"format": "jsonl", "columns": ["time"]}, "columns is for a table"),
        ({"format": "json"}, "cannot read the trace"),
        ({"device": DEVICE | {"pattern": r"(\d+)"}}, "line 2.*'a' does not match trace.device.pattern"),
        ({"run_time": TIME | {"on": "gpus"}}, "run_time.on: no group is named 'gpus'"),
        ({"run_time": TIME, "cycles": DATE}, "cycles or for run_time, not both"),
    ],
)
def test_a_mistake_in_a_key_names_it(read, keys, message):
    with pytest.raises(UserError, match=message):
        read("time,device\n1,a\n", **keys)


def test_a_column_of_kinds_makes_a_kind_of_each_value(site):
    log = "time,job,device\n0,scan,a\n1,alarm,b\n2,scan,b\n"
    scenario = site(log, {"cycles": 7, "importance": 3}, kind={"column": "job"}, device=DEVICE)
    episode = draw_episode(scenario, 0, 0)
    assert episode.kind_names == ["alarm", "scan"]
    assert episode.tasks[["time", "kind", "device", "cycles"]].tolist() == [
        (0, 1, 0, 7),
        (1, 0, 1, 7),
        (2, 1, 1, 7),
    ]
    assert episode.importance.tolist() == [3] * 3
    assert list(scenario.trace_files) == ["tasks.0.trace.path"]
    with pytest.raises(UserError, match="names 65 kinds, and the limit is 64"):
        site(lines("time", *range(65)), kind=DATE)


@pytest.mark.parametrize(
    ("task", "on", "top", "device_seconds", "edge_seconds"),
    [
        ({}, None, {}, 80, 20),
        ({}, "device", {}, 20, 5),
        ({"run_ms": {"gpu": 10, "device": 30}}, None, {}, 60, 20),
        ({}, None, {"devices": [{"count": 2, "uplink_mbps": 1}], "edges": [{}]}, np.inf, 20),
    ],
)
def test_run_time_is_the_work_where_it_was_measured(site, task, on, top, device_seconds, edge_seconds):
    run_time = {"column": "exec_time_seconds", "unit": "s", "on": on}
    keys = {"time": {"column": "created"}, "device": {"column": "groupId"}, "run_time": run_time}
    episode = draw_episode(site(LOGS / "exec-time.csv", task, top, **keys), 0, 0)
    speeds = np.array([episode.fleet.device_hz[0, 0], episode.fleet.edge_hz[0, 0]])
    assert speeds / episode.tasks["true_cycles"].sum() == pytest.approx(
        [1 / device_seconds, 1 / edge_seconds]
    )
    assert episode.device_ids[:2] == ["G0", "G1"]


def test_run_time_must_name_its_group_among_several(site):
    edges = [{"name": "a", "cpu_ghz": 1}, {"name": "b", "cpu_ghz": 2}]
    with pytest.raises(UserError, match=r"tasks\[0\].trace.run_time.on is missing"):
        site("time\n1\n", {}, {"edges": edges}, run_time=TIME)


def test_check_accounts_for_every_row(tmp_path, capsys):
    (tmp_path / "log").write_text("timestamp,device,ok\n1,a,y\n1,b,y\n2,a,n\n2,a,n\n3,-,y\n4\n")
    keys = 'where = { ok = "y" }\nskip_empty = true\nskip_unreadable = true\n'
    (tmp_path / "a.toml").write_text((LOGS / "whole-seconds.toml").read_text() + keys)
    check(str(tmp_path / "a.toml"), changes=["tasks.trace.path=log"])
    printed = capsys.readouterr().out
    assert "2 rows share stamps, and are spread over 1 s" in printed
    assert "2 rows filtered by where, 1 row skipped as empty, 1 row skipped as unreadable" in printed
    assert load_scenario(LOGS / "whole-seconds.toml").traces[0].left_out == LeftOut()


def test_a_sample_has_nested_names_or_those_of_a_pattern():
    assert dict(first_rows(LOGS / "json-lines.log", 2))["request.port"] == ["40000", "40001"]
    sample = first_rows(LOGS / "combined.log", 9, FileSpec(path="log", pattern=COMBINED))
    assert dict(sample)["bytes"] == ["500", "500", "-", "500"]


MBPS = {"column": "mbps", "unit": "mbps"}


def test_a_link_may_be_two_bare_columns(link):
    trace = link(LOGS / "two-columns.txt", columns=["time", "mbps"], time=TIME, rate=MBPS)
    assert (trace.mean_bits_per_second, trace.outage_seconds) == (15e6, 1)
    with pytest.raises(UserError, match=r"no header: name its columns with uplink_trace\.columns"):
        link(LOGS / "two-columns.txt", time=TIME, rate=MBPS)


def test_a_links_rows_may_have_durations_in_place_of_times(link):
    pattern, duration = r"/ +(?P<time>\S+) sec = +(?P<mbps>\S+) Mbps", TIME
    trace = link(
        LOGS / "interval-text.out", pattern=pattern, duration=duration, rate=MBPS, skip_unreadable=True
    )
    assert (trace.mean_bits_per_second, trace.left_out.unreadable) == (pytest.approx(20e6), 3)
    with pytest.raises(UserError, match=r"line 2.*not a Mahimahi time.*pattern"):
        link(LOGS / "interval-text.out")


def interval(start, end, mbps, **keys):
    return {"sum": {"start": start, "end": end, "bits_per_second": mbps * 1e6} | keys}


def test_iperf3s_intervals_are_a_link(link):
    assert link(LOGS / "throughput.json").mean_bits_per_second == 20e6
    intervals = [interval(0, 1, 99, omitted=True), interval(0, 1, 10), interval(1, 1.5, 40)]
    events = [{"event": "interval", "data": one} for one in intervals] + [
        {"event": "end", "data": intervals[1]}
    ]
    two_tests = lines({"intervals": intervals[:2]}, {"intervals": intervals[2:]})
    for content in (lines(*events), two_tests):
        trace = link(content)
        assert (trace.mean_bits_per_second, trace.left_out.filtered) == (20e6, 1)
        assert trace.span_seconds == 1.5


@pytest.mark.parametrize(
    ("test", "intervals", "message"),
    [
        ({}, [], "no intervals of iperf3"),
        ({"reverse": 1}, [interval(0, 1, 5)], "measures the downlink"),
        ({"protocol": "UDP"}, [interval(0, 1, 5, sender=True)], "not what arrived"),
    ],
)
def test_iperf3s_json_that_is_not_of_an_uplink_is_refused(link, test, intervals, message):
    with pytest.raises(UserError, match=message):
        link(json.dumps({"start": {"test_start": test}, "intervals": intervals}))


def test_a_link_whose_rows_all_have_one_time_is_refused(link):
    with pytest.raises(UserError, match="is the time of every row"):
        link(LOGS / "one-instant-link.csv", time={"column": "timestamp"}, rate=MBPS)
    assert link("time,mbps\n0,1\n0,3\n1,2\n", time=TIME, rate=MBPS).averaged_rows == 2


def test_a_mahimahi_file_may_count_from_1970_but_from_nowhere_else(link):
    trace = link(lines(*range(1_750_000_000_001, 1_750_000_001_001)))
    assert trace.mean_bits_per_second == pytest.approx(12e6)
    with pytest.raises(UserError, match=r"line 1.*is far from 0"):
        link(lines(*range(1_750_000_000, 1_750_000_100)))
