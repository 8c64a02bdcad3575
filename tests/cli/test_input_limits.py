"""Small or endless inputs that once took all the memory, or ended in a traceback."""

import gzip
import resource
import subprocess
import sys

import duckdb
import pytest

from commands import EDGEPICK
from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.bounded_toml import parse_toml
from edgepick_simulator.scenario.loading import load_scenario

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS"),
]

MEMORY_BYTES = 1500 << 20  # of address space, of which the libraries take about half
HUGE = "9" * 5000
SITE = """
duration_seconds = 1
[[devices]]
cpu_ghz = 1
uplink_mbps = 1
[[tasks]]
rate_per_second = 1
size_mbit = 1
cycles = 1
deadline_seconds = 1
"""


@pytest.fixture
def refusal(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_FSIZE, (300 << 20, 300 << 20))

    def refusal(*arguments):
        done = subprocess.run(
            [*EDGEPICK, *arguments], cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stderr[:7]) == (2, "error: "), done.stderr[-2000:]
        assert len(done.stderr) < 500 + sum(map(len, arguments))
        return done.stderr

    return refusal


def bomb(path, start, repeated, gigabytes=3):
    """Gzip members may follow each other, so one is packed and written many times."""
    member = gzip.compress(repeated * ((10 << 20) // len(repeated)))
    path.write_bytes(gzip.compress(start) + member * (100 * gigabytes))


def traced(name, **columns):
    keys = "".join(f"{key} = {{ column = '{key}', unit = '{unit}' }}\n" for key, unit in columns.items())
    return f"{SITE}[tasks.trace]\npath = '{name}'\ntime = {{ column = 'time', unit = 's' }}\n{keys}"


SCENARIOS = {
    "dotted key": (lambda: "a." * 40_000 + "a = 1", "line 1: a key may have at most 8 parts"),
    "quoted header": (lambda: "\n[" + "'a' . \"b\"." * 20_000 + "a]", "line 2: a key may have at most 8"),
    "inline key": (lambda: "a = { " + "1." * 40_000 + "1 = 1 }", "at most 8 parts"),
    "lists": (lambda: "a = " + "[" * 40_000, "nested at most 8 deep"),
    "tables": (lambda: "a = " + "{ a = " * 300 + "1" + "}" * 300, "nested at most 8 deep"),
    "many tables": (lambda: "".join(f"[{n}.a.a.a.a.a.a.a]\n" for n in range(600_000)), "500,000 tables"),
    "many values": (lambda: "a = [" + "1," * 8_000_000 + "]", "2,000,000 values"),
    "many bad groups": (lambda: "devices = [" + "1," * 1_900_000 + "]", "devices"),
    "many bad names": (lambda: SITE + "runs_on = [" + "1," * 1_900_000 + "]", "runs_on: names more"),
    "number": (lambda: f"duration_seconds = {HUGE}", "at most 100 characters"),
    "hexadecimal": (lambda: f"duration_seconds = 0x{HUGE}", "at most 100 characters"),
    "string": (lambda: f"late_tasks = '{'a' * 10_000_000}'", "at most 4,096 characters"),
}


@pytest.mark.parametrize("case", SCENARIOS)
def test_a_scenario_past_a_limit_is_refused(refusal, tmp_path, case):
    text, expected = SCENARIOS[case]
    (tmp_path / "site.toml").write_text(text())
    assert expected in refusal("check", "site.toml")


def test_strings_comments_and_decimal_points_count_for_nothing():
    busy = "[{." * 20 + "a." * 20 + "9" * 200
    text = f"""# it's {busy}\na = "\\"{busy}"\nb = '''\n'{busy}''''\nc = [{"1.5," * 500_001}]"""
    assert parse_toml(text) == {"a": f'"{busy}', "b": f"'{busy}'", "c": [1.5] * 500_001}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (f"check paper --set devices.count={HUGE}", "devices.count: a value may have"),
        (f"check paper --set devices.cpu_ghz=0x{HUGE[:4000]}", "cpu_ghz: should be a number"),
        (f"check paper --set {'a.' * 40_000}a=1", "at most 8 parts"),
        (f"check paper --set devices.count={'[' * 2000}", "count: should be"),
        (f"sweep paper --vary devices.count=1,{HUGE}", "devices.count: a value may have"),
        (f"sweep paper --vary devices.count=1..2:0.{'0' * 5000}1", "--vary takes"),
        (f"evaluate paper --seed {HUGE}", "--seed"),
        ("evaluate paper --episodes 1e999", "--episodes"),
        (f"check {'n' * 5000}", "no scenario file"),
    ],
    ids=range(9),
)
def test_an_option_past_a_limit_is_refused(refusal, arguments, expected):
    assert expected in refusal(*arguments.split())


@pytest.mark.parametrize("key", ["devices.count", "devices.cpu_ghz", "edges.sharing", "devices.name"])
def test_a_huge_number_from_python_is_refused(key):
    with pytest.raises(UserError, match=key.partition(".")[2]):
        load_scenario("paper", {key: 10**5000})


