from contextlib import contextmanager
from datetime import UTC, datetime

import grpc
import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from certificates import UNUSABLE_KEYS, USABLE_KEYS, Certificates, self_signed
from edgepick.serving.addresses import Address
from edgepick.serving.errors import BadSetting
from edgepick.serving.security import Security
from edgepick.serving.tokens import digest, parse_tokens
from edgepick.v1 import offloading_pb2 as pb
from edgepick.v1.offloading_pb2_grpc import OffloadingServiceStub
from edgepick_cli.local_server import child_server
from edgepick_server.server import Server, Settings
from servers import make_request

DEVICE, EDGE, OTHER, WRONG = (f"secret-{name}-0123456789" for name in ("device", "edge", "other", "wrong"))
TOKENS = f"device north {DEVICE}\nedge north {EDGE}\ndevice south {OTHER}\n"
DENIED, UNAUTHENTICATED = grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.UNAUTHENTICATED
DIRECT = [("grpc.enable_http_proxy", 0)]
BEYOND_LOOPBACK = "192.0.2.1"  # reserved for documentation

QUERY = make_request(site_id="north", task_id="")
LOAD = pb.ReportLoadRequest(site_id="north", edge_id="reporter", load=0)
OUTCOMES = pb.ReportOutcomesRequest(
    site_id="north", outcomes=[pb.Outcome(device_id="d", placement=pb.PLACEMENT_LOCAL, delay_seconds=1)]
)
CALLS = {
    "Decide": lambda stub, **call: stub.Decide(QUERY, **call),
    "BatchDecide": lambda stub, **call: stub.BatchDecide(pb.BatchDecideRequest(requests=[QUERY]), **call),
    "StreamDecide": lambda stub, **call: list(stub.StreamDecide(iter([QUERY]), **call)),
    "ReportLoad": lambda stub, **call: stub.ReportLoad(LOAD, **call),
    "ReportOutcomes": lambda stub, **call: stub.ReportOutcomes(OUTCOMES, **call),
}


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def token_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokens") / "tokens.txt"
    path.write_text(TOKENS)
    return path


@contextmanager
def serving(**options):
    words = (f"--{name.replace('_', '-')}={value}" for name, value in options.items())
    with child_server("greedy", *words) as child:
        yield child.target


@pytest.fixture(scope="module")
def with_tokens(tls, token_file):
    with serving(tls_cert=tls.cert, tls_key=tls.key, token_file=token_file) as target:
        yield target


@pytest.fixture(scope="module")
def stub(with_tokens, tls):
    with grpc.secure_channel(with_tokens, tls.channel_credentials(), DIRECT) as channel:
        yield OffloadingServiceStub(channel)


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def status(stub, method, metadata=()):
    try:
        CALLS[method](stub, metadata=metadata, timeout=30)
    except grpc.RpcError as error:
        assert "secret" not in error.details()  # noqa: PT017
        return error.code()
    return grpc.StatusCode.OK


def security(cert=None, key=None, client_ca=None, token_file=None, allow=False):
    return Security.from_options(cert, key, client_ca, token_file, allow)


@pytest.mark.parametrize("method", CALLS)
def test_each_call_needs_a_known_token(stub, method):
    for metadata in ((), bearer(WRONG), bearer(DEVICE[:-1]), bearer(""), [("authorization", DEVICE)]):
        assert status(stub, method, metadata) == UNAUTHENTICATED
    assert status(stub, method, bearer(EDGE if method == "ReportLoad" else DEVICE)) == grpc.StatusCode.OK


@pytest.mark.parametrize(
    ("method", "token"), [("Decide", EDGE), ("ReportOutcomes", EDGE), ("ReportLoad", DEVICE)]
)
def test_a_token_cannot_play_the_other_role(stub, method, token):
    assert status(stub, method, bearer(token)) == DENIED


def test_a_token_cannot_touch_another_site(stub):
    assert status(stub, "Decide", bearer(OTHER)) == status(stub, "ReportOutcomes", bearer(OTHER)) == DENIED
    with pytest.raises(grpc.RpcError) as refusal:
        stub.ReportLoad(pb.ReportLoadRequest(site_id="south", edge_id="e", load=0), metadata=bearer(EDGE))
    assert refusal.value.code() == DENIED


