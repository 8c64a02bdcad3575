"""`init` on other programs' files, then `check` with no edit."""

import gzip
import json
import tomllib
from pathlib import Path

import pytest

from edgepick_cli.commands.check import check
from edgepick_cli.commands.init import init
from edgepick_policy.errors import UserError
from edgepick_simulator.scenario.loading import load_scenario

LOGS = Path(__file__).with_name("logs")


@pytest.fixture
def start(tmp_path, capsys):
    def start(log):
        """The scenario for a file's text, or for its path."""
        if isinstance(log, str):
            (tmp_path / "log").write_text(log)
            log = tmp_path / "log"
        init(log, out=tmp_path / "site.toml")
        return tmp_path / "site.toml"

    return start


@pytest.fixture
def figures(start, capsys):
    def figures(log):
        """Tasks, seconds, devices, and the bytes that the log gives of uploads and of results."""
        site = start(log)
        assert "TODO" not in capsys.readouterr().out
        check(str(site), changes=["tasks.trace.spread=false"], json=True)
        found = json.loads(capsys.readouterr().out)
        shown, (trace,) = found["kinds"][0]["trace"], load_scenario(site).traces
        sizes = (None if bits is None else bits.sum() / 8 for bits in (trace.size_bits, trace.result_bits))
        return found["tasks"], round(shown["span_seconds"], 3), shown["devices"], *sizes

    return figures


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def task_keys(site):
    return tomllib.loads(site.read_text())["tasks"][0]


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("combined.log", (4, 3, 2, None, 1500)),
        ("exec-time.csv", (4, 30, 2, None, None)),
        ("json-lines.log", (4, 3, 2, 4000, 200)),
        ("load-test.jtl", (4, 0.75, 2, 360_000, 1200)),
        ("metric-rows.csv", (4, 3, None, None, None)),
        ("nested.jsonl", (4, 3, 2, 4000, 200)),
        ("proxy-host.jsonl", (6, 5, 3, 300_000, None)),
        ("proxy-upstream.jsonl", (6, 5, 3, 300_000, 720)),
        ("proxy-user.jsonl", (6, 5, 3, None, 720)),
        ("stray-quotes.tsv", (5, 4, None, None, None)),
        ("nginx-with-notices.log", (7, 1, 3, None, 187)),
        ("nginx-json.log", (7, 1.062, 3, 1080, 187)),
        ("haproxy.log", (4, 0.631, 3, None, 381)),
        ("haproxy-rfc5424.log", (4, 0.631, 3, None, 381)),
    ],
)
def test_a_log_is_read_rightly_with_no_edit(figures, name, right):
    assert figures(LOGS / name) == right


@pytest.mark.parametrize(
    ("prefix", "suffix"),
    [
        ("", ""),
        ("", ' "-" "a \\"b\\" c"'),
        ("", ' "-" "cam" "-" rt=0.2 uct="0.001"'),
        ("edge.example.test:443 ", ' "-" "cam"'),
        ("web-1  | ", ' "-" "cam"'),
        ("Jun 15 10:00:09 gate nginx: ", ' "-" "cam"'),
        ("<190>1 2025-06-15T10:00:09Z gate nginx 7 - - ", ' "-" "cam"'),
    ],
)
def test_an_access_log_may_have_more_around_each_line(figures, prefix, suffix):
    lines = [
        '2001:db8::1 - - [15/Jun/2025:10:00:00 +0000] "GET /a\\"b HTTP/1.1" 200 100',
        '::1 - jo@example.test [15/Jun/2025:12:00:01 +0200] "-" 408 -',
        'cam.example.test ident "" [15/Jun/2025:10:00:02 +0000] "" 400 0',
        '2001:db8::2 - jo doe [15/Jun/2025:05:00:07 -0500] "\\x16\\x03" 400 20',
    ]
    log = "Configuration complete\n" + "".join(f"{prefix}{line}{suffix}\n" for line in lines)
    assert figures(log) == (4, 7, 4, None, 120)


@pytest.mark.parametrize(
    "start_of_line", ["{} a.test - -", "{} a.test -", "a.test {} -", "{} -", "{}, 10.0.0.1 - -"]
)
def test_a_virtual_host_is_not_the_device_wherever_it_stands(figures, start_of_line):
    line = start_of_line + ' [15/Jun/2025:10:00:00 +0000] "GET / HTTP/1.1" 200 5\n'
    assert figures(line.format("192.0.2.1") + line.format("2001:db8::1")) == (2, 0, 2, None, 10)


