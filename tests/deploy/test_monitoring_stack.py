import json
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from math import isfinite
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from commands import edgepick
from deployments import DEPLOY, free_ports, get, program, run, wait_until
from edgepick.v1 import offloading_pb2 as pb
from servers import running_server

MONITORING = DEPLOY / "monitoring"
ALERT_TESTS = Path(__file__).with_name("alerts.test.yaml")
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]


@contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """Calls the API of a Prometheus that scrapes a server, under the demo load and a replay."""
    binary, folder = program("prometheus"), tmp_path_factory.mktemp("prometheus")
    address = f"127.0.0.1:{free_ports(1)[0]}"

    def call(path, **parameters):
        return json.loads(get(f"http://{address}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    with running_server("default") as server, ExitStack() as processes:
        config = (MONITORING / "prometheus.yaml").read_text().replace(": 5s", ": 1s")
        config = config.replace("edgepick:9464", urlsplit(server.metrics_url).netloc)
        (folder / "prometheus.yaml").write_text(config)
        (folder / "alerts.yaml").symlink_to(MONITORING / "alerts.yaml")
        options = [f"--config.file={folder}/prometheus.yaml", f"--storage.tsdb.path={folder}/data"]
        processes.enter_context(running(binary, *options, f"--web.listen-address={address}"))
        processes.enter_context(running(sys.executable, MONITORING / "demo_load.py", server.target))
        edgepick("replay", "standard", "--episodes=1", f"--target={server.target}")
        timed_tasks = "increase(edgepick_prediction_error_seconds_count[1m]) > 20"
        wait_until(lambda: call("query", query=timed_tasks)["result"], "Prometheus has seen outcomes")
        yield call


def test_every_dashboard_query_returns_numbers(prometheus):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(queries) > 15
    (labels,) = prometheus("series", **{"match[]": "edgepick_policy_info"})  # as the dashboard's menus do
    for query in queries:
        filled = (
            query.replace("$job", labels["job"])
            .replace("$instance", labels["instance"])
            .replace("$site", "demo")
        )
        result = prometheus("query", query=filled.replace("$__rate_interval", "1m"))["result"]
        assert result, query
        assert all(isfinite(float(series["value"][1])) for series in result), query


def test_alerts_load_and_read_only_series_that_a_server_has(prometheus):
    """promtool's series are made up, so it would not notice a renamed metric."""
    (group,) = prometheus("rules")["groups"]
    assert [rule["name"] for rule in group["rules"]] == [rule["alert"] for rule in RULES]
    for rule in RULES:
        selectors = re.findall(r"edgepick_\w+(?:\{.*?\})?", rule["expr"])
        assert selectors
        for selector in selectors:
            if states := re.fullmatch(
                r'edgepick_edge_health\{state=~"(.*)"\}', selector
            ):  # the demo's are well
                assert {f"REASON_{state.upper()}" for state in states[1].split("|")} <= set(pb.Reason.keys())
                selector = 'edgepick_edge_health{state="healthy"}'
            assert prometheus("query", query=selector)["result"], selector


def test_each_alert_fires_when_it_should_and_not_otherwise():
    run("promtool", "test", "rules", ALERT_TESTS)
    cases = [
        case for test in yaml.safe_load(ALERT_TESTS.read_text())["tests"] for case in test["alert_rule_test"]
    ]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == {rule["alert"] for rule in RULES}


def test_compose_publishes_on_loopback_only_and_mounts_files_that_exist():
    config = run("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format=json").stdout
    services = json.loads(config)["services"].values()
    assert [port["host_ip"] for service in services for port in service.get("ports", [])] == ["127.0.0.1"] * 5
    mounted = {Path(volume["source"]) for service in services for volume in service.get("volumes", [])}
    assert mounted == {path for path in MONITORING.iterdir() if path.is_file()} | {DEPLOY / "demo_model.py"}
