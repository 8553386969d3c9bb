import pytest

from tests.support.report_history import at, write_history
from tests.support.service import Client
from whypod.store.store import Store


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def store(url):
    with Store.open(url) as store:
        write_history(store, url)
        yield store


@pytest.fixture
def client(store):
    """At the newest snapshot of `prod`, and a day after that of `edge`."""
    return Client(store, at("31 00:00"))
