"""Changing the certificates and tokens of a running server."""

import asyncio
from queue import SimpleQueue

import grpc
import pytest

from certificates import Certificates, self_signed
from edgepick.serving.credential_files import File, read_identity
from edgepick.serving.file_watch import Watched
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from servers import HANG_SECONDS, make_request, running_server, wait_until

OLD, NEW, KEPT = (f"secret-{name}-0123456789" for name in ("old", "new", "kept"))
OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
QUICK = "--policy-poll-seconds=0.05"
OK, UNAUTHENTICATED = grpc.StatusCode.OK, grpc.StatusCode.UNAUTHENTICATED


def change(server, result, contents):
    """Rewrites files in place, and waits until the server has loaded or refused them."""
    before = server.metric("edgepick_credential_reloads_total", result=result)
    for path, data in contents.items():
        path.write_bytes(data)
    wait_until(lambda: server.metric("edgepick_credential_reloads_total", result=result) > before)


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def status(channel, metadata=()):
    try:
        OffloadingServiceStub(channel).Decide(make_request(), HANG_SECONDS, metadata)
    except grpc.RpcError as error:
        return error.code()
    return OK


def connects(server, credentials):
    with grpc.secure_channel(server.target, credentials, OPTIONS) as channel:
        return status(channel) == OK


def lines(*tokens, site='""'):
    return "".join(f"device {site} {token}\n" for token in tokens).encode()


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens").write_bytes(lines(OLD, KEPT))
    return tmp_path / "tokens"


def test_a_revoked_token_stops_working_on_an_open_stream_and_others_go_on(tokens):
    with running_server("greedy", "--token-file", tokens, QUICK) as server:
        queues = {token: SimpleQueue() for token in (OLD, KEPT)}
        streams = {
            token: server.stub.StreamDecide(iter(queue.get, None), HANG_SECONDS, bearer(token))
            for token, queue in queues.items()
        }

        def code(token):
            queues[token].put(make_request())
            return next(streams[token]).error.code

        assert (code(OLD), code(KEPT)) == (0, 0)
        change(server, "loaded", {tokens: lines(NEW, KEPT)})
        assert (code(OLD), code(KEPT)) == (16, 0)
        assert [status(server.channel, bearer(token)) for token in (OLD, NEW)] == [UNAUTHENTICATED, OK]
        change(server, "loaded", {tokens: lines(KEPT, site="elsewhere")})
        assert code(KEPT) == 7
        for queue in queues.values():
            queue.put(None)


def test_deleting_the_last_token_shuts_everyone_out(tokens):
    with running_server("greedy", "--token-file", tokens, QUICK) as server:
        change(server, "loaded", {tokens: b""})
        assert [status(server.channel, each) for each in (bearer(OLD), ())] == [UNAUTHENTICATED] * 2
        change(server, "loaded", {tokens: lines(NEW)})
        assert status(server.channel, bearer(NEW)) == OK


def test_a_bad_token_file_keeps_the_old_tokens_and_is_logged_without_them(tokens, capsys):
    with running_server("greedy", "--token-file", tokens, QUICK) as server:
        for bad in (lines(NEW) + b"device nor", b"\xff"):
            change(server, "refused", {tokens: bad})
            assert [status(server.channel, bearer(token)) for token in (OLD, NEW)] == [OK, UNAUTHENTICATED]
    logged = capsys.readouterr().err
    assert logged.count("Refused the new token file") == 2
    assert "secret" not in logged


def test_new_tls_files_serve_new_connections_and_bad_ones_keep_the_old(tmp_path, capsys):
    old, new = Certificates(tmp_path / "old"), Certificates(tmp_path / "new")
    for_old, for_new = old.channel_credentials(old.authority), new.channel_credentials(new.authority)
    ed_cert, ed_key = self_signed(tmp_path, "Ed25519")
    options = ["--tls-cert", old.cert, "--tls-key", old.key, "--tls-client-ca", old.ca, QUICK]
    with (
        running_server("greedy", *options) as server,
        grpc.secure_channel(server.target, for_old, OPTIONS) as already_open,
    ):
        assert status(already_open) == OK
        for bad in (
            {old.cert: new.cert.read_bytes()},
            {old.key: new.key.read_bytes()[:-60]},
            {old.cert: ed_cert.read_bytes(), old.key: ed_key.read_bytes()},
        ):
            change(server, "refused", bad)
            assert connects(server, for_old)
        change(
            server, "loaded", {getattr(old, n): getattr(new, n).read_bytes() for n in ("ca", "cert", "key")}
        )
        assert connects(server, for_new)
        for outdated in (for_old, new.channel_credentials(old.authority), new.channel_credentials()):
            assert not connects(server, outdated)
        assert status(already_open) == OK
        _, _, expires_at = read_identity(File("cert", new.cert), File("key", new.key))
        assert server.metric("edgepick_certificate_expiry_timestamp_seconds") == expires_at.timestamp()
    assert "server.pem has an Ed25519 key" in capsys.readouterr().err


def follow(watched, meanwhile):
    """The counts after `meanwhile(counts)`, which runs beside the watch."""

    async def run():
        counts = {"loaded": 0, "refused": 0}
        watch = asyncio.create_task(watched.follow(0.01, counts))
        await meanwhile(counts)
        while not counts["loaded"]:
            await asyncio.sleep(0.01)
        watch.cancel()
        return counts

    return asyncio.run(asyncio.wait_for(run(), HANG_SECONDS))


def test_a_file_is_not_loaded_while_it_is_being_written(tokens):
    async def write_slowly(_):
        with tokens.open("wb", buffering=0) as file:
            for _ in range(200):
                file.write(b"x")
                await asyncio.sleep(0.001)

    watched = Watched("file", [tokens], tokens.read_bytes, repr)
    assert follow(watched, write_slowly) == {"loaded": 1, "refused": 0}
    assert watched.value == b"x" * 200


def test_a_good_file_that_could_not_be_read_is_tried_again(tokens):
    faults = []

    def load():
        if faults:
            raise faults.pop()
        return tokens.read_bytes()

    async def change_at_a_bad_time(_):
        faults.extend([OSError("too many open files")] * 2)
        tokens.write_bytes(b"new")

    assert follow(Watched("file", [tokens], load, repr), change_at_a_bad_time) == {"loaded": 1, "refused": 1}
