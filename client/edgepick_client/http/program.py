"""What both programs do as processes: check their callers, listen, and drain on SIGTERM."""

import asyncio
import gc
import logging
import signal
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from http import HTTPStatus
from importlib.metadata import distributions
from time import monotonic
from typing import Any

from cyclopts import App, CycloptsError, Parameter
from cyclopts.config import Env

from edgepick.serving.addresses import Address, cannot_listen, parse_address
from edgepick.serving.errors import BadSetting
from edgepick.serving.process import prepare_process
from edgepick.serving.tokens import DEVICE, digest
from edgepick_client.errors import EdgepickError
from edgepick_client.http.dialing import Dialing
from edgepick_client.http.exchange import TOKEN, Exchange, Handler, Refusal
from edgepick_client.http.grpc_client import GrpcClient
from edgepick_client.http.http_client import HttpClient
from edgepick_client.http.listener import Listener
from edgepick_client.http.options import Options

_USER_ERROR_STATUS = 2
_KEPT_BLOCK_BYTES = 4 << 20
_FILE_POLL_SECONDS = 1.0
_DRAIN_POLL_SECONDS = 0.02
_log = logging.getLogger("edgepick")


class Program:
    """Make it on its event loop. It raises BadSetting for settings that are unsafe, or name a bad file."""

    def __init__(self, listen: str, options: Options) -> None:
        self._options, self._address = options, parse_address(listen, "--listen")
        self.security = options.read_security()
        self.security.check_listen(self._address.host)
        self._limits = options.make_limits()
        self.dialing = Dialing(options.credentials, options.target)
        self.http = HttpClient(self.dialing, options.timeout_seconds)
        self.grpc = GrpcClient(self.dialing, self._limits)
        self._background: list[asyncio.Task[None]] = []

    async def listen(self, handle: Handler) -> Address:
        """Gives the address with the port that was bound."""
        self._listener = Listener(handle, self._admit, self.http, self.grpc, self._limits)
        try:
            address = await self._listener.start(self._address, self.security)
        except (OSError, UnicodeError) as error:
            raise cannot_listen(self._address, "--listen", error) from None
        for watched in self.security.watched:
            self.keep_running(watched.follow(_FILE_POLL_SECONDS, Counter()))
        return address

    def keep_running(self, job: Coroutine[Any, Any, None]) -> None:
        self._background.append(asyncio.create_task(job))

    async def serve(self, announcement: str, on_stop: Callable[[], Awaitable[None]] | None = None) -> None:
        """Until SIGTERM or Ctrl-C, and then until the requests that it holds have ended."""
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
        gc.freeze()
        # Once it has freed a block this large, glibc keeps bodies' memory, and does not fault each in anew.
        bytes(_KEPT_BLOCK_BYTES)
        _log.info(announcement)  # whoever asked for port 0 reads the port from this line
        await stopping.wait()
        give_up_at = monotonic() + self._options.drain_seconds
        if on_stop:
            await on_stop()
        while self._limits.requests and monotonic() < give_up_at:
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        await self._listener.stop()

    async def aclose(self) -> None:
        for task in self._background:
            task.cancel()
        await self.http.close()
        await self.grpc.close()

    async def _admit(self, exchange: Exchange) -> None:
        """A client certificate has already been checked, in the handshake."""
        if self.security.grants is None:
            return
        token = next((value for name, value in exchange.headers() if name.title() == TOKEN), "")
        grant = self.security.grants.value.get(digest(token.strip()))
        if not (grant and grant.allows(DEVICE, self._options.site)):
            message = f"the header {TOKEN} must hold a token of this site's devices"
            raise Refusal(HTTPStatus.UNAUTHORIZED, "unauthenticated", message)


def _version() -> str:
    """Of whichever package it came with."""
    return next(each.version for name in ("edgepick-client", "edgepick") for each in distributions(name=name))


def run_command(name: str, command: Callable[..., Coroutine[Any, Any, None]]) -> None:
    if sys.platform == "win32":
        from asyncio import run
    else:
        from uvloop import run

    app = App(
        name=name,
        default_command=command,
        version=_version,
        config=Env(name.upper().replace("-", "_") + "_", command=False),
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    try:
        chosen, arguments, _ = app.parse_args(exit_on_error=False, print_error=False)
        if chosen is not command:  # it is --help or --version
            chosen(*arguments.args, **arguments.kwargs)
            return
        prepare_process(_log)
        run(command(*arguments.args, **arguments.kwargs))
    except (BadSetting, EdgepickError, CycloptsError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(_USER_ERROR_STATUS)
