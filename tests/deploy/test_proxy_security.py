"""The chart's TLS, client certificates, tokens and policy, through real processes."""

import re
from dataclasses import replace
from pathlib import Path
from signal import SIGUSR1

import grpc
import pytest
import trustme

import edgepick_policy
from deployments import Cluster, get, internal_secret, wait_until
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_client import CredentialError, Credentials, Device, Task
from edgepick_client.transport.grpc_dialer import GrpcDialer
from servers import make_request

TOKEN = "the-token-of-the-main-hall"
TASK = Task("detect", 1e5, deadline_seconds=10, local_seconds=0.1, edge_seconds=0.01, budget_seconds=5)
POLICY = Path(edgepick_policy.__file__).with_name("default.safetensors")


def client_files(authority, folder, name):
    files = {"cert_file": folder / f"{name}.pem", "key_file": folder / f"{name}.key"}
    client = authority.issue_cert("client.example")
    client.cert_chain_pems[0].write_to_path(files["cert_file"])
    client.private_key_pem.write_to_path(files["key_file"])
    return files


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A release with every Secret, and credentials that it accepts."""
    folder, public, clients = tmp_path_factory.mktemp("secured"), trustme.CA(), trustme.CA()
    values = {
        "secrets": {"tls": "public", "internalTls": "internal", "tokens": "tokens", "clientCa": "clients"},
        "policy": {"configMap": "policies", "name": "site.safetensors"},
        "replicas": {"count": 2},
        "proxy": {"count": 1},
    }
    server = public.issue_cert("127.0.0.1")
    sources = {
        "public": {"tls.crt": server.cert_chain_pems[0].bytes(), "tls.key": server.private_key_pem.bytes()},
        "internal": internal_secret(folder),
        "tokens": {"tokens": f'device "main hall" {TOKEN}'.encode()},
        "clients": {"ca.crt": clients.cert_pem.bytes()},
        "policies": {"site.safetensors": POLICY.read_bytes()},
    }
    public.cert_pem.write_to_path(folder / "ca.pem")
    with Cluster(folder, values, sources) as cluster:
        yield (
            cluster,
            Credentials(token=TOKEN, ca_file=folder / "ca.pem", **client_files(clients, folder, "good")),
        )


def decide(cluster, credentials, site="main hall"):
    with Device(cluster.proxies[0].target, "robot", ["gpu"], site_id=site, credentials=credentials) as device:
        return [device.decide(TASK) for _ in range(3)]


def test_a_device_with_a_certificate_and_a_token_is_served_singly_and_on_a_stream(secured):
    cluster, credentials = secured
    assert [decision.fallback for decision in decide(cluster, credentials)] == [None] * 3
    for method in ("Decide", "StreamDecide"):
        assert (
            sum(pod.metric("grpc_server_started_total", grpc_method=method) for pod in cluster.replicas) == 1
        )


def test_replicas_serve_the_config_maps_policy(secured):
    cluster, _ = secured
    for pod in cluster.replicas:
        assert re.search(r'edgepick_policy_info\{name="[^"]*/policy/site.safetensors"', get(pod.metrics_url))


def test_a_tls_failure_falls_back_with_an_error_in_the_log(secured, tmp_path, caplog):
    cluster, good = secured
    for wrong in (
        replace(good, cert_file=None, key_file=None),
        replace(good, **client_files(trustme.CA(), tmp_path, "stranger")),
        Credentials(token=TOKEN),
    ):
        caplog.clear()
        assert [decision.fallback for decision in decide(cluster, wrong)] == ["down"] * 3
        assert ["TLS" in record.message for record in caplog.records if record.levelname == "ERROR"] == [True]


def test_a_refused_token_is_raised_and_not_taken_for_an_outage(secured):
    cluster, good = secured
    for wrong in (replace(good, token=None), replace(good, token="some-other-long-token")):
        with pytest.raises(CredentialError):
            decide(cluster, wrong)
    with pytest.raises(CredentialError, match="PERMISSION_DENIED"):
        decide(cluster, good, site="another site")


def test_a_replica_answers_the_proxys_certificate_and_not_a_clients(secured):
    cluster, good = secured
    folder = good.ca_file.parent

    def ask_directly(cert, key):
        tls = grpc.ssl_channel_credentials(
            *(path.read_bytes() for path in (folder / "internal.pem", key, cert))
        )
        options = [("grpc.ssl_target_name_override", "edgepick"), ("grpc.enable_http_proxy", 0)]
        with grpc.secure_channel(cluster.replicas[0].target, tls, options) as channel:
            metadata = GrpcDialer(cluster.replicas[0].target, good, "main hall").metadata
            return OffloadingServiceStub(channel).Decide(make_request(site_id="main hall"), 10, metadata)

    assert ask_directly(folder / "internal.pem", folder / "internal.key").decision_id
    with pytest.raises(grpc.RpcError) as raised:
        ask_directly(good.cert_file, good.key_file)
    assert raised.value.code() == grpc.StatusCode.UNAVAILABLE


def test_the_proxy_takes_a_renewed_certificate_and_outlives_a_bad_one(tmp_path, capfd):
    def secret(name):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / name)
        server = authority.issue_cert("127.0.0.1")
        return server.cert_chain_pems[0].bytes(), server.private_key_pem.bytes()

    def is_served(name):
        return decide(cluster, Credentials(ca_file=tmp_path / name))[0].fallback is None

    (old_cert, old_key), (cert, key) = secret("old"), secret("new")
    values = {"secrets": {"tls": "public"}, "replicas": {"count": 1}, "proxy": {"count": 1}}
    sources = {"public": {"tls.crt": old_cert, "tls.key": old_key}}
    with Cluster(tmp_path, values | {"allowUnauthenticated": True}, sources) as cluster:
        cluster.replace_secret("tls", {"tls.crt": cert})
        wait_until(lambda: "Loading failure" in capfd.readouterr().err, "the proxy refuses the files")
        assert (is_served("old"), is_served("new")) == (True, False)
        cluster.replace_secret("tls", {"tls.crt.key": key})
        wait_until(lambda: is_served("new"), "the proxy shows the new certificate")
        cluster.proxies[0].process.send_signal(SIGUSR1)  # as Kubernetes stops HAProxy's image
        assert cluster.proxies[0].process.wait(60) == 0
