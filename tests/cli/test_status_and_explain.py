import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from commands import edgepick
from edgepick_client import Credentials, Device, Reporter, Task, Timed
from servers import running_server, wait_until

TOKENS = {name: f"{name}-token-0123456789" for name in ("device", "edge", "viewer", "yard")}
OLD_LOG = Path(__file__).parents[1] / "released/0.1.0/decision-log"


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    """A server with two sites, the options to reach it as hall's viewer, its log, and a task's two tries."""
    folder = tmp_path_factory.mktemp("hall")
    lines = [f"{role} hall {TOKENS[role]}" for role in ("device", "edge", "viewer")]
    (folder / "tokens").write_text("\n".join([*lines, f"edge yard {TOKENS['yard']}"]))
    (folder / "viewer").write_text(TOKENS["viewer"])

    def access(name, site_id="hall"):
        return {"site_id": site_id, "credentials": Credentials(token=TOKENS[name])}

    with (
        running_server(
            "default", "--token-file", folder / "tokens", "--decision-log", folder / "log"
        ) as server,
        Reporter(server.target, "gpu-1", workers=2, period_seconds=1, **access("edge")),
        Reporter(server.target, "elsewhere", workers=1, **access("yard", "yard")),
    ):
        wait_until(lambda: server.metric("edgepick_edges", state="reporting") == 2)
        task = Task("[red]detect\x1b[2J", 1e5, 20, budget_seconds=10, local_seconds=0.001, edge_seconds=5)
        with Device(server.target, "robot-7", ["gpu-1"], **access("device")) as device:
            result = device.run(task, local=lambda: 1 / 0, remote=lambda _: Timed(None, 0.25))
            with suppress(ZeroDivisionError), device.shadow(Task("plan", 1e5, 1)) as seen:
                seen.ran_on("gpu-1")
                raise ZeroDivisionError
        wait_until(lambda: server.metric("edgepick_decision_log_lines_total", result="written") == 5)
        yield ["--target", server.target, "--token-file", folder / "viewer"], folder / "log", result.attempts


def test_status_shows_only_the_tokens_site_and_keeps_names_as_text(hall):
    shown = edgepick("status", *hall[0]).stdout
    assert "Site hall: 2 tasks" in shown
    assert all(words in shown for words in ("gpu-1", "healthy", "robot-7", "[red]detect"))
    assert not any(words in shown for words in ("elsewhere", "\x1b"))
    (site,) = json.loads(edgepick("status", *hall[0], "--json").stdout)["sites"]
    assert {key: site["tasks"][key] for key in ("met", "failed", "retried")} == {
        "met": 1,
        "failed": 1,
        "retried": 1,
    }


@pytest.mark.parametrize(("own", "cause"), [(slice(2), "UNAUTHENTICATED"), (slice(4), "PERMISSION_DENIED")])
def test_status_needs_a_token_of_the_site(hall, own, cause):
    assert cause in edgepick("status", *hall[0][own], "--site", "yard", status=2).stderr


def test_status_goes_on_with_watch(hall):
    command = [sys.executable, "-m", "edgepick_cli", "status", "--watch", "--json", *hall[0]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        first, second = (json.loads(process.stdout.readline())["sites"][0] for _ in range(2))
        process.kill()
    assert second["window_seconds"] > first["window_seconds"]


def test_explain_tells_each_try_with_what_happened(hall):
    _, log, attempts = hall
    first, second = (" ".join(edgepick("explain", log, each.decision_id).stdout.split()) for each in attempts)
    assert "robot-7 at site hall" in first
    assert "It was sent to the device" in first
    assert "on the device. It was then decided again." in first
    assert "try number 2" in second
    assert "ruled out: the device cannot run this task" in second
    assert "on edge gpu-1, which was in time. It spent 250 ms running" in second


def test_explain_reads_a_log_of_the_first_release_and_names_an_id_that_it_lacks():
    lines = map(json.loads, next(OLD_LOG.iterdir()).read_text().splitlines())
    decision_id = next(
        line["decision_id"] for line in lines if line["type"] == "outcome" and line["decision_id"]
    )
    shown = edgepick("explain", OLD_LOG, decision_id).stdout
    assert "did not record the options" in shown
    assert "It took" in shown
    assert "has no decision 'nothing'" in edgepick("explain", OLD_LOG, "nothing", status=2).stderr