@pytest.mark.parametrize(
    ("name", "start", "repeated", "expected"),
    [
        ("t.csv.gz", b"", b"a", "line 1: a row may have at most 2,000,000"),
        ("t.csv.gz", b"time\n" + b"1\n" * 200, b"1", "line 202: a row may have"),
        ("t.csv.gz", b"time\n1\n", b"\n", "at most 20,000,000 rows"),
        ("t.csv.gz", b"time,note\n", b"1," + b"a" * 1_000_000 + b"\n", "it unpacks to over"),
        ("t.csv.gz", b"time", b",a" * 900_000 + b"\n", "at most 2,000 columns"),
        ("t.jsonl.gz", b'{"time":"', b"1", "line 1: a row may have"),
        ("t.jsonl.gz", b'{"time": 1}', b"\n", "at most 20,000,000 rows"),
    ],
    ids=range(7),
)
def test_a_gzip_bomb_is_refused_by_check_and_init(refusal, tmp_path, name, start, repeated, expected):
    bomb(tmp_path / name, start, repeated)
    (tmp_path / "site.toml").write_text(traced(name))
    assert expected in refusal("check", "site.toml")
    assert expected in refusal("init", name, "--out", "new.toml")


@pytest.mark.parametrize(
    "keys", ["", ", time = { column = 't', unit = 's' }, rate = { column = 'r', unit = 'bps' }"], ids=range(2)
)
def test_an_endless_line_in_an_uplinks_trace_is_refused(refusal, tmp_path, keys):
    bomb(tmp_path / "up.gz", b"", b"1")
    site = SITE.replace("uplink_mbps = 1", f"uplink_trace = {{ path = 'up.gz'{keys} }}")
    (tmp_path / "site.toml").write_text(site)
    assert "line 1: a row may have" in refusal("check", "site.toml")


TRACES = {
    "digits": (
        "t.csv",
        lambda: f"time,deadline\n1,1\n{HUGE},1\n",
        "line 3, column 'time' (trace.time): a value",
    ),
    "exponent": ("t.csv", lambda: "time,deadline\n1,1e300\n", "is too large"),
    "deadline": ("t.csv", lambda: "time,deadline\n1,1e20\n", "trace.deadline: should be at most"),
    "endless row": (
        "t.csv",
        lambda: "time,deadline\n" + "1,1\n" * 200 + '1,"' + ('\n",' + "ab," * 100_000 + '"') * 200,
        "line 202",
    ),
    "JSON digits": ("t.jsonl", lambda: f'{{"time": 1, "deadline": {HUGE}}}', "line 1, column 'deadline'"),
    "JSON depth": ("t.jsonl", lambda: '{"time": ' + "[" * 500_000, "nested too deeply"),
    "later JSON depth": (
        "t.jsonl",
        lambda: '{"time": 1, "deadline": 1}\n' * 200 + '{"time": ' + "[" * 500_000 + "]" * 500_000 + "}",
        "line 201",
    ),
    "JSON keys": (
        "t.jsonl",
        lambda: "{" + ",".join(f'"{n}":1' for n in range(100_000)) + "}",
        "2,000 columns",
    ),
}


@pytest.mark.parametrize("case", TRACES)
def test_a_trace_past_a_limit_is_refused(refusal, tmp_path, case):
    name, text, expected = TRACES[case]
    (tmp_path / name).write_text(text())
    (tmp_path / "site.toml").write_text(traced(name, deadline="s"))
    assert expected in refusal("check", "site.toml")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("SELECT repeat('9', 10000)::ENUM_OF_ONE AS time FROM range(1000000)", "row 1, column 'time'"),
        ("SELECT repeat('9', 1000000) || range AS time FROM range(300)", "it unpacks to over"),
    ],
    ids=["dictionary", "pages"],
)
def test_a_parquet_bomb_is_refused(refusal, tmp_path, rows, expected):
    with duckdb.connect() as database:
        database.execute("CREATE TYPE ENUM_OF_ONE AS ENUM (SELECT repeat('9', 10000))")
        database.execute(f"COPY ({rows}) TO '{tmp_path / 't.parquet'}' (COMPRESSION zstd)")
    (tmp_path / "site.toml").write_text(traced("t.parquet"))
    assert expected in refusal("check", "site.toml")


def test_a_trace_that_is_no_regular_file_is_refused(refusal):
    assert "not a regular file" in refusal("init", "/dev/zero")


LOG_LINES = {
    "digits": (lambda: f'{{"type": "decision", "version": {HUGE}}}', "is damaged"),
    "depth": (lambda: '{"type": "decision", "version": ' + "[" * 1000 + "]" * 1000 + "}", "has format"),
    "edges": (
        lambda: '{"type": "decision", "version": 1, "edges": [' + "{}," * 1_000_000 + "{}]}",
        "is damaged",
    ),
}


@pytest.mark.parametrize("case", LOG_LINES)
def test_a_log_line_past_a_limit_is_refused(refusal, tmp_path, case):
    text, expected = LOG_LINES[case]
    (tmp_path / "decisions-1.jsonl").write_text(text() + "\n")
    assert f"line 1 {expected}" in refusal("calibrate", ".", "--out", "site.toml")


def test_an_endless_log_line_is_refused(refusal, tmp_path):
    with (tmp_path / "decisions-1.jsonl").open("wb") as file:
        file.truncate(4 << 30)  # a hole, which takes no space
    assert "longer than 16 MiB" in refusal("calibrate", ".", "--out", "site.toml")
