"""The `init` command."""

from pathlib import Path
from shlex import quote

from edgepick_policy.files import FileKind, check_outputs, replacing


def init(trace: Path | None = None, /, *, out: Path = Path("scenario.toml")) -> None:
    """Write a commented scenario to start from.

    Parameters
    ----------
    trace
        A log of nginx, Apache, Envoy, Caddy, HAProxy, k6 or JMeter, or a table with a row for each task.
    out
        The file to write, which must not exist.
    """
    from edgepick_simulator.starting.starter import draft_starter

    check_outputs([(out, FileKind("empty", lambda _: False))], [trace])  # a scenario is there to be edited
    starter = draft_starter(trace, out.parent)
    with replacing(out) as draft:
        draft.write_text(starter.text, encoding="utf-8")
    print(f"Wrote {out}. Its devices and edges are examples: put in your own.")
    if starter.source:
        print(f"Read {trace} as {starter.source}.")
    if starter.placeholders:
        print(f"It does not give {', '.join(starter.placeholders)}: replace the placeholders.")
    for doubt in starter.todo:
        print(f"TODO {doubt}")
    print(f"Then run: edgepick check {quote(str(out))}")
