import heapq
import random
import re
import stat
import tomllib

import pytest

from edgepick.v1 import offloading_pb2 as pb
from edgepick_cli.commands.calibrate import calibrate
from edgepick_cli.commands.report import report
from edgepick_policy.errors import UserError
from edgepick_policy.model.discipline import Discipline
from edgepick_server.telemetry.log_lines import outcome_line

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RUN_SECONDS = {"fast": 0.05, "slow": 0.1}  # two workers each, so 60 tasks a second in all
NETWORK_SECONDS, QUEUE_SECONDS = 0.01, 0.2


def shadow_log(folder, rate, kind="detect", reported=True, change=lambda number, outcome: None):
    """A balancer with one queue and a time-out, worked out here. Gives the share of deadlines met."""
    rng, now, lines, met = random.Random(0), 1.8e9, [], 0
    workers = [(0.0, edge) for edge in sorted([*RUN_SECONDS] * 2)]
    for number in range(600):
        now += rng.expovariate(rate)
        free_at, edge = min(workers, key=lambda worker: (max(worker[0], now), worker[1]))
        wait = max(0, free_at - now)
        outcome = pb.Outcome(
            device_id=f"camera-{number % 5}",
            task_id=str(number),
            shadow=True,
            deadline_seconds=0.5,
            task=pb.Task(kind=kind, cycles=1, size_bits=1e5, may_drop=True),
            placement=pb.PLACEMENT_DROP,
            delay_seconds=QUEUE_SECONDS,
            failed=wait > QUEUE_SECONDS,
        )
        if not outcome.failed:
            workers.remove((free_at, edge))
            heapq.heappush(workers, (now + wait + RUN_SECONDS[edge], edge))
            outcome.placement, outcome.edge_id = pb.PLACEMENT_EDGE, edge
            outcome.run_seconds = RUN_SECONDS[edge]
            outcome.delay_seconds = wait + RUN_SECONDS[edge] + NETWORK_SECONDS
            met += 1
        outcome.age_seconds = rng.uniform(0, 1)
        logged_at = now + outcome.delay_seconds + outcome.age_seconds
        change(number, outcome)
        edge = (2, Discipline.FIFO) if reported and outcome.edge_id else None
        lines.append((logged_at, outcome_line(logged_at, "", outcome.SerializeToString(), edge)))
    (folder / "decisions-1.jsonl").write_bytes(b"".join(line for _, line in sorted(lines)))
    return met / 600


def calibrated(folder):
    calibrate(folder, out=folder / "site.toml")
    return tomllib.loads((folder / "site.toml").read_text())


@pytest.mark.parametrize("reported", [True, False])
def test_a_shadow_log_gives_the_edges_without_the_balancers_queue(tmp_path, capsys, reported):
    shadow_log(tmp_path, 90, reported=reported)
    edges = {edge["name"]: edge for edge in calibrated(tmp_path)["edges"]}
    assert edges["fast"]["cpu_ghz"] == pytest.approx(2 * edges["slow"]["cpu_ghz"], rel=0.01)
    assert [edge["workers"] for edge in edges.values()] == [2, 2]
    assert [edge["round_trip_ms"] for edge in edges.values()] == pytest.approx([10, 10], rel=0.01)
    assert ("reported no workers" in capsys.readouterr().out) != reported


def test_an_invalid_task_is_no_task_and_a_unix_time_is_no_delay(tmp_path, capsys):
    def change(number, outcome):
        outcome.invalid = number == 7
        if number == 8:
            outcome.delay_seconds = 1.8e9

    shadow_log(tmp_path, 60, change=change)
    calibrated(tmp_path)
    printed = capsys.readouterr().out
    assert re.search(r"599 tasks in (9|10)\.\d s", printed)
    assert "Set aside the delay of 1 task" in printed


@pytest.mark.parametrize("rate", [30, 90])
def test_the_report_reproduces_a_balancer_that_it_knows(tmp_path, capsys, rate):
    met = shadow_log(tmp_path, rate)
    report(tmp_path, out=tmp_path / "page.html")
    printed = capsys.readouterr().out
    assert f"Your balancer met {met:.1%} of deadlines" in printed
    assert "The simulation reproduces" in printed
    predicted = float(re.search(r"default policy meets ([\d.]+)%", printed)[1])
    assert predicted == pytest.approx(min(100, 100 * 60 / rate), abs=5)


def test_the_report_says_when_it_cannot_reproduce_the_log(tmp_path, capsys):
    def fail_some(number, outcome):
        outcome.failed = number % 3 == 0

    shadow_log(tmp_path, 20, change=fail_some)
    report(tmp_path, out=tmp_path / "page.html")
    assert "does not reproduce" in capsys.readouterr().out
    assert "do not rely on its prediction" in (tmp_path / "page.html").read_text()


def test_the_page_is_private_and_names_stay_text(tmp_path, capsys):
    shadow_log(tmp_path, 30, kind="<script>\x1b")
    page = tmp_path / "page.html"
    page.touch(0o644)
    report(tmp_path, out=page)
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert "<script" not in page.read_text()
    assert "&lt;script&gt;" in page.read_text()
    assert "\x1b" not in capsys.readouterr().out
    with pytest.raises(UserError, match="it is an input"):
        report(tmp_path, out=tmp_path / "decisions-1.jsonl")
