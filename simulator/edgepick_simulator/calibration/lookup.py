"""Finds one decision in a log, with its outcome."""

from pathlib import Path

import orjson

from edgepick_policy.errors import UserError
from edgepick_simulator.calibration.log import Decision, Outcome, log_files, read_log


def find_decision(folder: Path, decision_id: str) -> tuple[Decision, Outcome | None]:
    """A device that gave up waiting for the answer names only its task in the outcome."""
    paths = log_files(folder)

    def mentioning(name: str) -> list[Decision | Outcome]:
        return list(read_log(paths, lambda _: None, containing=orjson.dumps(name)))

    decision_id = decision_id.encode(errors="replace").decode().strip()
    records = [record for record in mentioning(decision_id) if record.decision_id == decision_id]
    decision = next((record for record in records if isinstance(record, Decision)), None)
    if decision is None:
        raise UserError(
            f"{folder} has no decision {decision_id!r}. Its file may have been deleted to make room."
        )
    outcomes = [record for record in records if isinstance(record, Outcome)]
    if not outcomes and decision.task_id:
        task = decision.site_id, decision.device_id, decision.task_id, decision.attempt, ""
        outcomes = [
            each
            for each in mentioning(decision.task_id)
            if isinstance(each, Outcome)
            and (each.site_id, each.device_id, each.task_id, each.attempt, each.decision_id) == task
        ]
    return decision, outcomes[0] if outcomes else None
