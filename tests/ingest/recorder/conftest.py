import pytest

from tests.ingest.recorder.watching import Watched
from whypod.store.store import Store


@pytest.fixture
def store(database_url):
    with Store.open(database_url) as store:
        yield store


@pytest.fixture
def cluster(store):
    with store.writer("prod", interval=30_000) as writer:
        yield Watched(store, writer, "prod")
