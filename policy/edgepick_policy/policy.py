"""A policy: a rule, or learned networks."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edgepick_policy.decision import LEARNED, Program
from edgepick_policy.errors import UserError, suggestion
from edgepick_policy.learned.dense import aligned
from edgepick_policy.learned.file import Model, read_model
from edgepick_policy.learned.network import Networks, features_read
from edgepick_policy.learned.recipes import Layout, layout_of, new_workspace
from edgepick_policy.learned.workspace import Workspace
from edgepick_policy.rules.catalogue import RESERVING_RULES, RULES, Rule

DEFAULT_POLICY_FILE = Path(__file__).with_name("default.safetensors")


@dataclass(frozen=True, eq=False)
class Policy:
    name: str
    version: str
    program: Program
    layout: Layout
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def max_edges(self) -> int:
        return self.layout.max_edges

    @property
    def reads_ranks(self) -> bool:
        """Whether it needs the order of the edges' ids."""
        return self.layout.reads_ranks or self.program.rule == Rule.HOME

    @property
    def needs_service(self) -> bool:
        """Whether a device must wait for an answer, as neither it nor a proxy could follow it alone."""
        return self.program.rule in (LEARNED, *RESERVING_RULES)

    @cached_property
    def keeps_timelines(self) -> bool:
        return self.program.rule in RESERVING_RULES

    @cached_property
    def shared_workspace(self) -> Workspace:
        """For callers that hold the GIL from the first of their decisions to the last."""
        return self.new_workspace()

    def new_workspace(self) -> Workspace:
        return new_workspace(self.layout, self.program.networks.biases_1.shape[1])


def rule_policy(name: str) -> Policy:
    """It has an empty network, so that all policies are of one type to compiled code."""

    def none(*shape: int) -> Any:
        return np.zeros((0, *shape), np.float32)

    layers = (none(1, 1), none(1), none(1, 1), none(1), none(1, 1), none(1))
    networks, layout = Networks(*layers, gains=none(), uncertain=np.zeros(0, bool)), layout_of("fleet", 0)
    program = Program(RULES.index(name), layout.recipe, networks, np.zeros(0, int), none(), True, 0.0)
    return Policy(name, name, program, layout)


def learned_policy(model: Model, name: str, epsilon: float = 0.0) -> Policy:
    current, layout = model.with_current_features(), model.layout
    networks = Networks._make(map(aligned, current.networks))
    reads = features_read(networks)
    program = Program(LEARNED, layout.recipe, networks, reads, current.scaling, model.keeps_ledger, epsilon)
    return Policy(name, model.version, program, layout, model.training)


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
