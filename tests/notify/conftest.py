import pytest

from tests.support.receiver import Receiver
from whypod.store.store import Store


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def store(database_url):
    with Store.open(database_url) as store:
        yield store
