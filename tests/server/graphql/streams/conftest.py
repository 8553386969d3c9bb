import threading

import pytest
import uvicorn

from tests.ingest.recorder.watching import API, Watched, at, web
from tests.support.databases import new_store
from tests.support.polling import eventually
from whypod.fleet.fleet import Fleet
from whypod.server.app import create_app
from whypod.server.graphql.streams import operations
from whypod.server.http_server import HttpServer, address_of, listen
from whypod.server.runtime import wakeups
from whypod.settings import Settings


class Replica:
    """The real server, in a thread."""

    def __init__(self, store):
        self.app, listener = create_app(Fleet(store, Settings(), lambda: at(60))), listen("127.0.0.1", 0)
        self.url = f"{address_of(listener)}/graphql"
        self._server = HttpServer(uvicorn.Config(self.app, log_config=None), self.app.state.wakeups.stopping.set)
        self.thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self.thread.start()
        eventually(lambda: self._server.started)

    @property
    def subscribers(self):
        return len(self.app.state.wakeups._sleepers)

    def stop(self):
        self._server.should_exit = True
        self.thread.join(30)
        assert not self.thread.is_alive()


@pytest.fixture
def prod(tmp_path):
    with new_store(tmp_path) as store, store.writer("prod", interval=30_000) as writer:
        cluster = Watched(store, writer, "prod")
        cluster.begin(web(), API)
        cluster.record()
        yield cluster


@pytest.fixture
def start_replica(prod, monkeypatch):
    monkeypatch.setattr(wakeups, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(operations, "RETRY_SECONDS", 0.02)
    started = []
    yield lambda: started.append(Replica(prod.store)) or started[-1]
    for replica in started:
        replica.stop()


@pytest.fixture
def server(start_replica):
    return start_replica()
