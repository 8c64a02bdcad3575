"""The command line. Each command imports what it needs when it runs, so that `--help` stays quick."""

import gc
import os
import sys

from cyclopts import App, CycloptsError, Parameter

from edgepick_cli.bundled_sdk import prefer_bundled_sdk
from edgepick_cli.commands.calibrate import calibrate
from edgepick_cli.commands.check import check
from edgepick_cli.commands.compare import evaluate, replay
from edgepick_cli.commands.explain import explain
from edgepick_cli.commands.init import init
from edgepick_cli.commands.plan import plan
from edgepick_cli.commands.precompile import precompile
from edgepick_cli.commands.report import report
from edgepick_cli.commands.report_load import report_load
from edgepick_cli.commands.reproduce import reproduce
from edgepick_cli.commands.serve import serve
from edgepick_cli.commands.status import status
from edgepick_cli.commands.sweep import sweep
from edgepick_cli.commands.train import train
from edgepick_policy.errors import UserError

USER_ERROR_STATUS, INTERRUPTED_STATUS, BROKEN_PIPE_STATUS = 2, 130, 141


def _version() -> str:
    from importlib.metadata import version

    return version("edgepick")


app = App(
    name="edgepick",
    help="Decide whether a task runs on its device or on a nearby edge server.",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)
app.command(init, sort_key=-1)
app.command(check, sort_key=0)
app.command(evaluate, sort_key=1)
app.command(train, sort_key=2)
app.command(serve, sort_key=3)
app.command(replay, sort_key=4)
app.command(status, sort_key=4.1)
app.command(explain, sort_key=4.2)
app.command(calibrate, sort_key=5)
app.command(report, sort_key=5)
app.command(report_load, sort_key=6)
app.command(sweep, sort_key=7)
app.command(plan, sort_key=8)
app.command(reproduce, sort_key=9)
app.command(precompile, name="compile", sort_key=10)


def main() -> None:
    prefer_bundled_sdk()
    # Nothing here multiplies large matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a terminal may lack ± and µ
    try:
        app(exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (UserError, CycloptsError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(USER_ERROR_STATUS)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE_STATUS)
    finally:
        gc.freeze()  # or Python walks through all of numba several times on its way out
