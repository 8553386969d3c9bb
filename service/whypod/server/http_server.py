"""Opens the listening socket, and runs an application on it with uvicorn until the process is told to stop."""

import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from whypod.core.errors import UnavailableError
from whypod.server.http_protocol import HttpProtocol

_SHUTDOWN_GRACE_SECONDS = 5
# Longer than proxies and clients commonly keep an idle connection, since a request that crosses the server's close is
# reset. With uvicorn's 5 s, so is every request that arrives during a stall of that length.
_KEEP_ALIVE_SECONDS = 120


@contextmanager
def until_stopped() -> Iterator[None]:
    """Leave the `with` statement quietly on SIGTERM or Ctrl-C, so that its cleanup runs and the exit code is 0."""
    # uvicorn raises the signal again once it has stopped. As an exception, that lets the collector stop cleanly too.
    signal.signal(signal.SIGTERM, _interrupt_once)
    with suppress(KeyboardInterrupt):
        yield


def _interrupt_once(*_: object) -> None:
    """Raise `KeyboardInterrupt`, and ignore further SIGTERMs, which would cut short the last snapshot."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise UnavailableError(f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host.") from None
    # Connections inherit it. Without it, each answer on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


class HttpServer(uvicorn.Server):
    """A uvicorn server that ends the subscription streams when it shuts down.

    uvicorn waits for open responses before it tells the application of a shutdown, and a stream never ends by itself.
    """

    def __init__(self, config: uvicorn.Config, end_streams: Callable[[], None] = lambda: None) -> None:
        super().__init__(config)
        self._end_streams = end_streams

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._end_streams()
        await super().shutdown(sockets)


def server_config(app: ASGIApp, largest_message: int = 2**16) -> uvicorn.Config:
    """The settings for uvicorn. `largest_message` limits a WebSocket message, in bytes."""
    return uvicorn.Config(
        app,
        http=HttpProtocol,
        log_config=None,
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_GRACE_SECONDS,
        ws_max_size=largest_message,
    )
