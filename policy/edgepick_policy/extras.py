"""How to get the parts that a plain install leaves out."""

import shlex
import sys


def install_line(extra: str) -> str:
    """Names this very Python, whose pip has edgepick already and so does not ask an index for that name."""
    return f"{shlex.quote(sys.executable)} -m pip install 'edgepick[{extra}]'"
