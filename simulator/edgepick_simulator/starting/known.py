"""What is known of other programs' files. To support another, add a row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from edgepick_simulator.starting.repeats import sub_results, transactions

Filter = Mapping[str, object]  # as in `trace.where`


@dataclass(frozen=True)
class TaskLog:
    """A log of requests. Each list of columns is separated by spaces, with the best column first."""

    name: str
    time: str
    pattern: str | None = None  # a log of lines is known by this
    marks: tuple[str, ...] = ()  # and any other by having a column from each of these lists
    time_unit: str | None = None  # of numbers that are no Unix time
    stamps_end: str = ""  # the program, if it stamps a request when it ends
    device: str = ""
    forwarded: str = ""  # names the device where the log's only client is another proxy
    size: str = ""  # in bytes, as is the result
    result: str = ""
    durations: Mapping[str, str] = field(default_factory=dict)  # with their units
    where: Filter = field(default_factory=dict)  # each part applies if the log has its column
    # For a column's first values, the pattern of the rows that count other rows' requests again.
    repeats: Mapping[str, Callable[[list[str]], str | None]] = field(default_factory=dict)
    # Where bytes are in rows of their own: the column of bytes, and the rows for each key.
    bytes_column: str = ""
    bytes_rows: Mapping[str, Filter] = field(default_factory=dict)


@dataclass(frozen=True)
class OtherFile:
    """A file that has no row for each task."""

    name: str
    sign: str  # is found in its first lines
    advice: str


_QUOTED = r'"(?:[^"\\]|\\.)*"'
# A virtual host, or syslog's or Docker's prefix, may come first. A user's name may have spaces.
_CLIENT = r"(?:^|\s)(?P<client>[^\s,-][^\s,]*)(?:, \S+)* (?:[a-zA-Z-]\S* \S+|- [\w ]+|-)"
_CLIENT_AND_HOST = r"(?:^|\s)(?P<client>[\d.]+|[\da-f]*:[\da-f:]+) [a-zA-Z][\w-]*\.\S+ - \S+"
_REQUEST = r' \[(?P<time>\d[^\]]+)\] +"(?P<request>(?:[^"\\]|\\.)*)" (?P<status>\d{3}|-) (?P<bytes>\d+|-)'
_CELL = r'(?:"[^"]*"|[^,]*)'
_FORWARDED = "http_x_forwarded_for x_forwarded_for x-forwarded-for forwarded_for xff"
_NGINX_CLIENT = "remote_addr remote_ip remote_address remoteIP client_ip clientip client_addr client ip"
_NGINX_RESULT = (
    "body_bytes_sent bytes_sent body_bytes body_sent_bytes response_size response_length bytes size"
)
_K6_REQUESTS = ["http_reqs", "grpc_req_duration"]
_JMETER_REPEATS = {"responseMessage": transactions, "label": sub_results}

# The first that fits is taken.
TASK_LOGS = (
    TaskLog(
        "k6's CSV output",
        marks=("metric_name", "metric_value expected_response extra_tags"),
        time="timestamp",
        time_unit="s",
        stamps_end="k6",
        device="vu",
        where={"metric_name": _K6_REQUESTS},
        bytes_column="metric_value",
        bytes_rows={"size": {"metric_name": "data_sent"}, "result": {"metric_name": "data_received"}},
    ),
    TaskLog(
        "k6's JSON output",
        marks=("metric", "type", "data.value"),
        time="data.time",
        stamps_end="k6",
        device="data.metadata.vu data.tags.vu",
        where={"type": "Point", "metric": _K6_REQUESTS},
        bytes_column="data.value",
        bytes_rows={
            "size": {"type": "Point", "metric": "data_sent"},
            "result": {"type": "Point", "metric": "data_received"},
        },
    ),
    TaskLog(
        "JMeter's results",
        marks=("timeStamp", "elapsed", "label threadName", "success responseCode bytes sentBytes"),
        time="timeStamp",
        time_unit="ms",
        device="threadName",
        size="sentBytes",
        result="bytes",
        durations={"elapsed": "ms"},
        repeats=_JMETER_REPEATS,
    ),
    TaskLog(
        "Caddy's access log",
        marks=("request.client_ip request.remote_ip request.remote_addr", "size bytes_read resp_headers"),
        time="ts time timestamp",
        stamps_end="Caddy",
        device="request.client_ip request.remote_ip request.remote_addr",
        size="bytes_read",
        result="size",
        durations={"duration": "s"},
        where={"logger": {"matches": r"^http\.log\.access"}},
    ),
    TaskLog(
        "Envoy's access log",
        marks=(
            "downstream_remote_address downstream_direct_remote_address response_flags upstream_cluster "
            "upstream_service_time upstream_host",
            "bytes_received response_flags downstream_remote_address",
        ),
        time="start_time timestamp @timestamp time",
        device="downstream_remote_address_without_port downstream_remote_address "
        "downstream_direct_remote_address remote_address client_ip",
        forwarded=_FORWARDED,
        size="bytes_received",
        result="bytes_sent",
        durations={"upstream_service_time": "ms", "duration": "ms"},
    ),
    TaskLog(
        "nginx's JSON log",
        marks=(
            "remote_addr remote_user request_length body_bytes_sent time_local time_iso8601 upstream_addr "
            "upstream_response_time request_time",
            f"{_NGINX_CLIENT} request_length body_bytes_sent",
            "status response request request_uri uri method host body_bytes_sent bytes_sent",
        ),
        time="msec time_iso8601 time_local timestamp @timestamp time ts date",
        stamps_end="nginx",
        device=_NGINX_CLIENT,
        forwarded=_FORWARDED,
        size="request_length request_size bytes_received request_bytes",
        result=_NGINX_RESULT,
        durations={"upstream_response_time": "s", "request_time": "s"},
    ),
    TaskLog(
        "HAProxy's HTTP log",
        pattern=r"(?:^|\s)(?P<client>\S+):\d+ \[(?P<time>\d[^\]]+)\] (?P<frontend>\S+) "
        r"(?P<backend>\S+)/(?P<server>\S+) (?:-?\d+/){3}(?:-1|(?P<response_ms>\d+))/\+?\d+ "
        r'(?P<status>-?\d+) \+?(?P<bytes>\d+) [^"]*(?:"(?P<request>[^"]*))?',
        time="time",
        device="client",
        result="bytes",
        durations={"response_ms": "ms"},
    ),
    TaskLog(
        "Envoy's default access log",
        pattern=r'\[(?P<time>\d[^\]]+Z)\] "(?P<request>[^"]*)" (?P<status>\d+) [A-Z,-]+ '
        r'(?P<received>\d+) (?P<sent>\d+) (?P<duration>\d+) \S+ "(?P<forwarded_for>[^"]*)"',
        time="time",
        forwarded=_FORWARDED,
        size="received",
        result="sent",
        durations={"duration": "ms"},
    ),
    TaskLog(
        "ingress-nginx's access log",
        pattern=rf"{_CLIENT}{_REQUEST} {_QUOTED} {_QUOTED} "
        r"(?P<request_length>\d+) (?P<request_time>[\d.]+) \[",
        time="time",
        stamps_end="nginx",
        device="client",
        size="request_length",
        result="bytes",
        durations={"request_time": "s"},
    ),
    TaskLog(
        "an access log of nginx or Apache, with each host",
        pattern=_CLIENT_AND_HOST + _REQUEST,
        time="time",
        stamps_end="nginx",
        device="client",
        result="bytes",
    ),
    TaskLog(
        "an access log of nginx or Apache",
        pattern=rf'{_CLIENT}{_REQUEST}(?: {_QUOTED} {_QUOTED} "(?P<forwarded_for>[\da-fA-F.:, ]+)")?',
        time="time",
        stamps_end="nginx",
        device="client",
        forwarded=_FORWARDED,
        result="bytes",
    ),
    TaskLog(
        "JMeter's results, with no header",
        pattern=rf'^(?P<timeStamp>\d{{13}}),(?P<elapsed>\d+),(?P<label>{_CELL}),{_CELL},"?(?P<responseMessage>.*?)"?,'
        rf"(?P<threadName>{_CELL}),(?:text|bin)?,(?:true|false),(?:{_CELL},)??(?P<bytes>\d+)"
        rf"(?:,(?P<sentBytes>\d+),\d+,\d+,(?:{_CELL},)?\d+,\d+,\d+|,.*)?$",
        time="timeStamp",
        device="threadName",
        size="sentBytes",
        result="bytes",
        durations={"elapsed": "ms"},
        repeats=_JMETER_REPEATS,
    ),
)

USE_REQUESTS = "Use a log with a row for each request, such as the access log of the server or its proxy"
_AS_UPLINK = "It goes under [[devices]], as uplink_trace = { path = ... }"

OTHER_FILES = (
    OtherFile(
        "Locust's history, whose rows are intervals",
        r"(?im)^\W*(Timestamp\W+User Count|Type\W+Name\W+Timestamp\W+requests)\b",
        USE_REQUESTS,
    ),
    OtherFile(
        "Locust's statistics, whose rows are totals",
        r"(?im)^\W*((Type|Method)\W+)?Name\W+(Request Count|req(uest)?s\W+(fail|50%)|Error\W+Occur)"
        r"|^\W*Count\W+Message\W+Traceback",
        USE_REQUESTS,
    ),
    OtherFile(
        "iperf3's measurement of a link",
        r'\A\s*\{\s*"start":\s*\{\s*("(connected|connecting_to|version)"|\},\s*"intervals")',
        _AS_UPLINK,
    ),
    OtherFile(
        "iperf's measurement of a link",
        r'(?m)^\[ *ID\] +Interval +Transfer|\A\{"event":\s*"start",\s*"data":\s*\{"connected"',
        "Run iperf3 with --json, and name its output under [[devices]], as uplink_trace = { path = ... }",
    ),
    OtherFile(
        "nuttcp's measurement of a link",
        r"(?m)^ *[\d.]+ MB / +[\d.]+ sec = +[\d.]+ Mbps",
        "It goes under [[devices]], as an uplink_trace with a time and a rate on each row",
    ),
    OtherFile("a Mahimahi trace, or other numbers with no header", r"\A\s*(\d+ *\n\s*)*\d+\s*\Z", _AS_UPLINK),
    OtherFile(
        "a page of Prometheus metrics, which are totals at one instant",
        r'\A\s*(#.*\n)*?# (HELP|TYPE) [a-zA-Z_:]|\A([\w:]+ \S+\n)*[\w:]+\{\w+=".*\} \S',
        USE_REQUESTS,
    ),
    OtherFile(
        "k6's output without its column metric_name, so each request has many rows",
        r"(?im)^(?!.*metric.?name)(?=.*\btimestamp\b).*\bmetric.?value\b",
        "Use the file as k6 wrote it",
    ),
    OtherFile(
        "k6's summary",
        r'(?m)^[^\w"]*http_req_\w+\.{3,}:|"(root_group|summaryTrendStats|testRunDurationMs)":|\A\s*\{\s*"metrics":\s*\{',
        "Run k6 with --out csv=FILE or --out json=FILE",
    ),
    OtherFile(
        "JMeter's summary",
        r"(?m)^\W*(Label\W+Samples|sampler_label\W+\w*count)|^summary [+=] +\d+ in "
        r'|"sampleCount" ?: ?\d+,\s*"errorCount"',
        "Use the results that jmeter -l FILE writes",
    ),
    OtherFile(
        "JMeter's results as XML",
        r"(?m)^<testResults\b",
        "Save them as CSV, with jmeter -Jjmeter.save.saveservice.output_format=csv",
    ),
    OtherFile(
        "the summary of a load test",
        r"(?m)^ *(Requests/sec:|Requests per second:|Requests +\[total, rate|This is ApacheBench)",
        USE_REQUESTS,
    ),
    OtherFile("HAProxy's statistics, whose rows are totals", r"\A\W*pxname\W+svname", USE_REQUESTS),
    OtherFile(
        "HAProxy's TCP log, whose rows are connections",
        r"\d\] \S+ \S+/\S+ -?\d+/-?\d+/\+?\d+ \+?\d+ [\w-]{2} \d+/",
        "Use the log that `option httplog` writes",
    ),
    OtherFile(
        "Docker Compose's output, with a name before each JSON object",
        r'(?m)^[\w.-]+ +\| \{"',
        "Run docker compose logs with --no-log-prefix",
    ),
    OtherFile(
        "a web server's error log",
        r"\A(\d{4}/\d\d/\d\d [\d:]{8} \[\w+\] \d+#\d+:|\[\w{3} \w{3} [\d :.]+\] \[[\w:]+\] )",
        "Use its access log",
    ),
)

# Spellings of date-times that a trace reads only with a `format`.
TIME_FORMATS = {
    r"\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}": "%d/%b/%Y:%H:%M:%S %z",
    r"\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d\.\d+ [-+]\d{4}": "%d/%b/%Y:%H:%M:%S.%f %z",
    r"\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d": "%d/%b/%Y:%H:%M:%S",
    r"\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d\.\d+": "%d/%b/%Y:%H:%M:%S.%f",
    r"\[\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}\]": "[%d/%b/%Y:%H:%M:%S %z]",
    r"\d{4}\.\d\d\.\d\d_\d\d\.\d\d\.\d\d": "%Y.%m.%d_%H.%M.%S",
}
