"""The task that a request stands for."""

import json
from types import SimpleNamespace

import pytest

from edgepick_client.errors import InvalidQuery
from edgepick_client.http.body import Body
from edgepick_client.http.exchange import Refusal
from edgepick_client.http.kinds import Kinds
from edgepick_client.http.tasks import KindSettings, Tasks, parse_kinds

USUAL = KindSettings(30.0)
SETTINGS = parse_kinds([" alarm , Deadline_Ms = 200, importance=5,may-drop,", "alarm,once"], USUAL)
TASKS = Tasks(Kinds({"/api": "any", "/api/alarm/": "alarm"}), SETTINGS, USUAL)


def describe(path, body=b"", method="POST", seconds_left=None, **headers):
    pairs = [(name.replace("_", "-"), value) for name, value in headers.items()]
    pieces = [body[at : at + 50_000] for at in range(0, len(body) or 1, 50_000)]
    is_grpc = "." in path.split("/")[1]
    fields = {
        "path": path,
        "body": Body(*pieces),
        "method": method,
        "seconds_left": seconds_left,
        "is_grpc": is_grpc,
    }
    return TASKS.describe(SimpleNamespace(**fields, headers=lambda: pairs))


@pytest.mark.parametrize(
    ("path", "body", "kind"),
    [
        ("/v2/models/resnet/versions/3/infer", b"", "resnet"),
        ("/v2/models/llm/generate_stream", b"", "llm"),
        ("/v1/models/iris:predict", b"", "iris"),
        ("/predictions/densenet/2.0", b"", "densenet"),
        ("/v1/chat/completions", json.dumps({"messages": [{"model": "no"}], "model": "a/b"}).encode(), "a/b"),
        ("/v1/completions", b'{"prompt": {"model": "no"}}', ""),
        ("/v1/completions", b'{"model": 7}', ""),
        ("/v1/completions", json.dumps({"prompt": '{"model": "no"', "model": "m", "n": {}}).encode(), "m"),
        (
            "/v1/embeddings",
            json.dumps({"input": [[]] * 10**5, "model": "m", "x": {"model": "no"}}).encode(),
            "m",
        ),
        ("/v1/completions", b'{"model": "cut', ""),
        ("/v1/completions", b'{"model": "\\ud800"}', "?"),
        ("/v1/completions", b"[" * 100_000 + b'"model"', ""),
        ("/v1/completions", json.dumps({"model": "x" * 999}).encode(), "x" * 256),
        ("/inference.GRPCInferenceService/ModelInfer", b"\x0a\x04yolo\x1a\x02id", "yolo"),
        ("/inference.GRPCInferenceService/ModelInfer", b"\xff", ""),
        ("/acme.Detector/Detect", b"\x0a\x07user-42", ""),
        ("/users/42/photo", b"", ""),
        ("/api/alarm/42", b"", "alarm"),
        ("/api/other", b"", "any"),
        ("/apiary", b"", ""),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_a_models_name_or_a_route_names_the_kind(path, body, kind):
    assert describe(path, body).kind == kind


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/models"),
        ("GET", "/v2/models/resnet/ready"),
        ("POST", "/v2/repository/models/resnet/load"),
        ("POST", "/tokenize"),
        ("POST", "/v1/files"),
        ("POST", "/inference.GRPCInferenceService/ModelMetadata"),
        ("POST", "/grpc.health.v1.Health/Check"),
    ],
)
def test_these_are_no_tasks(method, path):
    assert describe(path, method=method, Edgepick_Kind="detect") is None


def test_headers_come_before_the_kinds_settings_and_those_before_the_usual_ones():
    def read(task):
        return task.deadline_seconds, task.importance, task.drop_late, task.retry_locally, task.work

    assert read(describe("/x", b"12")) == (30, 1, False, True, 1)
    assert read(describe("/x", edgepick_kind="alarm")) == (0.2, 5, True, False, 1)
    stated = {"Deadline_Ms": "900", "Importance": "2", "May_Drop": "False", "Work": "3"}
    assert read(describe("/api/alarm/1", **{f"Edgepick_{k}": v for k, v in stated.items()})) == (
        0.9,
        2,
        False,
        False,
        3,
    )


def test_a_time_out_shortens_a_deadline_and_never_lengthens_it():
    assert describe("/x", grpc_timeout="250m").deadline_seconds == 0.25
    assert describe("/a.B/C", seconds_left=2).deadline_seconds == 2
    assert describe("/a.B/C", seconds_left=2, edgepick_kind="alarm").deadline_seconds == 0.2


@pytest.mark.parametrize("header", ["Deadline-Ms", "Work", "Importance", "May-Drop"])
def test_a_bad_header_is_refused_by_name(header):
    with pytest.raises(Refusal, match=f"^Edgepick-{header}: "):
        describe("/x", **{f"edgepick-{header}": "nan"})


@pytest.mark.parametrize(
    "text", ["a", "a,deadline=1", "a,importance=0", "a,may-drop=false", "a:deadline-ms=1"]
)
def test_bad_settings_for_a_kind_are_refused(text):
    with pytest.raises(InvalidQuery, match=r"^--kind a"):
        parse_kinds([text], USUAL)
