import socket
import ssl
import traceback
from contextlib import suppress
from threading import Thread

import pytest

from certificates import Certificates
from commands import results
from edgepick_client import CredentialError, Credentials, Device, Task
from edgepick_client.transport import make_dialer
from servers import running_server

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
