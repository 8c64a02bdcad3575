"""The `init` command."""

from pathlib import Path
from shlex import quote

from edgepick_policy.errors import UserError
from edgepick_policy.files import check_writable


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

    check_writable(out)
    if out.exists():
        raise UserError(f"{out} exists: move it, or name another file with --out")
    starter = draft_starter(trace, out.parent)
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(starter.text)
    except OSError as error:
        raise UserError(f"cannot write {out}: {error.strerror}") from None
    print(f"Wrote {out}. Its devices and edges are examples: put in your own.")
    for doubt in starter.todo:
        print(f"TODO {doubt}")
    print(f"Then run: edgepick check {quote(str(out))}")
