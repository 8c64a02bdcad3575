import gzip
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest
from pydantic import ValidationError

from edgepick_policy.errors import UserError
from edgepick_simulator.traces import tasks
from edgepick_simulator.traces.spec import TraceSpec
from edgepick_simulator.traces.tasks import read_tasks

PUBLIC_TRACES = Path(__file__).resolve().parents[3] / "shared" / "traces"
TIME = {"column": "time", "unit": "s"}
SIZE = {"column": "size", "unit": "bits"}
DEVICE = {"column": "device"}
CLEAN = "time,size,device\n10,1,a\n10.5,2,b\n13,3,a\n"
JSON_LINES = (
    '{"time": 10, "size": 1, "device": "a", "tags": [1]}\n\n'
    '{"size": 2, "time": 10.5, "device": "b"}\n'
    '{"time": "13", "size": 3, "device": "a"}\n'
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="trace.csv", **keys):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_tasks(TraceSpec.model_validate({"path": name, "time": TIME} | keys), tmp_path)

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, **keys):
        with pytest.raises(UserError) as error:
            read(content, **keys)
        return str(error.value)

    return refusal


def column(*values):
    return "".join(f"{value}\n" for value in ("time", *values))


def assert_clean(trace):
    assert trace.seconds.tolist() == [0, 0.5, 3]
    assert trace.size_bits.tolist() == [1, 2, 3]
    assert [trace.device_names[i] for i in trace.device] == ["a", "b", "a"]


def test_columns_are_converted_by_their_unit_and_scale(read):
    trace = read(
        "t,in,work,limit,out\n1500,2,7,250,1\n1000,3,9,500,0\n",
        time={"column": "t", "unit": "ms", "scale": 4},
        size={"column": "in", "unit": "kB", "scale": 10},
        cycles={"column": "work", "scale": 1e6},
        deadline={"column": "limit", "unit": "ms"},
        result={"column": "out", "unit": "KiB"},
    )
    assert trace.seconds.tolist() == [0, 2]
    assert trace.size_bits.tolist() == [240_000, 160_000]
    assert trace.cycles.tolist() == [9e6, 7e6]
    assert trace.deadline_seconds.tolist() == [0.5, 0.25]
    assert trace.result_bits.tolist() == [0, 8192]
    assert (trace.cycles_per_bit, trace.device, trace.device_names) == (None, None, [])


def test_rows_with_the_same_time_keep_their_order(read):
    trace = read("time,size\n" + "".join(f"{1 - i % 2},{i}\n" for i in range(100)), size=SIZE)
    assert trace.size_bits.tolist() == [*range(1, 100, 2), *range(0, 100, 2)]


def test_a_window_starts_at_zero_and_is_cut_before_speedup(read):
    trace = read(column(100, 101, 103, 105, 106), from_seconds=2, until_seconds=6, speedup=2)
    assert trace.seconds.tolist() == [0.5, 1.5]


def test_adjoining_windows_share_no_row_and_agree_on_devices(read):
    text = "time,device\n0.1,dev_10\n0.3,dev_2\n0.4,dev_1\n"
    before, after = read(text, device=DEVICE, until_seconds=0.2), read(text, device=DEVICE, from_seconds=0.2)
    assert before.device_names == after.device_names == ["dev_1", "dev_2", "dev_10"]
    assert (before.device.tolist(), after.device.tolist()) == ([2], [1, 0])
    assert after.device.dtype == np.int32


def test_an_empty_window_is_refused_with_the_span(refusal):
    assert "the last is at 3 s" in refusal(CLEAN, from_seconds=4)


