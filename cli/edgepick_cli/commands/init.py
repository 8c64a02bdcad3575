"""The `init` command."""

from pathlib import Path
from shlex import quote

from edgepick_policy.files import FileKind, check_outputs, replacing


def init(trace: Path | None = None, /, *, out: Path = Path("scenario.toml")) -> None:
    """Write a commented scenario to start from.

    Parameters
    ----------
    trace
        A log with a row for each task. Its columns are filled in where they are clear.
    out
        The file to write, which must not exist.
    """
    from edgepick_simulator.calibration.starter import draft_starter

    check_outputs([(out, FileKind("empty", lambda _: False))], [trace])  # a scenario is there to be edited
    starter = draft_starter(trace, out.parent)
    with replacing(out) as draft:
        draft.write_text(starter.text, encoding="utf-8")
    print(f"Wrote {out}. Its devices and edges are examples: put in your own.")
    for doubt in starter.todo:
        print(f"TODO {doubt}")
    print(f"Then run: edgepick check {quote(str(out))}")