def test_a_query_for_another_site_fails_alone_in_a_batch_or_a_stream(stub):
    simulated = make_request(site_id="south", simulation=pb.Simulation(run_id="run"))
    queries = [QUERY, make_request(site_id="south"), make_request(site_id=""), simulated, QUERY]
    batch = stub.BatchDecide(pb.BatchDecideRequest(requests=queries), metadata=bearer(DEVICE)).results
    stream = list(stub.StreamDecide(iter(queries), metadata=bearer(DEVICE)))
    for results in (batch, stream):
        assert [result.error.code for result in results] == [0, 7, 7, 7, 0]


def test_a_retry_does_not_show_one_site_the_answer_given_to_another(stub):
    query = make_request(site_id="north", task_id="once")
    stub.Decide(query, metadata=bearer(DEVICE))
    with pytest.raises(grpc.RpcError) as refusal:
        stub.Decide(query, metadata=bearer(OTHER))
    assert refusal.value.code() == DENIED


def test_a_tls_server_does_not_answer_plain_text(with_tokens):
    with grpc.insecure_channel(with_tokens, DIRECT) as channel:
        assert status(OffloadingServiceStub(channel), "Decide", bearer(DEVICE)) == grpc.StatusCode.UNAVAILABLE


def test_mutual_tls_admits_only_its_own_authority_and_grants_every_role(tls):
    with serving(tls_cert=tls.cert, tls_key=tls.key, tls_client_ca=tls.ca) as target:

        def statuses(signer):
            with grpc.secure_channel(target, tls.channel_credentials(signer), DIRECT) as channel:
                return {status(OffloadingServiceStub(channel), method) for method in CALLS}

        assert statuses(tls.authority) == {grpc.StatusCode.OK}
        assert statuses(None) == statuses(trustme.CA()) == {grpc.StatusCode.UNAVAILABLE}


def test_a_certificate_does_not_replace_a_token_and_no_secret_is_logged(tls, token_file, tmp_path, capfd):
    files = {"tls_cert": tls.cert, "tls_key": tls.key, "tls_client_ca": tls.ca, "token_file": token_file}
    with (
        serving(**files, decision_log=tmp_path) as target,
        grpc.secure_channel(target, tls.channel_credentials(tls.authority), DIRECT) as channel,
    ):
        stub = OffloadingServiceStub(channel)
        assert status(stub, "Decide") == UNAUTHENTICATED
        for method in CALLS:
            for token in (DEVICE, EDGE, OTHER, WRONG):
                status(stub, method, bearer(token))
    logged = "".join(path.read_text() for path in tmp_path.iterdir()) + capfd.readouterr().err
    assert '"type":"decision"' in logged
    assert "secret" not in logged
    assert tls.key.read_text().splitlines()[1] not in logged


def test_a_server_for_an_open_address_is_refused_before_it_can_be_started():
    """It is never started, so even a broken guard binds nothing."""
    settings = Settings(
        policy="greedy",
        policy_poll_seconds=1,
        listen=Address(BEYOND_LOOPBACK, 0),
        metrics_listen=Address("127.0.0.1", 0),
        security=security(),
        decision_log=None,
        decision_log_max_bytes=0,
        max_streams=1,
        quiet_seconds=1,
    )
    with pytest.raises(BadSetting, match=r"beyond loopback.*--allow-unauthenticated"):
        Server(settings)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0", BEYOND_LOOPBACK])
def test_beyond_loopback_takes_tls_with_a_credential_or_an_explicit_waiver(host, tls, token_file):
    for weak in (security(), security(tls.cert, tls.key), security(token_file=token_file)):
        with pytest.raises(BadSetting, match="beyond loopback"):
            weak.check_listen(host)
    security(tls.cert, tls.key, token_file=token_file).check_listen(host)
    security(tls.cert, tls.key, tls.ca).check_listen(host)
    security(allow=True).check_listen(host)


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.8.8", "::1", "localhost"])
def test_loopback_needs_no_credentials(host):
    security().check_listen(host)