def test_a_rotated_log_is_read_as_it_is(figures, tmp_path):
    (tmp_path / "access.log.2.gz").write_bytes(gzip.compress((LOGS / "combined.log").read_bytes()))
    assert figures(tmp_path / "access.log.2.gz") == (4, 3, 2, None, 1500)


def test_a_load_balancer_is_not_the_device(figures):
    line = '10.0.0.1 - - [15/Jun/2025:10:00:0{} +0000] "GET / HTTP/1.1" 200 5 "-" "cam" "{}"\n'
    clients = ["192.0.2.1", "192.0.2.2, 10.0.0.7", "192.0.2.2"]
    assert figures("".join(line.format(*row) for row in enumerate(clients))) == (3, 2, 2, None, 15)


def test_ingress_nginx_gives_the_upload(figures):
    line = (
        '192.0.2.1 - - [15/Jun/2025:10:00:00 +0000] "PUT / HTTP/2.0" 200 5 "-" "cam" 900 0.004 [a-b-80] []\n'
    )
    assert figures(line) == (1, 0, 1, 900, 5)


def test_haproxy_with_captures_and_other_messages(figures):
    lines = [
        "Proxy web started.",
        "2001:db8::1:4000 [15/Jun/2025:10:00:00.100] web~ gpu/a 0/0/1/5/+6 200 +70 - - ---- "
        '1/1/0/0/0 0/0 {a|b} "GET /"',
        "192.0.2.1:4001 [15/Jun/2025:10:00:00.200] web/1: SSL handshake failure",
        '2001:db8::1:4002 [15/Jun/2025:10:00:01.350] web gpu/a 0/0/1/-1/9 -1 0 - - CH-- 1/1/0/0/0 0/0 ""',
    ]
    log = "".join(f"Jun 15 10:00:09 gate haproxy[7]: {line}\n" for line in lines)
    assert figures(log) == (2, 1.25, 1, None, 70)


def test_envoy_among_its_own_messages(figures):
    def request(second, address, received):
        return {
            "start_time": f"2025-06-15T10:00:0{second}.5Z",
            "upstream_host": None,
            "downstream_local_address": "10.0.0.1:80",
            "downstream_remote_address": address,
            "bytes_sent": "7",
            "bytes_received": received,
        }

    rows = (
        request(0, "[2001:db8::1]:1", 100),
        request(1, "[2001:db8::1]:2", "-"),
        request(2, "192.0.2.1:3", 5),
    )
    log = "[2025-06-15 10:00:00.000][1][info][main] starting\n" + json_lines(*rows)
    assert figures(log) == (3, 2, 2, 105, 21)


def test_caddy_counts_a_failed_request_once(figures):
    def entry(logger, second, **more):
        request = {"remote_addr": f"192.0.2.1:400{second}", "host": f"{second}.example.test"}
        return {"ts": 1750000000.25 + second, "logger": logger, "request": request} | more

    notices = [{"ts": 1749999000.5, "logger": "tls", "msg": "cleaning"}] * 150
    rows = entry("http.log.access.log0", 0, size=9), entry("http.log.error.log0", 2)
    assert figures(json_lines(*notices, *rows, entry("http.log.access.log0", 2, size=0))) == (
        2,
        2,
        1,
        None,
        9,
    )


def test_nginx_fields_may_have_other_names(figures):
    row = {"source": "nginx", "status": 200, "request_time": 0.5, "requestLength": 10, "resp_bytes": 3}
    rows = (row | {"logged": f"2025-06-15T10:00:0{i}+00:00", "source_addr": f"192.0.2.{i}"} for i in (1, 2))
    assert figures(json_lines(*rows)) == (2, 1, 2, 20, 6)


def test_a_log_shipper_may_wrap_each_row(figures):
    nginx = {"remote_addr": "192.0.2.1", "request_length": 44, "body_bytes_sent": 9}
    row = {"@timestamp": "2025-06-15T10:00:00Z", "upstream": {"body_bytes_sent": 1}, "nginx": nginx}
    assert figures(json_lines(row)) == (1, 0, 1, 44, 9)