@pytest.mark.parametrize(
    ("unit", "first", "second"),
    [
        ("ns", "1700000000999999999", "1700000001000000002"),
        ("s", "1700000000.999999999", "1700000001.000000002"),
        (None, "2023-11-16 18:17:03.999999999", "2023-11-16T18:17:04.000000002"),
    ],
)
def test_nanoseconds_survive_a_large_epoch(read, unit, first, second):
    assert read(column(first, second), time={"column": "time", "unit": unit}).seconds.tolist() == [0, 3e-9]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(CLEAN.replace(",", ";"), id="semicolons"),
        pytest.param(CLEAN.replace(",", "\t"), id="tabs"),
        pytest.param(CLEAN.replace(",", " | "), id="padded bars"),
        pytest.param(CLEAN.replace("time,size", "TIME,Size"), id="letter case"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="BOM and CRLF"),
        pytest.param(CLEAN.replace("\n", "\r\n", 2).rstrip(), id="mixed line ends"),
        pytest.param(CLEAN.replace("\n", "\n\n,,\n \n"), id="empty rows"),
        pytest.param('Tasks by time, size, "and so on\n2024,,\n\n' + CLEAN, id="title"),
        pytest.param(CLEAN.replace("\n", ",\n").replace("device,", "device"), id="rows end in a comma"),
        pytest.param(CLEAN.replace("device", "device,"), id="header ends in a comma"),
        pytest.param('device,x,size,time\na,"p,\n""q",3,13\n"a",,1,1e1\nb,,"2",10.5\n', id="shuffled"),
    ],
)
def test_an_untidy_file_gives_the_same_tasks(read, text):
    assert_clean(read(text, size=SIZE, device=DEVICE))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trace.csv.gz", gzip.compress(CLEAN.encode())),
        ("trace.jsonl", JSON_LINES),
        ("trace.jsonl.gz", gzip.compress(JSON_LINES.encode())),
    ],
    ids=["gzipped CSV", "JSON Lines", "gzipped JSON Lines"],
)
def test_other_text_formats_give_the_same_tasks(read, name, content):
    assert_clean(read(content, name, size=SIZE, device=DEVICE))


def test_parquet_gives_the_same_tasks(read, tmp_path):
    duckdb.sql(
        """SELECT ('2024-01-01 00:00:' || s)::TIMESTAMP_NS AS time, size, device
           FROM (VALUES ('10', 1, 'a'), ('10.5', 2, 'b'), ('13', 3, 'a')) AS t(s, size, device)"""
    ).write_parquet(str(tmp_path / "trace.parquet"))
    assert_clean(read(None, "trace.parquet", size=SIZE, device=DEVICE))


def test_an_accent_is_the_same_apart_from_its_letter(read):
    trace = read("time,came\u0301ra\n0,\u00e9\n1,e\u0301\n", device={"column": "cam\u00e9ra"})
    assert trace.device_names == ["\u00e9"]


def test_file_and_column_names_are_only_names(read, tmp_path):
    (tmp_path / "day1.csv").write_text(column(0, 99))
    trace = read("it's (ms); --\t$path\n1\t0\n3\t0\n", "day[1]*.csv", time=TIME | {"column": "it's (ms); --"})
    assert trace.seconds.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("first", "second", "keys"),
    [
        ("2024-03-01T12:00:00+0100", "2024-03-01 07:00:00 -05:00", {}),
        ("2024-03-01T12:00:00Z", "2024-03-01 14:00:00 Europe/Paris", {}),
        ("2024-03-01 12:00:00 America/Chicago", "2024-03-01 20:00:00", {"timezone": "Europe/Paris"}),
        ("2024-03-31 01:30:00", "2024-03-31 03:30:00", {"timezone": "Europe/Paris"}),
        ("2024-10-27 02:30:00+02:00", "2024-10-27 02:30:00+01:00", {"timezone": "Europe/Paris"}),
        ("2024-10-27 00:59:59", "2024-10-27 01:59:59", {"timezone": "Europe/Paris"}),
        ("2024-10-27 03:00:00", "2024-10-27 04:00:00", {"timezone": "Europe/Paris"}),
        ("12.03.2024 23:30", "13.03.2024 00:30", {}),
        ("3/12/2024 23:30", "3/13/2024 0:30", {}),
        ("01/02/2024 23:30", "02/02/2024 00:30", {"day_first": True}),
        ("02/01/2024 23:30", "02/02/2024 00:30", {"day_first": False}),
        ("1 Mar 2024 11:30 AM", "1 Mar 2024 12:30 PM", {"format": "%d %b %Y %I:%M %p"}),
        ("01/Mar/2024:12:00:00 +0100", "01/Mar/2024:12:00:00 +0000", {"format": "%d/%b/%Y:%H:%M:%S %z"}),
    ],
)
def test_date_times_an_hour_apart_are_read_so(read, first, second, keys):
    assert read(column(first, second), time={"column": "time"} | keys).seconds.tolist() == [0, 3600]


