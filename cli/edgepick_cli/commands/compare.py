"""The `evaluate` and `replay` commands."""

from contextlib import nullcontext
from pathlib import Path

from edgepick_cli.commands.credentials import NO_CREDENTIALS, CredentialOptions
from edgepick_cli.commands.options import Changes, Count, Seed
from edgepick_policy.errors import UserError


def evaluate(
    scenario: str,
    /,
    *,
    policy: list[str] | None = None,
    episodes: Count = None,
    seed: Seed = 0,
    changes: Changes = None,
    json: bool = False,
    tasks_out: Path | None = None,
    report: Path | None = None,
) -> None:
    """Score policies side by side on a scenario, in this process.

    Parameters
    ----------
    scenario
        A TOML file, or a built-in name such as standard.
    policy
        A policy file, a rule's or a rival's name, default, bound, or your own function as my_module:my_rule.
        Repeat it for several. Without it: default, every rule, the rivals that apply, and the bound.
    episodes
        How many episodes to play. By default 20, or fewer if they are long.
    seed
        The same seed gives every policy the same tasks.
    changes
        KEY=VALUE, to change a key of the scenario, such as devices.count=80, or a parameter of your own
        rule, such as rule.margin=0.2. Repeat it for several.
    json
        Print one JSON object in place of the table.
    tasks_out
        A CSV file to get a row for each task.
    report
        An HTML file to get a page of charts.
    """
    from edgepick_cli.commands.comparison import Comparison, runners_named
    from edgepick_simulator.scoring.runners import policy_file

    reads = map(policy_file, policy or ["default"])
    comparison = Comparison(scenario, changes, episodes, seed, tasks_out, report, reads)
    comparison.show(comparison.run(runners_named(policy or ["default", *comparison.references()])), json)


def replay(
    scenario: str,
    /,
    *,
    target: str | None = None,
    policy: str | None = None,
    beside_rules: bool = False,
    episodes: Count = None,
    seed: Seed = 0,
    changes: Changes = None,
    json: bool = False,
    tasks_out: Path | None = None,
    report: Path | None = None,
    site: str = "",
    credentials: CredentialOptions = NO_CREDENTIALS,
) -> None:
    """Play a scenario against a live server, whose answers drive the queues.

    Parameters
    ----------
    scenario
        A TOML file, or a built-in name such as standard.
    target
        HOST:PORT of a running server. Without it, one is started on loopback.
    policy
        What that server serves: a policy file, a rule's name, or default.
    beside_rules
        Also show the rules, the rivals and the bound, played in this process on the same episodes.
    episodes
        How many episodes to play. By default 20, or fewer if they are long.
    seed
        The same seed gives the same tasks as in evaluate.
    changes
        KEY=VALUE, to change a key of the scenario, such as devices.count=80. Repeat it for several.
    json
        Print one JSON object in place of the table.
    tasks_out
        A CSV file to get a row for each task.
    report
        An HTML file to get a page of charts.
    site
        The site to ask as, which must be the token's. Its live state is not touched.
    credentials.token_file
        A file that holds a device's token alone.
    """
    if target is not None and policy is not None:
        raise UserError("give --target or --policy, not both: a running server has its own policy")
    if target is None and credentials != NO_CREDENTIALS:
        raise UserError("--token-file and the TLS options need --target")

    from edgepick_cli.commands.comparison import Comparison, runners_named
    from edgepick_cli.local_server import local_server
    from edgepick_cli.replay.replayer import Replayer
    from edgepick_policy.policy import rule_policy
    from edgepick_policy.rules.catalogue import RULES
    from edgepick_simulator.rivals.catalogue import RIVALS
    from edgepick_simulator.scoring.delays import percentiles
    from edgepick_simulator.scoring.evaluation import AsksService
    from edgepick_simulator.scoring.runners import names_own_rule, policy_file

    if policy and names_own_rule(policy):
        raise UserError(f"a server cannot run the Python function {policy}: score it with edgepick evaluate")
    if policy in RIVALS:
        raise UserError(f"{policy} is a rival, which only the simulator plays: --beside-rules shows it")
    reads = credentials.files if target else [policy_file(policy or "default")]
    comparison = Comparison(scenario, changes, episodes, seed, tasks_out, report, reads)
    name = policy or target or "default"
    others = runners_named([other for other in comparison.references() if beside_rules and other != name])
    with (
        nullcontext(target) if target else local_server(name) as address,
        Replayer(address, credentials=credentials.for_sdk(), site_id=site) as replayer,
    ):
        scores = comparison.run({name: AsksService(replayer.play), **others})
    if replayer.policy_version in RULES and not rule_policy(replayer.policy_version).needs_service:
        scores[0].query_round_trip_seconds = 0.0  # its devices could follow this rule alone
    latencies = percentiles(replayer.latencies_seconds, "query_latency")
    comparison.show(scores, json, {**latencies, "policy_version": replayer.policy_version})