def test_envoys_default_format(figures):
    line = (
        '[2025-06-15T10:00:00.310Z] "PUT / HTTP/2" 200 - 154 8 22 - "192.0.2.1" "cam" "7" "a" "10.0.0.1:80"'
    )
    assert figures(line) == (1, 0, 1, 154, 8)


def test_k6_json_has_a_task_for_each_request_and_their_mean_sizes(figures, tmp_path):
    def point(metric, second, value):
        data = {"time": f"2025-06-15T10:00:0{second}.123456789+02:00", "value": value, "tags": {}}
        return {"metric": metric, "type": "Point", "data": data}

    declared = [
        {"type": "Metric", "data": {"name": name}, "metric": name} for name in ("http_reqs", "data_sent")
    ]
    requests = [
        point(metric, second, 1) for second in (0, 3) for metric in ("http_reqs", "http_req_duration")
    ]
    log = json_lines(*declared, *requests, point("data_sent", 4, 250_000), point("data_received", 4, 500))
    assert figures(log) == (2, 3, None, None, None)
    keys = task_keys(tmp_path / "site.toml")
    assert (keys["size_mbit"], keys["result_mbit"]) == (1, 0.002)


JMETER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,"
    "bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect\n"
)
SAMPLES = """\
1750000000000,40,detect,200,OK,Cams 1-1,text,true,,300,900,2,2,http://a.test/,39,0,1
1750000000000,20,detect-0,302,Found,Cams 1-1,text,true,,100,450,2,2,http://a.test/,19,0,1
1750000000020,20,detect-1,200,OK,Cams 1-1,text,true,,200,450,2,2,http://a.test/b,19,0,1
1750000000000,40,all,200,"Number of samples in transaction : 1, number of failing samples : 0",\
Cams 1-1,,true,,300,900,2,2,null,0,0,1
1750000001500,9,"a, b",404,Not Found,Cams 1-2,,false,"no, none",50,100,2,2,http://a.test/,9,0,1
"""


@pytest.mark.parametrize(
    ("log", "right"),
    [
        (JMETER + SAMPLES, (2, 1.5, 2, 1000, 350)),
        (SAMPLES, (2, 1.5, 2, 1000, 350)),
        (JMETER + SAMPLES.splitlines()[3], (1, 0, 1, 900, 300)),
        ("1750000000000,40,detect,200,OK,Cams 1-1,text,true,300,2,2,39\n", (1, 0, 1, None, 300)),
        ("timeStamp\telapsed\tlabel\tbytes\n2025/06/15 10:00:00.250\t4\ta\t300\n", (1, 0, None, None, 300)),
    ],
    ids=["header", "no header", "only transactions", "old", "dates"],
)
def test_jmeter_has_a_task_for_each_request(figures, log, right):
    assert figures(log) == right


def test_jmeter_requests_whose_own_labels_end_in_a_number_are_no_sub_results(figures):
    labels = ["a (b)", "a (b)-0", "a (b)-1", "/login-12", "/login-12-0", "/login-12-1", "/cart-13"]
    rows = (f"{1750000000000 + 1000 * i},5,{label},10\n" for i, label in enumerate(labels))
    assert figures("timeStamp,elapsed,label,bytes\n" + "".join(rows)) == (3, 6, None, None, 30)


def test_k6_csv_needs_no_values_to_count_its_requests(figures):
    rows = (f"{metric},1750000000,\n" for metric in ("http_reqs", "http_req_duration", "vus"))
    assert figures("metric_name,timestamp,extra_tags\n" + "".join(rows))[0] == 1


def test_a_measured_running_time_is_the_work(start):
    site = start(LOGS / "exec-time.csv")
    assert load_scenario(site).traces[0].run_seconds.sum() == 20


def test_a_duration_with_queueing_is_only_offered_as_the_work(start, capsys):
    site = start(LOGS / "load-test.jtl")
    assert "run_time" not in task_keys(site)["trace"]
    assert "It does not give run_ms, deadline_seconds" in capsys.readouterr().out
    site.write_text(site.read_text().replace("# run_time", "run_time"))
    assert load_scenario(site).traces[0].run_seconds.sum() == pytest.approx(0.16)