@pytest.mark.parametrize(
    ("values", "keys", "expected"),
    [
        (["01/02/2024 10:00"], {}, "trace.time.day_first"),
        (["13/02/2024 10:00", "02/13/2024 10:00"], {}, "line 3"),
        (["01/02/24 10:00"], {}, "trace.time.format"),
        (["2024-02-28 10:00", "2024-02-30 10:00"], {}, "line 3"),
        (["2024-02-28 10:00", "infinity"], {}, "line 3"),
        (["2024-02-01 10:00:00Z", "2024-02-01 10:00:00"], {}, "trace.time.timezone"),
        (["2024-02-01 10:00"], {"timezone": "Europe/Pariss"}, "did you mean 'Europe/Paris'"),
        (["2024-02-01 10:00"], {"format": "%Q"}, "trace.time.format cannot be used"),
        (["2024-02-01 10:00"], {"format": "%H"}, "does not fit trace.time.format"),
        (["2024-10-27 01:00", "2024-10-27 02:00"], {"timezone": "Europe/Paris"}, "02:00' came twice"),
        (["3.11.24 1:59"], {"timezone": "America/Chicago", "format": "%d.%m.%y %H:%M"}, "came twice"),
        (["1700000000"], {}, "trace.time.unit"),
        (["1", "-2"], {"unit": "s"}, "'-2' is negative"),
        (["1", "nan"], {"unit": "s"}, "'nan' is not a number"),
        (["1", "1,5"], {"unit": "s"}, "trace.decimal"),
    ],
)
def test_a_doubtful_time_is_refused_with_its_cause(refusal, values, keys, expected):
    assert expected in refusal(column(*values), time={"column": "time"} | keys)


PARIS = {"column": "time", "timezone": "Europe/Paris"}


def test_a_time_that_came_twice_matters_only_inside_the_window(read, refusal):
    log = column("2024-06-01 10:00", "2024-06-01 10:01", "2024-10-27 02:30", "2024-10-28 10:00")
    assert read(log, time=PARIS, until_seconds=3600).seconds.tolist() == [0, 60]
    assert len(read(log, time=PARIS, from_seconds=149 * 86_400).seconds) == 1
    assert "02:30' came twice" in refusal(log, time=PARIS, from_seconds=3600)


def test_the_order_of_the_rows_settles_the_hour_that_came_twice(read, refusal):
    night = [f"2024-10-27 {clock}" for clock in ("01:50", "02:10", "02:50", "02:10", "02:40", "03:00")]
    assert (read(column(*night), time=PARIS).seconds / 60).tolist() == [0, 20, 60, 80, 110, 130]
    assert (read(column(*night[2:]), time=PARIS).seconds / 60).tolist() == [0, 20, 50, 70]
    assert "came twice" in refusal(column(*night[1:], night[0]), time=PARIS)


def test_a_comma_in_a_number_is_settled_by_decimal(read, refusal):
    text = "time;size\n0;1,234\n"
    assert "trace.decimal" in refusal(text, size=SIZE)
    assert read(text, size=SIZE, decimal=",").size_bits.tolist() == [1.234]
    assert read(text, size=SIZE, decimal=".").size_bits.tolist() == [1234]
    assert read(column("0,5", "1.000,75"), decimal=",").seconds.tolist() == [0, 1000.25]


@pytest.mark.parametrize(("decimal", "value"), [(",", "1.5"), (",", "0.125"), (".", "1,5")])
def test_a_number_that_belies_decimal_is_refused(refusal, decimal, value):
    assert f"{value!r} is not a number with" in refusal(f"time;size\n0;{value}\n", size=SIZE, decimal=decimal)


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ("-1", "'-1' is negative"),
        ("NaN", "'NaN' is not a number"),
        ("inf", "'inf' is too large"),
        ("1e308", "'1e308' is too large"),
        ("", "the value is empty"),
    ],
)
def test_a_bad_value_is_named_with_its_file_line_and_column(refusal, value, problem):
    text = f'Title\ntime,Bytes,note\n\n5,1,"two\nlines"\n,,\n\n1,{value},\n'
    message = refusal(text, size={"column": "Bytes", "unit": "bytes"}, from_seconds=1)
    assert f"trace.csv, line 8, column 'Bytes' (trace.size): {problem}" in message


