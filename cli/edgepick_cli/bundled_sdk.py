"""The commands use the SDK that they were built with, whatever version of edgepick-client is installed."""

import sys
from pathlib import Path


def prefer_bundled_sdk() -> None:
    sys.path.insert(0, str(Path(__file__).with_name("bundled")))


def edge() -> None:
    prefer_bundled_sdk()
    from edgepick_client.http import main

    main.edge()


def proxy() -> None:
    prefer_bundled_sdk()
    from edgepick_client.http import main

    main.proxy()