def test_a_bad_tls_file_is_named_and_not_shown(tls, tmp_path):
    other = Certificates(tmp_path / "other")
    locked = tmp_path / "locked.key"
    locked.write_bytes(
        serialization.load_pem_private_key(tls.key.read_bytes(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(b"passphrase"),
        )
    )
    for files, message in [
        ((tls.cert, None), "both --tls-cert and --tls-key"),
        ((None, None, tls.ca), "both --tls-cert and --tls-key"),
        ((tls.cert, tmp_path / "absent"), "cannot read --tls-key .*absent"),
        ((tls.key, tls.cert), "--tls-cert .*server.key is not a PEM certificate"),
        ((tls.cert, other.key), "other/server.key is not the PEM private key of"),
        ((tls.cert, locked), "locked.key has a passphrase"),
        ((tls.cert, tls.key, tls.key), "--tls-client-ca .*server.key is not a PEM certificate"),
    ]:
        with pytest.raises(BadSetting, match=message) as refusal:
            security(*files)
        assert "BEGIN" not in str(refusal.value)


@pytest.mark.parametrize("kind", UNUSABLE_KEYS)
def test_a_key_that_grpc_cannot_use_is_refused_by_its_file_and_kind(tmp_path, kind):
    with pytest.raises(BadSetting, match=f"--tls-cert .*own.pem has .*{kind}.* which gRPC cannot use"):
        security(*self_signed(tmp_path, kind))


@pytest.mark.parametrize("kind", ["RSA-PSS", "Ed448"])
def test_an_authority_that_grpc_cannot_use_is_refused_unless_another_will_do(tls, tmp_path, kind):
    authority, both = self_signed(tmp_path, kind)[0], tmp_path / "both.pem"
    both.write_bytes(tls.cert.read_bytes() + authority.read_bytes())
    for files in ((tls.cert, tls.key, authority), (both, tls.key)):
        with pytest.raises(BadSetting, match=f"has an {kind} key"):
            security(*files)
    security(tls.cert, tls.key, both)


@pytest.mark.parametrize("kind", USABLE_KEYS)
def test_each_key_that_is_accepted_works_at_both_ends(tmp_path, kind):
    cert, key = self_signed(tmp_path, kind)
    credentials = grpc.ssl_channel_credentials(cert.read_bytes(), key.read_bytes(), cert.read_bytes())
    with (
        serving(tls_cert=cert, tls_key=key, tls_client_ca=cert) as target,
        grpc.secure_channel(target, credentials, DIRECT) as channel,
    ):
        assert status(OffloadingServiceStub(channel), "Decide") == grpc.StatusCode.OK


def test_a_certificate_that_has_expired_is_refused(tls, tmp_path):
    began, ended = datetime(2001, 1, 1, tzinfo=UTC), datetime(2002, 3, 4, tzinfo=UTC)
    old, path = tls.authority.issue_cert("localhost", not_before=began, not_after=ended), tmp_path / "old.pem"
    old.private_key_and_cert_chain_pem.write_to_path(path)
    with pytest.raises(BadSetting, match=r"old\.pem expired at 2002-03-04"):
        security(path, path)


def test_a_file_without_end_is_refused():
    with pytest.raises(BadSetting, match="larger than 16 MiB"):
        security(token_file="/dev/zero")


def test_a_token_file_may_be_written_by_hand(tmp_path):
    path = tmp_path / "tokens.txt"
    lines = [
        "\ufeff# Ann's list",
        f'  Device\t"hall #2"   {DEVICE}  # don\'t share',
        "",
        f'edge "" {EDGE}',
        f"device o'hare#1 {OTHER}",
    ]
    path.write_bytes("\r\n".join(lines).encode())
    grants = security(token_file=path).grants.value
    assert [grants[digest(token)][1:] for token in (DEVICE, EDGE, OTHER)] == [
        ("device", "hall #2"),
        ("edge", ""),
        ("device", "o'hare#1"),
    ]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"device {OTHER}", "3 words and not 2"),
        (f"device main hall {OTHER}", "3 words and not 4"),
        (f"{OTHER} north device", "first word is the role"),
        (f"device {OTHER} north", "at least 16 characters"),
        (f'device "north {OTHER}', "quote at both ends"),
        (f"device north {OTHER},", "letters, digits"),
        (f"edge south {DEVICE}", "repeats the token on line 1"),
    ],
)
def test_a_mistake_in_the_token_file_names_the_line_and_does_not_quote_it(line, problem):
    with pytest.raises(BadSetting, match=f"tokens.txt, line 2: .*{problem}") as refusal:
        parse_tokens(f"device north {DEVICE}\n{line}\n", "tokens.txt")
    assert "secret" not in str(refusal.value)


def test_a_token_file_with_no_tokens_does_not_leave_the_server_open(tmp_path):
    (tmp_path / "tokens").write_text("# none yet\n")
    with pytest.raises(BadSetting, match="has no tokens"):
        Security.from_options(None, None, None, tmp_path / "tokens", False)