@pytest.mark.parametrize(
    "row", ["2,1", "2,1,5,a", "2,1,5,", "2,1,5,6,7,a", '"2,1,a', '2,"1,a', '2,1,"a', '2,1,a,"b']
)
def test_a_row_that_does_not_match_the_header_is_never_skipped(refusal, row):
    assert "line 4" in refusal(f"Title\ntime,size,note\n1,1,a\n{row}\n3,1,a\n", size=SIZE)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("trace.csv", None, "no such file"),
        ("trace.parquet", None, "no such file"),
        (".", None, "cannot read"),
        ("trace.csv", "", "empty"),
        ("trace.csv", "time,device\n\n", "no rows"),
        ("trace.csv", "Title\nthe_time;the_device\n1;a\n", "(trace.time.column): did you mean 'the_time'?"),
        ("trace.csv", "time,time,device\n1,2,a\n", "2 columns are called 'time'"),
        ("trace.csv", "1,a\ntime,device\n2,a\n", "line 1: this row is above the header"),
        ("trace.csv", "time,device\n1,a\n2,\n", "line 3, column 'device'"),
        ("trace.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("trace.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read"),
        ("trace.parquet", b"PAR1\x15" + CLEAN.encode(), "cannot read"),
        ("trace.jsonl", JSON_LINES + '{"time": 14}\n', "line 5, column 'device'"),
        ("trace.jsonl", JSON_LINES + '{"time": 14', "line 5"),
        ("trace.jsonl", JSON_LINES * 50 + '{"time": 14\n' + JSON_LINES, "line 201"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_broken_file_is_refused_with_its_cause(refusal, tmp_path, name, content, expected):
    message = refusal(content, name=name, device=DEVICE)
    assert message.startswith(str(tmp_path / name))
    assert expected in message


def test_a_long_value_in_an_unused_column_does_no_harm(read):
    assert read("time,prompt\n" + f"1,{'a' * 900_000}\n" * 5).seconds.tolist() == [0] * 5


def test_a_trace_past_the_row_limit_is_refused(read, refusal, monkeypatch):
    monkeypatch.setattr("edgepick_simulator.traces.text.MAX_ROWS", 3)
    assert len(read(column(1, 2, 3)).seconds) == 3
    assert "at most 3 rows" in refusal(column(1, 2, 3, 4).rstrip())


def test_a_trace_past_the_device_limit_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(tasks, "MAX_DEVICES", 1)
    assert "names 2 devices" in refusal(CLEAN, device=DEVICE)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"size": {"column": "s"}}, "size.unit"),
        ({"size": {"column": "s", "unit": "Mb"}}, "choose from bits"),
        ({"speedup": float("inf")}, "finite"),
        ({"sped_up": 2}, "did you mean 'speedup'"),
        ({"from_seconds": 2, "until_seconds": 2}, "greater than from_seconds"),
        ({"cycles": {"column": "a"}, "cycles_per_bit": {"column": "b"}}, "not both"),
    ],
)
def test_a_mistake_in_the_spec_is_refused(keys, expected):
    with pytest.raises(ValidationError, match=expected):
        TraceSpec.model_validate({"path": "trace.csv", "time": TIME} | keys)


def test_importing_the_spec_does_not_load_duckdb():
    code = "import sys, edgepick_simulator.traces.spec; sys.exit('duckdb' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


ANDROID = ("S.Http.Content.Length", "S.Device.ID", 4000, 288.073, 0.469, 7, 43_714_579)


@pytest.mark.parametrize(
    ("name", "time", "unit", "size", "device", "rows", "span", "longest_gap", "device_count", "total"),
    [
        (
            "azure-llm-code.csv",
            "TIMESTAMP",
            None,
            "ContextTokens",
            None,
            8819,
            3435.948056,
            217.168952,
            0,
            18_059_974,
        ),
        (
            "azure-llm-conv.csv",
            "TIMESTAMP",
            None,
            "ContextTokens",
            None,
            19366,
            3501.721937,
            4.314579,
            0,
            22_361_870,
        ),
        ("android-events.csv", "S.Message.received.time.ms", "ms", *ANDROID),
        ("android-events.csv", "S.Message.received.time", None, *ANDROID),
        ("milan-tasks.csv", "GenerationTime", "s", "TaskSize", "SrcName", 1400, 1617, 14, 7, 77_187),
        (
            "mooncake-conversation.jsonl",
            "timestamp",
            "ms",
            "input_length",
            None,
            1500,
            509.999,
            3.001,
            0,
            20_981_721,
        ),
    ],
)
def test_a_public_trace_matches_its_published_facts(
    name, time, unit, size, device, rows, span, longest_gap, device_count, total
):
    if not (PUBLIC_TRACES / name).exists():
        pytest.skip(f"{name} has its own licence, and is not in {PUBLIC_TRACES}")
    spec = TraceSpec(
        path=name,
        time={"column": time, "unit": unit},
        size={"column": size, "unit": "bits"},
        device={"column": device} if device else None,
    )
    trace = read_tasks(spec, PUBLIC_TRACES)
    assert len(trace.seconds) == rows
    assert (trace.seconds[0], trace.seconds[-1]) == (0, span)
    assert np.diff(trace.seconds).max() == pytest.approx(longest_gap, abs=1e-9)
    assert len(trace.device_names) == device_count
    assert trace.size_bits.sum() == total
