import pytest

from tests.store.samples import Clock
from whypod.store.db.database import Database
from whypod.store.store import Store


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(database_url, clock):
    with Store.open(database_url, clock) as store:
        yield store


@pytest.fixture
def writer(store):
    with store.writer("prod", interval=10_000) as writer:
        yield writer


@pytest.fixture
def database(store, database_url):
    """A second way into the store's database, to look at the rows."""
    database = Database(database_url)
    yield database
    database.close()
