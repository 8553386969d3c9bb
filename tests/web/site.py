"""The application on a loopback port, in the test's own process, with its clock at `NOW`."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from tests.support.service import NOW
from tests.support.waiting import eventually
from whypod.fleet import Fleet
from whypod.server.app import create_app
from whypod.settings import Settings


@contextmanager
def serving(store, now=NOW, **settings):
    """Yields its URL."""
    app = create_app(Fleet(store, Settings(**settings), lambda: now))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
