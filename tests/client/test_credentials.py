import socket
import ssl
import traceback
from contextlib import closing, suppress
from threading import Thread

import pytest
import trustme

from certificates import UNUSABLE_KEYS, Certificates, self_signed
from commands import results
from edgepick_client import CredentialError, Credentials, Device, Task
from edgepick_client.transport import make_dialer
from servers import running_server, wait_until

TOKEN = "the-right-token-0123456789"
TASK = Task("detect", 1e6, 10, budget_seconds=10)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A server that wants a certificate and a token, and the settings that satisfy it."""
    folder = tmp_path_factory.mktemp("secured")
    files = Certificates(folder)
    (folder / "tokens").write_text(f"device hall {TOKEN}\n")
    options = [f"--tls-cert={files.cert}", f"--tls-key={files.key}", f"--tls-client-ca={files.ca}"]
    with running_server("greedy", *options, f"--token-file={folder / 'tokens'}") as server:
        yield (
            server.target,
            {"token": TOKEN, "ca_file": files.ca, "cert_file": files.cert, "key_file": files.key},
        )


def test_the_right_credentials_get_a_decision(secured):
    target, right = secured
    with Device(target, "robot", ["a"], site_id="hall", credentials=Credentials(**right)) as device:
        assert device.decide(TASK).fallback is None


@pytest.mark.parametrize("wrong", ["token", "site"])
def test_a_refused_token_raises_every_time_and_is_not_shown(secured, wrong):
    target, right = secured
    credentials = Credentials(**right | {"token": TOKEN + "x" if wrong == "token" else TOKEN})
    site = "yard" if wrong == "site" else "hall"
    with Device(target, "robot", ["a"], site_id=site, credentials=credentials) as device:
        for _ in range(20):
            with pytest.raises(CredentialError) as raised:
                device.decide(TASK)
    assert TOKEN not in "".join(traceback.format_exception(raised.value)) + repr(credentials)


@pytest.mark.parametrize("ends_tls", [False, True])
def test_a_proxy_with_no_server_behind_it_is_an_outage_and_no_refusal(tmp_path, ends_tls):
    files, context = Certificates(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.cert, files.key)
    context.set_alpn_protocols(["h2"])

    def hang_up_on_everyone(listener):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as peer, suppress(OSError):
                    if ends_tls:
                        context.wrap_socket(peer, server_side=True).close()

    credentials = Credentials(ca_file=files.ca, cert_file=files.cert, key_file=files.key)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=hang_up_on_everyone, args=[listener], daemon=True).start()
        with Device(f"127.0.0.1:{listener.getsockname()[1]}", "robot", [], credentials=credentials) as device:
            assert device.decide(TASK).fallback == "down"
        listener.shutdown(socket.SHUT_RDWR)


def test_replay_takes_tls_and_a_token_file(secured, tmp_path):
    target, right = secured
    (tmp_path / "token").write_text(TOKEN + "\n")
    options = ["--tls-ca", right["ca_file"], "--tls-cert", right["cert_file"], "--tls-key", right["key_file"]]
    options += ["--token-file", tmp_path / "token", "--site=hall", "--episodes=1", "--set=duration_seconds=1"]
    assert results("replay", "paper", "--target", target, *options)[target]["tasks"] > 0


def test_a_token_does_not_leave_loopback_in_the_clear():
    # A dialer connects to nothing until it dials.
    with pytest.raises(CredentialError, match="in the clear"):
        make_dialer("edgepick.invalid:50051", Credentials(token=TOKEN))
    make_dialer("edgepick.invalid:50051", Credentials(token=TOKEN, tls=True))
    make_dialer("[::1]:50051", Credentials(token=TOKEN))


@pytest.mark.parametrize("kind", UNUSABLE_KEYS)
def test_a_key_that_grpc_cannot_use_is_refused_by_its_file_and_kind(tmp_path, kind):
    cert, key = self_signed(tmp_path, kind)
    with pytest.raises(CredentialError, match=f"own.pem has .*{kind}.* which gRPC cannot use"):
        make_dialer("127.0.0.1:0", Credentials(cert_file=cert, key_file=key))


def test_another_certificates_key_is_refused(tmp_path):
    cert, _ = self_signed(tmp_path, "RSA")
    with pytest.raises(CredentialError, match=r"server\.key is not the PEM private key of .*own\.pem"):
        make_dialer("127.0.0.1:0", Credentials(cert_file=cert, key_file=Certificates(tmp_path).key))


def test_a_renewed_certificate_is_used_at_the_next_dial_and_half_of_one_is_not(secured, tmp_path, caplog):
    target, right = secured
    pem = tmp_path / "client.pem"
    trustme.CA().issue_cert("stranger.example").private_key_and_cert_chain_pem.write_to_path(pem)
    credentials = Credentials(**right | {"cert_file": pem, "key_file": pem})
    dialer = make_dialer(target, credentials, "hall")
    with Device(target, "robot", ["a"], site_id="hall", credentials=credentials) as device:
        assert device.decide(TASK).fallback == "down"
        pem.write_bytes(right["key_file"].read_bytes() + right["cert_file"].read_bytes())
        wait_until(lambda: device.decide(TASK).fallback is None)
    dialer.dial().close()
    pem.write_bytes(pem.read_bytes()[:-100])
    for _ in range(2):
        with closing(dialer.dial()) as channel:
            channel.probe(30)
    assert caplog.text.count("keeping the old credentials") == 1


def test_a_token_is_rotated_under_a_busy_device_with_no_task_refused(tmp_path):
    tokens, own = tmp_path / "tokens", tmp_path / "own"
    tokens.write_text(f"device hall {TOKEN}-0")
    own.write_text(f"{TOKEN}-0")
    with (
        running_server("greedy", "--token-file", tokens, "--policy-poll-seconds=0.02") as server,
        Device(
            server.target, "robot", ["a"], site_id="hall", credentials=Credentials(token_file=own)
        ) as device,
    ):
        for turn in (1, 2):  # first on a stream, and then by single calls
            assert [device.decide(TASK).fallback for _ in range(3)] == [None] * 3
            own.write_text(f"{TOKEN}-{turn}")
            tokens.write_text(f"device hall {TOKEN}-{turn}")
            wait_until(
                lambda n=turn: server.metric("edgepick_credential_reloads_total", result="loaded") == n
            )
        assert device.decide(TASK).fallback is None
        tokens.write_text(f"device hall {TOKEN}-unknown-to-it")
        wait_until(lambda: server.metric("edgepick_credential_reloads_total", result="loaded") == 3)
        with pytest.raises(CredentialError):
            device.decide(TASK)


def test_unusable_credentials_raise_at_once(tmp_path):
    (tmp_path / "junk").write_text("not a certificate")
    for settings in (
        {"token": f"{TOKEN}\nx"},
        {"token_file": tmp_path / TOKEN},
        {"ca_file": tmp_path / "junk"},
    ):
        with pytest.raises(CredentialError) as raised:
            make_dialer("127.0.0.1:0", Credentials(**settings))
        assert TOKEN not in str(raised.value)