@pytest.mark.parametrize(
    "name",
    [
        "host",
        "hostname",
        "node",
        "user",
        "user_id",
        "remote_user",
        "upstream_host",
        "server_ip",
        "dst_device",
    ],
)
def test_a_server_or_a_person_is_never_the_device(start, name):
    assert "device" not in task_keys(start(f"time_s,{name}\n1,a\n"))["trace"]


@pytest.mark.parametrize(
    "names",
    ["bytes,status", "size_bytes,url", "bytes_sent,x", "rx_bytes,x", "download_bytes,x", "sc-bytes,x"],
)
def test_what_may_be_a_response_is_never_the_upload(start, names):
    assert "size" not in task_keys(start(f"time_s,{names}\n1,5,200\n"))["trace"]


def test_dotted_times_get_their_format(figures):
    assert figures("time,device\n2025.06.15_10.00.00,a\n2025.06.15_10.00.02,b\n") == (2, 2, 2, None, None)


def test_a_links_rates_are_refused_with_the_key_that_reads_them(start, tmp_path):
    with pytest.raises(UserError, match=r"a link's rates.*format = ") as refusal:
        start((LOGS / "dotted-time.csv").read_text())
    key = str(refusal.value).partition("[[devices]]: ")[2].replace('"?"', '"kbps"')
    site = tmp_path / "site.toml"
    init(out=site)
    site.write_text(site.read_text().replace("uplink_mbps = 14", key))
    assert load_scenario(site).uplinks[0].mean_bits_per_second == 2e6


@pytest.mark.parametrize(
    ("log", "what"),
    [
        (LOGS / "interval-counts.csv", "Locust's history, whose rows are intervals"),
        (LOGS / "interval-text.out", "nuttcp"),
        ("Type,Name,Request Count,Failure Count\nGET,/,5,0\n", "Locust's statistics"),
        ('"Method","Name","# requests","# failures"\n"GET","/",5,0\n', "Locust's statistics"),
        ('{\n\t"start":\t{\n\t\t"connected":\t[]},\n"intervals": []}', "iperf3"),
        ("Connecting to host a\n[ ID] Interval           Transfer     Bitrate\n", "iperf"),
        ("1750000000001\n1750000000002\n", "Mahimahi"),
        ("# HELP up Whether it is.\n# TYPE up gauge\nup 1\n", "Prometheus"),
        ('up 1\nrequests{kind="a"} 3\n', "Prometheus"),
        ("     http_req_duration......: avg=1ms\n", "k6's summary"),
        ("timestamp,metric_value,check\n1750000000,1,\n", "k6's output without its column metric_name"),
        ('web-1  | {"ts": 1750000000, "size": 1}\n', "Docker Compose's output"),
        ('{"root_group": {}, "metrics": {}}', "k6's summary"),
        ("Label,# Samples,Average\nTOTAL,5,1\n", "JMeter's summary"),
        ('<?xml version="1.0"?>\n<testResults version="1.2">\n', "as XML"),
        ("Running 1s test\nRequests/sec:   10.5\n", "summary of a load test"),
        ("# pxname,svname,qcur\nweb,FRONTEND,0\n", "HAProxy's statistics"),
        ("192.0.2.1:1 [15/Jun/2025:10:00:00.100] a b/c 0/0/5 21 -- 0/0/0/0/0 0/0\n", "TCP log"),
        ("2025/06/15 10:00:00 [error] 7#7: open() failed\n", "error log"),
        ('"Type","Name","Timestamp","# requests"\n"GET","/",1750000000,5\n', "Locust's history"),
        ("2025/06/15 10:00:00\tINFO\tdone\n2025/06/15 10:00:01\tINFO\tdone\n", "no header"),
        ("1750000000,cam,5\n1750000001,cam,6\n", "no header"),
        ("time_s,rps\n1,50\n2,60\n", "intervals or totals"),
        ("Jun 15 10:00:00 gate cron: 1 job\nJun 15 10:00:01 gate cron: 2 jobs\n", "trace.pattern"),
    ],
)
def test_a_file_with_no_tasks_is_refused_for_what_it_is(start, tmp_path, log, what):
    with pytest.raises(UserError, match=what):
        start(log)
    assert not (tmp_path / "site.toml").exists()
