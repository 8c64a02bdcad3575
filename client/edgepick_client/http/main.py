"""The two programs' entry points. `python -m edgepick_client.http.main edge|proxy` runs them too."""

import sys
from importlib.util import find_spec


def edge() -> None:
    _check_extra()
    from edgepick_client.http.edge_command import run_edge
    from edgepick_client.http.program import run_command

    run_command("edgepick-edge", run_edge)


def proxy() -> None:
    _check_extra()
    from edgepick_client.http.program import run_command
    from edgepick_client.http.proxy_command import run_proxy

    run_command("edgepick-proxy", run_proxy)


def _check_extra() -> None:
    if not (find_spec("aiohttp") and find_spec("cyclopts")):
        sys.exit(f"error: install the proxy extra: {sys.executable} -m pip install 'edgepick-client[proxy]'")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["edge"], ["proxy"]):
        sys.exit("error: the first argument must be edge or proxy")
    {"edge": edge, "proxy": proxy}[sys.argv.pop(1)]()
