"""Jobs on real processes, and on a real Dask cluster on loopback."""

import importlib
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from distributed import Client, LocalCluster

from edgepick_policy.errors import UserError
from edgepick_simulator.studies import cluster
from edgepick_simulator.studies.jobs import job_runner, run_jobs
from edgepick_simulator.studies.sweep import score_trial, sweep_jobs

# Workers import a job's function, so it cannot live in a test module.
WORK = """
import os, sys, time, uuid
from pathlib import Path
from edgepick_policy.errors import UserError
from edgepick_simulator.studies.jobs import local_copy, run_jobs

def work(job):
    if "refuse" in job:
        raise UserError(job["refuse"])
    if "die" in job:
        os._exit(1)
    if "gate" in job:
        Path(job["gate"]).with_suffix(".reached").touch()
        while not Path(job["gate"]).exists():
            time.sleep(0.02)
    time.sleep(job.get("sleep", 0))
    texts = [local_copy(path).read_text() for path in job.get("files", ())]
    return {"square": job.get("n", 0) ** 2, "texts": texts, "run": uuid.uuid4().hex}

def score_without_the_folder(job):
    from edgepick_simulator.studies.sweep import score_trial
    Path(job["folder"]).rename(job["folder"] + "-gone")
    return score_trial(job)

if __name__ == "__main__":
    try:
        jobs = [{"n": 2}, {"gate": "gate"}]
        run_jobs(work, jobs, store=Path("store"), on_done=lambda *done: print(*done, flush=True))
    except KeyboardInterrupt:
        sys.exit(130)
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    (folder / "some_work.py").write_text(WORK)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.delitem(sys.modules, "some_work", raising=False)
        yield importlib.import_module("some_work")


@pytest.fixture(scope="module")
def scheduler(module, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("dask"))
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=folder,
    ) as local:
        yield local.scheduler_address


@pytest.fixture(params=["cores", "dask"])
def where(request):
    return {"scheduler": request.getfixturevalue("scheduler") if request.param == "dask" else None}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_results_come_in_the_order_of_the_jobs(module, where):
    jobs = [{"n": 3, "sleep": 0.3}, {"n": 1}, {"n": 2}, {"n": 1}]
    assert [result["square"] for result in run_jobs(module.work, jobs, store=None, **where)] == [9, 1, 4, 1]


def test_a_mistake_in_a_job_reaches_the_caller(module, where):
    with pytest.raises(UserError, match="no such thing"):
        run_jobs(module.work, [{"refuse": "no such thing"}], store=None, **where)


def test_a_result_is_reused_until_its_file_changes(module, where, tmp_path):
    file = tmp_path / "trace.csv"
    file.write_text("old")
    jobs, written = [{"n": 1}, {"files": [str(file)]}], file.stat()
    with job_runner(store=tmp_path / "store", **where) as run:
        first = run(module.work, jobs)
        assert run(module.work, jobs) == first
        file.write_text("new")
        os.utime(file, ns=(written.st_atime_ns, written.st_mtime_ns))
        second = run(module.work, jobs)
    assert second[0] == first[0]
    assert second[1]["texts"] == ["new"]


def test_damaged_temporary_and_unwanted_results_are_made_again(module, scheduler, tmp_path):
    def run_id(job, fresh=False):
        with job_runner(store=tmp_path, scheduler=scheduler, fresh=fresh) as run:
            return run(module.work, [job])[0]["run"]

    first = run_id({})
    next(tmp_path.glob("*.json")).write_text('{"squ')
    assert first != run_id({}) == run_id({}) != run_id({}, fresh=True)
    assert run_id({"temporary": True}) != run_id({"temporary": True})


def test_a_worker_that_dies_ends_the_run_with_a_message(module):
    with pytest.raises(UserError, match="died"):
        run_jobs(module.work, [{"die": True}], store=None)


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_a_stopped_run_leaves_no_process_and_resumes_unless_its_code_changed(tmp_path, how):
    script = tmp_path / "script.py"
    script.write_text(WORK)
    options = {"cwd": tmp_path, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def finish():
        return sorted(subprocess.run([sys.executable, script], timeout=120, **options).stdout.splitlines())

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    with subprocess.Popen([sys.executable, script], start_new_session=True, **options) as run:
        try:
            assert run.stdout.readline() == "0 False\n"
            wait_until((tmp_path / "gate.reached").exists)
            workers = psutil.Process(run.pid).children()
            if how == "kill":
                run.kill()
            else:
                os.killpg(run.pid, signal.SIGINT)  # as a terminal does
                assert run.communicate(timeout=60)[1] == ""
                assert run.returncode == 130
            wait_until(lambda: all(map(gone, workers)))
        finally:
            (tmp_path / "gate").touch()

    assert finish() == ["0 True", "1 False"]
    if how == "kill":
        script.write_text(WORK + "# edited\n")
        assert finish() == ["0 False", "1 False"]


def test_a_cluster_needs_none_of_the_users_files(module, scheduler, tmp_path, monkeypatch):
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / "log.csv").write_text("t\n0\n1\n2\n")
    (folder / "stay_home.py").write_text("def rule(query):\n    return 'local'\n")
    (folder / "site.toml").write_text(
        "[[devices]]\n[[tasks]]\nsize_mbit = 1\ncycles = 1e8\ndeadline_seconds = 1\n"
        "trace = { path = 'log.csv', time = { column = 't', unit = 's' } }\n"
    )
    monkeypatch.chdir(folder)
    (job,) = sweep_jobs("site.toml", {}, [{"devices.cpu_ghz": 2}], ["stay_home:rule"], None, 0)
    here = score_trial(job)
    monkeypatch.chdir(tmp_path)
    job["folder"] = str(folder)
    (there,) = run_jobs(module.score_without_the_folder, [job], store=None, scheduler=scheduler)
    assert there == here
    assert (there["tasks"], there["mean_delay_seconds"]) == (3, pytest.approx(0.05))


def test_workers_with_other_code_are_refused(module, scheduler):
    def swap(digest):
        from edgepick_simulator.studies import cluster, store

        cluster.code_digest = (lambda: digest) if digest else store.code_digest

    with Client(scheduler, set_as_default=False) as client:
        client.run(swap, "another")
        try:
            with pytest.raises(UserError, match="same versions"):
                run_jobs(module.work, [{}], store=None, scheduler=scheduler)
        finally:
            client.run(swap, None)


def test_a_scheduler_that_does_not_answer_is_named(module, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UserError, match=f"cannot reach a Dask scheduler at {address}"):
            run_jobs(module.work, [{}], store=None, scheduler=address)


def test_without_dask_the_message_says_how_to_install_it(module, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match=r"pip install 'edgepick\[dask\]'"):
        run_jobs(module.work, [{}], store=None, scheduler="")
