import pytest

from commands import edgepick, results

# Frames come together and take 10 ms each, so an edge ends three in time. A camera ends none.
SITE = """
duration_seconds = 5
devices = [{ name = "camera", count = 10, uplink_mbps = 1000 }]
edges = [{ name = "gpu", sharing = "fifo" }]
[[tasks]]
arrivals = "periodic"
in_step = true
rate_per_second = 10
size_mbit = 0.1
deadline_seconds = 0.035
run_ms = { gpu = 10, camera = 50 }
"""

# One task in a hundred is an alarm. It misses its deadline if it waits behind two previews.
RARE_KIND = """
duration_seconds = 10
devices = [{ name = "cam", count = 20, uplink_mbps = 100 }]
edges = [{ name = "gpu", sharing = "fifo" }]
tasks = [
    { name = "preview", rate_per_second = 10, size_mbit = 0.1, run_ms.gpu = 4, deadline_seconds = 1 },
    { name = "alarm", rate_per_second = 0.1, size_mbit = 0.1, run_ms.gpu = 4, deadline_seconds = 0.012 },
]
"""


@pytest.fixture(autouse=True)
def _site(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEPICK_RESULTS", str(tmp_path / "results"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.toml").write_text(SITE)


def test_each_policy_gets_an_answer_with_its_neighbour_or_a_bottleneck(tmp_path):
    goals = ("--goal", "dropped=1%", "--goal", "p95=200ms")
    policies = ("--policy", "home", "--policy", "local")
    shown = edgepick("plan", "site.toml", *goals, *policies, "--episodes", 2, "--report", "plan.html").stdout
    rows = [" ".join(line.split()) for line in shown.splitlines()]
    assert any(row.startswith("3 10.00%") and "a drop" in row and row.endswith("missed") for row in rows)
    for text in (shown, (tmp_path / "plan.html").read_text()):
        assert "home: 4 edges." in text
        assert (
            "local: no number of edges will do (tried up to 256). The bottleneck is the device CPUs" in text
        )


def test_json_has_the_changes_that_give_the_answer():
    found = results("plan", "site.toml", "--find", "devices", "--policy", "home", "--set", "edges.count=2")
    assert found["home"]["changes"] == {"devices.0.count": 6}
    assert "The bottleneck at 7 is the edges" in found["home"]["answer"]


def test_a_wrong_group_gets_a_suggestion():
    assert "did you mean 'gpu'?" in edgepick("plan", "site.toml", "--find", "edges.gpus", status=2).stderr


def test_a_rare_kind_that_fails_is_not_hidden_among_the_rest(tmp_path):
    (tmp_path / "rare.toml").write_text(RARE_KIND)
    found = results("plan", "rare.toml", "--policy", "least-work", "--episodes", 40)["least-work"]
    one_edge = next(point for point in found["points"] if point["count"] == 1)
    assert one_edge["drop_rate"] < 0.01
    assert (one_edge["verdict"], one_edge["goals"][0]["kind"]) == ("missed", "alarm")
    assert one_edge["goals"][0]["late_rate"] == pytest.approx(0.41, abs=0.06)
    assert found["count"] > 1
    assert "Kind alarm sets the limit" in found["answer"]


def test_a_kind_with_too_few_tasks_to_show_its_goal_is_named(tmp_path):
    (tmp_path / "rare.toml").write_text(RARE_KIND)
    options = ("--goal", "alarm.dropped=0.1%", "--policy", "least-work", "--episodes", 2, "--up-to", 8)
    found = results("plan", "rare.toml", *options, "--report", "plan.html")["least-work"]
    assert (found["count"], found["limiting_kind"]) == (None, "alarm")
    assert "showing its goal takes at least 3,838, or about --episodes" in found["answer"]
    assert "Dropped, alarm" in (tmp_path / "plan.html").read_text()


def test_a_budget_asks_for_the_edges_that_keep_tasks_off_the_devices(tmp_path):
    """Three frames for each edge cost nothing, and each other takes 0.1 J: so 3 edges leave 0.01 J a task."""
    changes = ("--set", "devices.compute_watts=2", "--episodes", 2, "--policy", "booking")
    shown = edgepick("plan", "site.toml", "--goal", "joules=0.02", *changes, "--report", "plan.html").stdout
    assert "the fewest edges for under 0.02 J a task" in shown
    assert "booking: 3 edges. The budget sets the limit: a task uses 0.04 J with 2 edges." in shown
    assert "Joules for each task" in (tmp_path / "plan.html").read_text()


def test_crowded_air_is_named_as_the_bottleneck(tmp_path):
    """Ten uploads of 5 ms share the air, and all end after the deadline."""
    site = SITE.replace("uplink_mbps = 1000", 'uplink_mbps = 20, access_points = "ap"')
    (tmp_path / "site.toml").write_text("access_points = [{}]" + site)
    found = results("plan", "site.toml", "--policy", "edge", "--episodes", 2, "--up-to", 2)["edge"]
    assert found["bottleneck"] == "shared airtime"
    assert "0.00% with the contention for the air also gone" in found["answer"]
