"""Records what every policy of a release decides on fixed seeds: `python recording.py FOLDER`.

It uses only documented names, so it runs under any version.
"""

import hashlib
import json
import sys
from pathlib import Path

from edgepick_simulator import RULES, evaluate, load_scenario, make_scenario, tabulate_tasks

COLUMNS = ("expected_delay_seconds", "delay_seconds", "dropped", "cost_seconds")


def scenarios(folder, changes=None):
    """The release's built-in scenarios, and random fleets that use every key."""
    files = {file.stem: load_scenario(file, changes) for file in sorted(folder.glob("scenarios/*.toml"))}
    fleets = json.loads((folder / "fleets.json").read_text())
    return files | {name: make_scenario(tables | (changes or {})) for name, tables in fleets.items()}


def record(scenario, policy):
    """The mean cost, and a digest of every task's placement, expected delay, delay and cost."""
    if policy == "bound":
        return {"cost": evaluate(scenario, policy, episodes=1, seed=7)[0]["mean_cost_seconds"]}
    tasks = tabulate_tasks(scenario, policy, episodes=1, seed=7)
    parts = [" ".join(tasks["placement"]).encode(), *(tasks[name].tobytes() for name in COLUMNS)]
    return {"cost": tasks["cost_seconds"].mean(), "digest": hashlib.sha256(b"".join(parts)).hexdigest()[:16]}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    policies = {name: name for name in (*RULES, "bound")} | {"fleet": folder / "fleet.safetensors"}
    lines = []
    for name, scenario in scenarios(folder).items():
        fits_paper = sum(group.count for group in scenario.spec.edges) <= 5
        for key, policy in (
            policies | ({"paper": folder / "paper.safetensors"} if fits_paper else {})
        ).items():
            lines.append(json.dumps({"scenario": name, "policy": key} | record(scenario, policy)) + "\n")
    (folder / "decisions.jsonl").write_text("".join(lines))
