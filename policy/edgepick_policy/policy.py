"""A policy: a rule, or learned networks."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edgepick_policy.decision import FLEET, PAPER, Program
from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.learned.dense import aligned
from edgepick_policy.learned.features import FLEET_INPUTS, INPUT_RECORD
from edgepick_policy.learned.file import Model, read_model
from edgepick_policy.learned.network import Networks, inputs_read
from edgepick_policy.query import MAX_EDGES
from edgepick_policy.records import BOOKING, LONGLIST, MAX_BOOKINGS, QUEUE, ROUTE, SHORTLIST, TASK, Desk
from edgepick_policy.rules.catalogue import HOME, RULES

DEFAULT_POLICY_FILE = Path(__file__).with_name("default.safetensors")


@dataclass(frozen=True, eq=False)
class Policy:
    name: str
    version: str
    program: Program
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def max_edges(self) -> int:
        return self.program.networks.biases_3.shape[1] - 1 if self.program.kind == PAPER else MAX_EDGES

    @property
    def reads_ranks(self) -> bool:
        """Whether it needs the order of the edges' ids."""
        return self.program.kind in (HOME, PAPER)

    @cached_property
    def shared_desk(self) -> Desk:
        """For callers that hold the GIL from the first of their decisions to the last."""
        return self.new_desk()

    def new_desk(self) -> Desk:
        networks, paper = self.program.networks, self.program.kind == PAPER
        _, input_count, width = networks.weights_1.shape
        rows, outputs = 1 if paper else SHORTLIST + 1, networks.biases_3.shape[1]
        inputs = np.zeros((rows, input_count), np.float32)
        return Desk(
            task=np.zeros(1, TASK),
            routes=np.zeros(MAX_EDGES, ROUTE),
            queues=np.zeros(2, QUEUE),
            bookings=np.zeros((2, MAX_BOOKINGS + 4), BOOKING),  # with the task, its backlog and strangers
            longlist=np.zeros(LONGLIST, int),
            options=np.zeros(rows * outputs, int),
            base=np.zeros(rows * outputs, np.float32),
            inputs=inputs,
            named_inputs=np.zeros(0, INPUT_RECORD) if paper else inputs.view(INPUT_RECORD).reshape(rows),
            hidden=aligned(np.zeros((2, width), np.float32)),
            outputs=np.zeros(outputs, np.float32),
            values=np.zeros(rows * outputs, np.float32),
        )


def rule_policy(name: str) -> Policy:
    def none(*shape: int) -> Any:
        return np.zeros((0, *shape), np.float32)

    layers = (none(len(FLEET_INPUTS), 1), none(1), none(1, 1), none(1), none(1, 1), none(1))
    networks = Networks(*layers, gains=none(), uncertain=np.zeros(0, bool))
    return Policy(name, name, Program(RULES.index(name), networks, np.zeros(0, int), none(), True, 0.0))


def learned_policy(model: Model, name: str, epsilon: float = 0.0) -> Policy:
    digest = hashlib.sha256(b"".join(array.tobytes() for array in (*model.networks, model.scaling)))
    kind = PAPER if model.recipe == "paper" else FLEET
    networks = Networks._make(map(aligned, model.networks))
    program = Program(kind, networks, inputs_read(networks), model.scaling, model.keeps_ledger, epsilon)
    return Policy(name, f"{model.recipe}-{digest.hexdigest()[:12]}", program, model.training)


def load_policy(name_or_path: str) -> Policy:
    """A rule by its name, the bundled policy `default`, or a policy file."""
    if name_or_path in RULES:
        return rule_policy(name_or_path)
    if name_or_path == "default":
        return learned_policy(read_model(DEFAULT_POLICY_FILE), "default")
    path = Path(name_or_path)
    if path.name == name_or_path and not path.suffix and not path.is_file():
        hint = suggestion(name_or_path, ("default", *RULES))
        raise UserError(f"there is no policy file or rule named {name_or_path!r}: {hint}")
    return learned_policy(read_model(path), name_or_path)
