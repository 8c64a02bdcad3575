"""A device, two edges and the service on separate hosts, set up by the environment files for systemd."""

import json
import re
import secrets
import shlex
import subprocess
import sys

import pytest
import trustme

from deployments import DEPLOY, wait_until
from namespaces import Network
from proxy_fleet import PROGRAM, Running
from servers import SERVE

NEAR_SECONDS, FAR_SECONDS = 0.1, 0.3
LIST_ROUND_TRIPS = """
import json, pathlib, sys, grpc
from edgepick.v1 import offloading_pb2 as pb, offloading_pb2_grpc as rpc
folder = pathlib.Path(sys.argv[2])
trust = grpc.ssl_channel_credentials((folder / "ca.pem").read_bytes())
stub = rpc.OffloadingServiceStub(grpc.secure_channel(sys.argv[1], trust, [("grpc.enable_http_proxy", 0)]))
token = [("authorization", "Bearer " + (folder / "device.token").read_text())]
listed = stub.ListEdges(pb.ListEdgesRequest(site_id="warehouse", device_id="robot-7"), 60, token, None, True)
print(json.dumps({edge.edge_id: edge.round_trip_seconds for edge in listed.edges}))
"""


@pytest.fixture
def network():
    with Network(*(f"192.0.2.{number}" for number in range(1, 5))) as network:
        network.start()
        yield network


def write_credentials(folder, service, edges):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, hosts in {"server": [service], "edge": edges}.items():
        issued = authority.issue_cert(*(host.address for host in hosts))
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    lines = {}
    for role in ("device", "edge"):
        (folder / f"{role}.token").write_text(token := secrets.token_hex(24))
        lines[role] = f"{role} warehouse {token}\n"
    (folder / "tokens.txt").write_text("".join(lines.values()))
    (folder / "device-tokens.txt").write_text(lines["device"])


def variables(name, replacements):
    text = (DEPLOY / f"systemd/{name}.env").read_text()
    for old, new in replacements.items():
        text = text.replace(old, new)
    return dict(word.split("=", 1) for word in shlex.split(text, comments=True))


def test_the_site_learns_a_lossy_link_and_a_cut_costs_only_a_second_try(network, tmp_path):
    service, device, near, far = network.hosts
    for host in (device, near, far):
        network.link(host, service, 0.01)
    near_link = network.link(device, near, NEAR_SECONDS)
    network.link(device, far, FAR_SECONDS)
    write_credentials(tmp_path, service, [near, far])

    target = f"{service.address}:50051"
    files = {"tls-cert": "server.pem", "tls-key": "server.key", "token-file": "tokens.txt"}
    service.start(
        *SERVE, f"--listen={target}", *(f"--{key}={tmp_path / name}" for key, name in files.items())
    )
    here = {"/etc/edgepick": str(tmp_path), "edgepick.example": service.address}

    def start_edge(name, host):
        host.start(sys.executable, DEPLOY / "demo_model.py", "127.0.0.1:8000")
        own = variables("edge", here | {"gpu-1.example": host.address, "gpu-1": name})
        host.start(*PROGRAM, "edge", **own)
        wait_until(lambda: name in round_trips(), f"the {name} edge reports", seconds=300)

    def round_trips():
        command = [sys.executable, "-c", LIST_ROUND_TRIPS, target, tmp_path]
        return json.loads(device.call(subprocess.run, command, stdout=subprocess.PIPE).stdout or "{}")

    def plan(size=2000):
        """Gives the edge that answered, and the seconds that passed before it was tried."""
        answer = device.call(proxy.call, bytes(size), "/v2/models/plan/infer")
        assert (answer.status, json.loads(answer.body)) == (200, {"received_bytes": size})
        timing = ", ".join(answer.headers.get_all("Server-Timing"))
        return answer.headers["Edgepick-Edge"], float(re.search(r"place;dur=([\d.]+)", timing)[1]) / 1e3

    start_edge("near", near)
    device.start(*PROGRAM, "proxy", **variables("proxy", here))
    proxy = Running("127.0.0.1:8470", None, [])
    wait_until(lambda: device.call(proxy.call, b"", "/v2/health/ready", "GET").status == 200, "it is ready")

    # Small tasks show the round trip, and large ones the rate.
    for size in [200, 200, 16_000] * 16:
        plan(size)
    assert near_link.lost > 0
    assert round_trips()["near"] == pytest.approx(NEAR_SECONDS, rel=0.5)

    start_edge("far", far)
    near_link.is_cut, lost_before = True, near_link.lost
    edges, waits = zip(*(plan() for _ in range(6)), strict=True)
    assert set(edges) == {"far"}
    assert near_link.lost > lost_before
    assert max(waits) > 1  # the least that a task waits on a silent edge, before its second try
