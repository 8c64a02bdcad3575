import signal
import subprocess
import sys

import psutil

from benchmarks.demo import plan, report
from checkout import ROOT
from deployments import program


def test_an_interrupted_demo_leaves_no_process_and_no_file(tmp_path):
    program("haproxy")
    command = [sys.executable, "-m", "benchmarks.demo", "--out", tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as demo:
        assert any("0 s: normal" in line for line in demo.stdout)
        fleet = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(signal.SIGINT)  # to it alone, so that it has to stop the rest
    assert demo.returncode == 130
    assert len(fleet) >= 16  # the service, 6 model servers, 3 edges and 6 proxies
    _, alive = psutil.wait_procs(fleet, timeout=30)  # init takes a moment to reap those that it inherits
    assert not alive
    assert not list(tmp_path.iterdir())


def test_a_miss_counts_in_the_phase_in_which_its_task_arrived(tmp_path):
    arrivals = list(plan.arrivals())
    met = {
        "edgepick": [each.seconds >= 0 for each in arrivals],  # the warm-up is not counted
        "HAProxy": [not 8 <= each.seconds < 22 for each in arrivals],
    }
    rows = report.count(arrivals, met)
    shares = [line.split()[-2:] for line in report.table(rows).splitlines()[1:4]]
    assert shares == [["100.0%", "100.0%"], ["100.0%", "0.0%"], ["100.0%", "100.0%"]]
    report.draw(rows, tmp_path / "picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
