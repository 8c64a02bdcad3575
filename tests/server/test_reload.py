"""Replacing the policy file of a running server."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from edgepick_policy.learned.file import write_model
from edgepick_policy.policy import load_policy
from policies import random_model
from servers import HANG_SECONDS, make_edge, make_request, running_server, wait_until


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Laid out as a ConfigMap is: the file is a link through `..data`, which is itself a link."""
    folder = tmp_path_factory.mktemp("policies")
    for name, model in [
        ("one", random_model()),
        ("two", random_model(seed=1)),
        ("paper", random_model("paper", 1)),
    ]:
        (folder / name).mkdir()
        write_model(model, folder / name / "policy")
    (folder / "bad").mkdir()
    (folder / "bad/policy").write_text("not a policy")
    (folder / "..data").symlink_to("one")
    (folder / "policy").symlink_to("..data/policy")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with running_server(folder / "policy", "--policy-poll-seconds=0.005") as server:
        yield server


def point(folder, name):
    (folder / "..new").symlink_to(name)
    (folder / "..new").replace(folder / "..data")


def swap(server, folder, name):
    point(folder, name)
    version = load_policy(str(folder / name / "policy")).version
    wait_until(lambda: server.stub.Decide(make_request()).policy_version == version)
    return version


@pytest.mark.slow
def test_a_hundred_swaps_under_load_fail_no_call(server, folder):
    done = Event()

    def keep_asking():
        versions = set()
        while not done.wait(0.002):
            versions.add(server.stub.Decide(make_request()).policy_version)
        return versions

    with ThreadPoolExecutor() as pool:
        load = pool.submit(keep_asking)
        try:
            versions = {swap(server, folder, name) for name in ["two", "one"] * 50}
        finally:
            done.set()
    assert load.result() >= versions
    assert server.metric("edgepick_policy_reloads_total", result="loaded") >= 100


@pytest.mark.parametrize("name", ["bad", "missing"])
def test_a_bad_file_is_refused_counted_and_logged_and_the_old_policy_serves(server, folder, name, capsys):
    version = swap(server, folder, "one")
    refused = server.metric("edgepick_policy_reloads_total", result="refused")
    point(folder, name)
    wait_until(lambda: "Refused the new policy file" in capsys.readouterr().err)
    assert server.metric("edgepick_policy_reloads_total", result="refused") > refused
    assert server.stub.Decide(make_request()).policy_version == version
    assert server.metric("edgepick_policy_info", version=swap(server, folder, "two")) == 1


def test_a_file_may_be_rewritten_in_place_while_it_is_read(folder, tmp_path):
    """In a process of its own, since a mapped file that is cut short kills its reader."""
    path, data = tmp_path / "policy", (folder / "one/policy").read_bytes()
    reader = f"""
from contextlib import suppress
from pathlib import Path
from edgepick_policy.errors import UserError
from edgepick_policy.learned.file import read_model
whole = 0
while whole < 300:
    with suppress(UserError):
        read_model(Path({str(path)!r}))
        whole += 1
"""
    give_up_at = time.monotonic() + HANG_SECONDS
    with subprocess.Popen([sys.executable, "-c", reader]) as process:
        while process.poll() is None and time.monotonic() < give_up_at:
            path.write_bytes(data)
            time.sleep(0.0005)
        process.kill()
    assert process.returncode == 0


def test_a_retry_gets_the_old_policys_response_even_if_the_new_one_takes_fewer_edges(server, folder):
    swap(server, folder, "one")
    request = make_request(edges=[make_edge("a"), make_edge("b")])
    first = server.stub.Decide(request)
    swap(server, folder, "paper")
    assert server.stub.Decide(request) == first
