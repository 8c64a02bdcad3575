import re
import subprocess
import sys
import tomllib

from checkout import ROOT
from servers import running_server


def test_the_example_cuts_a_real_model_where_the_link_calls_for_it(outside, tmp_path):
    weights = outside("download.py", "timm/mobilenetv3_small_100.lamb_in1k").strip()
    scenario = tmp_path / "splits.toml"
    with running_server("default") as server:
        command = [sys.executable, ROOT / "examples/splits/run.py", weights, "--target", server.target]
        printed = subprocess.check_output([*command, "--out", scenario], text=True, timeout=300)
    assert "Every output equals" in printed
    rows = re.findall(r"ms; \d+ (whole|blocks|local).*; (\d+) without", printed)
    assert [commonest for commonest, _ in rows] == ["whole", "blocks", "local"], printed
    assert all(int(fallbacks) < 6 for _, fallbacks in rows), printed

    splits = tomllib.loads(scenario.read_text())["tasks"][0]["splits"]
    floats = [24 * 28 * 28, 40 * 14 * 14, 96 * 7 * 7]  # from the paper's table of layers
    assert [round(split["size_mbit"], 2) for split in splits] == [round(32e-6 * count, 2) for count in floats]
    subprocess.run([sys.executable, "-m", "edgepick_cli", "evaluate", scenario, "--policy=local"], check=True)
