import csv
import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from commands import edgepick
from edgepick_cli.output.report import Limit, Point, Recorder, write_comparison_report, write_study_report
from edgepick_cli.output.report.standings import gaps
from edgepick_cli.output.tasks_csv import writing_tasks
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.scoring.evaluation import evaluate, result_of
from edgepick_simulator.scoring.runners import runner_named
from edgepick_simulator.scoring.scores import Score
from edgepick_simulator.workload.episode import draw_episode

# A task takes 0.4 s on the device. Sent away, it takes 0.2 s to upload, 0.1 s at the edge and 0.05 s back.
SITE = """
duration_seconds = 4
[[devices]]
cpu_ghz = 1
uplink_mbps = 10
[[edges]]
cpu_ghz = 4
round_trip_ms = 50
[[tasks]]
arrivals = "periodic"
in_step = true
rate_per_second = 1
size_mbit = 2
cycles = 4e8
deadline_seconds = 1
"""
THREE_AT_ONCE = {"tasks.rate_per_second": 1000, "duration_seconds": 0.0025}  # at 0, 1 and 2 ms
MARKUP = """</title></style></svg>"'><img src=x onerror=alert(1)><script>x</script>{{7*7}}"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site.toml").write_text(SITE)
    return tmp_path / "site.toml"


def play(site, changes, *policies, episodes=1):
    scenario, recorder = load_scenario(str(site), changes), Recorder()
    drawn = (draw_episode(scenario, 0, i) for i in range(episodes))
    scores = evaluate(drawn, {name: runner_named(name) for name in policies}, recorder)
    return json.loads(
        json.dumps([list(map(result_of, scores.values())), recorder.details()], allow_nan=False)
    )


def spent(found):
    return {stage: seconds for stage, seconds in found["stage_seconds"].items() if seconds}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(source)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("slots", [{}, {"slot_seconds": 0.1}])
def test_a_lone_task_spends_its_time_in_the_stages_worked_by_hand(site, slots):
    _, details = play(site, slots, "local", "edge", episodes=2)
    assert spent(details["local"]) == pytest.approx({"local run": 0.4})
    assert spent(details["edge"]) == pytest.approx({"upload": 0.2, "edge run": 0.1, "return delay": 0.05})


def test_waits_and_drops_are_told_apart_from_work(site):
    _, details = play(site, THREE_AT_ONCE, "local", "edge")
    assert spent(details["local"]) == pytest.approx(
        {"device wait": 0.399 / 3, "local run": 0.8 / 3, "drops": 2 / 3}
    )
    assert spent(details["edge"])["uplink wait"] == pytest.approx((0.199 + 0.398) / 3)
    assert details["local"]["unfinished"] == [
        pytest.approx([0.4, 2 / 3], rel=0.012),
        pytest.approx([0.799, 1 / 3], rel=0.012),
    ]


@pytest.mark.parametrize(
    ("policy", "change", "place"),
    [
        ("local", {"devices.cpu_ghz": 0.1}, "on the device"),
        ("edge", {"devices.uplink_mbps": 1}, "on the uplink"),
        ("edge", {"edges.cpu_ghz": 0.1}, "at or after the edge"),
        ("edge", {"devices.uplink_mbps": 0, "tasks.runs_on": ["edge"]}, "nowhere to run"),
    ],
)
def test_a_drop_is_put_down_to_where_the_task_was(site, tmp_path, policy, change, place):
    results, details = play(site, change, policy)
    assert {where: count for where, count in details[policy]["drops"].items() if count} == {place: 4}
    write_comparison_report(tmp_path / "r.html", title="all lost", results=results, details=details)
    assert "100%" in Page((tmp_path / "r.html").read_text()).text


def test_a_task_that_a_queue_skips_is_put_down_as_given_up(site):
    # At 2 s each, the first task runs on past the deadlines of the two behind it.
    _, details = play(site, THREE_AT_ONCE | {"devices.cpu_ghz": 0.2, "tasks.may_drop": True}, "local")
    lost = {where: count for where, count in details["local"]["drops"].items() if count}
    assert lost == {"on the device": 1, "given up": 2}


def with_second_kind(site, name):
    """Four times as important as the first, with half the work, and always behind it."""
    kind = SITE[SITE.index("[[tasks]]") :].replace("4e8", "2e8")
    site.write_text(f"{SITE}{kind}name = {json.dumps(name)}\nimportance = 4\n")


def test_stages_and_devices_are_weighted_as_the_mean_cost_is(site):
    with_second_kind(site, "alarm")
    (result,), details = play(site, {}, "local")
    assert spent(details["local"]) == pytest.approx({"device wait": 4 * 0.4 / 5, "local run": 1.2 / 5})
    assert details["local"]["worst_devices"][0]["mean_cost_seconds"] == pytest.approx(0.56)
    assert result["mean_cost_seconds"] == pytest.approx(0.56)


def test_each_kind_has_a_row_and_its_name_stays_text(site, tmp_path):
    with_second_kind(site, MARKUP)
    results, details = play(site, {"tasks.1.deadline_seconds": 0.5}, "local", "bound")
    write_comparison_report(tmp_path / "r.html", title="kinds", results=results, details=details)
    page = Page((tmp_path / "r.html").read_text())
    assert f"{MARKUP} 4 4 1 s 100% 0%" in page.text  # tasks, importance, cost, dropped and given up
    assert not page.tags & {"script", "img"}


def test_an_edge_is_loaded_just_while_tasks_are_there(site):
    # Two tasks share the edge from 0.2 s to 0.4 s after each second: steps 6 to 11 of every 30.
    load = play(site, {"devices.count": 2}, "edge")[1]["edge"]["load"]
    assert load["seconds"] == 4
    assert load["edges"] == {"edge-0": pytest.approx(([0] * 6 + [2] * 6 + [0] * 18) * 4)}


def test_the_slowest_device_leads_the_worst_and_devices_that_never_ask_add_only_load(site):
    more = '[[devices]]\nname = "{}"\ncpu_ghz = {}\nuplink_mbps = 10\nasks = {}\n'
    site.write_text(SITE + more.format("slow", 0.5, "true") + more.format("background", 0.1, "false"))
    found = play(site, {}, "local")[1]["local"]
    worst = [(row["device"], row["tasks"], row["mean_cost_seconds"]) for row in found["worst_devices"]]
    assert worst == [("slow-0", 4, pytest.approx(0.8)), ("device-0", 4, pytest.approx(0.4))]
    assert max(found["load"]["edges"]["edge-0"]) == 1


def test_the_interval_is_paired_and_against_the_cheapest_rule():
    costs = {"local": [90, 90, 90], "home": [10, 50, 90], "mine": [9, 48, 87], "bound": [1, 1, 1]}
    found = gaps([result_of(Score(name, [1, 1, 1], each)) for name, each in costs.items()])
    # The differences are -1, -2 and -3, with a deviation of 1. Student's t for two degrees is 4.303.
    assert found["mine"] == pytest.approx((-2 / 50, 4.303 / 3**0.5 / 50))
    assert (found["mine"].verdict, "home" in found) == ("unclear", False)


def test_a_rival_can_be_the_best_baseline():
    costs = {"home": [4, 4], "central-queue": [2, 2], "mine": [1, 1]}
    found = gaps([result_of(Score(name, [1, 1], each)) for name, each in costs.items()])
    assert {name: gap.share for name, gap in found.items()} == {"home": 1, "mine": -0.5}


def test_a_large_fleet_gives_small_details_and_a_small_page(site, tmp_path):
    fleet = {"devices.count": 2000, "edges.count": 256}
    site.write_text(SITE.replace("in_step = true", ""))
    results, details = play(site, fleet, "edge")
    write_comparison_report(tmp_path / "r.html", title="large", results=results, details=details)
    assert len(json.dumps(details)) < 100_000
    assert (tmp_path / "r.html").stat().st_size < 200_000
    assert "edge-255" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "values", [[0], [0, 1, 2, 256], [0.5], [1, 1000], ["fifo", MARKUP], [[1, 2], [2, 3]]]
)
def test_a_study_is_drawn_against_any_kind_of_value(site, tmp_path, values):
    results, details = play(site, {}, "local", "edge", "bound", episodes=2)
    points = [Point({"key": value, "other": "a"}, results, details) for value in values]
    path = tmp_path / "r.html"
    write_study_report(
        path,
        title=MARKUP,
        points=points,
        goal={"drop_rate": Limit("Dropped", 0.01)},
        verdicts=["Two will do."],
    )
    page = Page(path.read_text())
    assert all(f"key = {value}, other = a" in page.text for value in values)
    assert {"Two will do.", "goal", MARKUP, "+14.3% ± 0.0%"} <= set(page.texts)  # 0.4 s against 0.35 s
    assert not page.tags & {"script", "img"}


def test_names_in_the_table_of_tasks_come_back_as_text(site, tmp_path):
    scenario = load_scenario(str(site), {"devices.name": '=a,"b"', "edges.name": "null"})
    with writing_tasks(tmp_path / "tasks.csv") as write:
        evaluate([draw_episode(scenario, 0, 0)], {"@two\r\nlines": runner_named("edge")}, write)
    with (tmp_path / "tasks.csv").open(newline="") as file:
        rows = [(r["policy"], r["device"], r["placement"], r["size_bits"]) for r in csv.DictReader(file)]
    assert rows == [("'@two\r\nlines", '\'=a,"b"-0', "null-0", "2000000.0")] * 4


def test_a_replay_reports_its_latency(site, tmp_path):
    edgepick("replay", site, "--policy", "edge", "--episodes", 1, "--report", tmp_path / "r.html")
    text = Page((tmp_path / "r.html").read_text()).text
    assert "Query latency over gRPC" in text
    assert "350 ms" in text


def test_a_function_of_ones_own_is_evaluated_but_not_replayed(site, tmp_path):
    (tmp_path / "mine.py").write_text("def stay(query):\n    return 'local'\n")
    rule = f"{tmp_path / 'mine.py'}:stay"
    edgepick("evaluate", site, "--policy", rule, "--policy", "edge", "--report", tmp_path / "r.html")
    assert f"{rule} costs 14.3% more than edge" in Page((tmp_path / "r.html").read_text()).text
    assert "edgepick evaluate" in edgepick("replay", site, "--policy", rule, status=2).stderr


# The report runs no scripts, so a page around it holds it in a frame as wide as a phone, and looks in.
FRAME = """<iframe width=360 srcdoc="{}" onload="
    const page = this.contentDocument.documentElement;
    page.querySelectorAll('details').forEach(part => part.open = true);
    document.body.textContent = JSON.stringify([page.scrollWidth - page.clientWidth, page.outerHTML]);
"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_hostile_names_stay_text_and_the_page_fits_a_phone(site, tmp_path):
    names = [f"--set={group}.name={json.dumps(MARKUP + group)}" for group in ("devices", "edges")]
    site = site.rename(tmp_path / "<img src=x>.toml")
    edgepick("evaluate", site, *names, "--episodes", 2, "--report", tmp_path / "r.html")
    frame = tmp_path / "frame.html"
    frame.write_text("<meta charset=utf-8>" + FRAME.format(html.escape((tmp_path / "r.html").read_text())))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", frame.as_uri()]
    dumped = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    overflow, source = json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.DOTALL)[1]))

    page = Page(source)
    assert overflow == 0
    assert {f"{MARKUP}devices-0", f"{MARKUP}edges-0", str(site)} <= set(page.texts)
    assert {"svg", "polyline", "path"} <= page.tags
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"onerror", "src", "href"}
