import pytest

from whypod.store.store import Store


@pytest.fixture
def store(database_url):
    with Store.open(database_url) as store:
        yield store
