"""Who may call the two programs, and where their tokens go."""

import ssl
import subprocess
from contextlib import ExitStack, closing
from http.client import HTTPSConnection

import pytest
import trustme

from edgepick.serving.errors import BadSetting
from edgepick_client.http.options import Options, parse_upstream
from edgepick_client.http.program import Program
from model_server import model_server
from proxy_fleet import INFER, PROGRAM, program
from servers import running_server, wait_until

DEVICE, EDGE, STRANGER = (f"{name}-token-0123456789" for name in ("device", "edge", "stranger"))
NEEDED = {"edge": ["--edge", "a", "--upstream", "http://127.0.0.1:9"], "proxy": ["--device", "robot"]}


@pytest.mark.parametrize("name", NEEDED)
@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--listen", "nonsense"], "--listen must be HOST:PORT"),
        (["--listen-token-file", "missing"], "cannot read --listen-token-file"),
        (["--token-file", "missing"], "cannot read the token file"),
        (["--max-requests", "0"], "--max-requests"),
    ],
)
def test_bad_settings_stop_it_before_it_listens(name, options, words):
    ended = subprocess.run(
        [*PROGRAM, name, *NEEDED[name], *options], capture_output=True, text=True, timeout=60
    )
    assert (ended.returncode, ended.stderr[:7]) == (2, "error: ")
    assert words in ended.stderr


def test_a_model_servers_url_with_a_path_is_refused():
    with pytest.raises(BadSetting, match=r"^--local must have no path.*give http://127.0.0.1:8000$"):
        parse_upstream(["http://127.0.0.1:8000/v1"], "--local")


def test_it_will_not_go_beyond_loopback_without_tls_and_a_credential():
    with pytest.raises(BadSetting, match=r"beyond loopback.*--listen-tls-cert.*--allow-unauthenticated"):
        Program("0.0.0.0:0", Options())  # which only checks, and binds nothing


def write_identity(authority, folder, name="server"):
    identity = authority.issue_cert("127.0.0.1")
    identity.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
    identity.private_key_pem.write_to_path(folder / f"{name}.key")


@pytest.mark.parametrize("credential", ["token", "certificate"])
def test_an_edge_with_tls_takes_only_its_sites_devices(tmp_path, credential):
    authority, ca, tokens = trustme.CA(), tmp_path / "ca.pem", tmp_path / "tokens"
    authority.cert_pem.write_to_path(ca)
    write_identity(authority, tmp_path)
    tokens.write_text(f"device hall {DEVICE}\nedge hall {EDGE}\ndevice yard {STRANGER}\n")
    for name, token in [("device", DEVICE), ("edge", EDGE)]:
        (tmp_path / name).write_text(token)
    cert, key = tmp_path / "server.pem", tmp_path / "server.key"
    check = ["--listen-token-file", tokens] if credential == "token" else ["--listen-tls-client-ca", ca]

    with ExitStack() as stack:
        service = stack.enter_context(
            running_server("default", "--tls-cert", cert, "--tls-key", key, "--token-file", tokens)
        )
        model = stack.enter_context(model_server("a"))
        shared = "--target", service.target, "--site", "hall", "--tls-ca", ca
        listening = "--listen-tls-cert", cert, "--listen-tls-key", key, *check
        upstreams = "--upstream", model.url, "--upstream", model.grpc_url
        edge = stack.enter_context(
            program("edge", "--edge", "a", *upstreams, *shared, *listening, "--token-file", tmp_path / "edge")
        )
        identity = "--token-file", tmp_path / "device", "--tls-cert", cert, "--tls-key", key
        proxy = stack.enter_context(program("proxy", "--device", "robot", *shared, *identity))

        def status_with(token, trusted=ca):
            context = ssl.create_default_context(cafile=trusted)
            with closing(HTTPSConnection(edge.address, context=context)) as connection:
                try:
                    connection.request("POST", INFER, b"x", {"Edgepick-Token": token})
                    return connection.getresponse().status
                except OSError:
                    return None

        wait_until(lambda: proxy.call(Edgepick_Token="the caller's own").status == 200)
        assert proxy.call_grpc()[0] is not None
        assert {status_with(token) for token in ("", EDGE, STRANGER)} == {
            401 if credential == "token" else None
        }
        if credential == "token":
            assert status_with(DEVICE) == 200
            successor = trustme.CA()
            successor.cert_pem.write_to_path(tmp_path / "new.pem")
            write_identity(successor, tmp_path)
            tokens.write_text(f"edge hall {EDGE}\n")
            wait_until(lambda: status_with(DEVICE, tmp_path / "new.pem") == 401)
        assert "token-0123" not in str([model.seen, edge.log, proxy.log])
        assert "edgepick" not in str([seen.headers for seen in model.seen]).lower()
