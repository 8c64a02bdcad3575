"""The service's reasons in an operator's words."""

from edgepick_cli.output.kinds import printable

# By the proto's Reason in lower case.
REASONS = {
    "cannot_run": "the device cannot run this task",
    "out_of_reach": "out of reach",
    "too_late": "it would be late",
    "in_the_way": "it would be late, and would hold up other tasks",
    "outclassed": "another option is far better",
    "crowded_out": "other tasks gain more from the same time",
    "draining": "draining, or not ready",
    "silent": "it has stopped reporting",
    "other_kinds": "it does not take this kind",
    "ejected": "ejected after failures",
    "failing_for_device": "it has been failing for this device",
    "losing_tasks": "it reports, but its tasks do not arrive",
    "unproven": "it has never reported or finished a task",
}


def in_words(reason: str) -> str:
    return REASONS.get(reason) or printable(reason)  # a later service may know more
