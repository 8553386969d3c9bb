import pytest

from tests.support.local_server import serving
from tests.support.service import NOW
from whypod.store.store import Store


@pytest.fixture(scope="package")
def sample_server(sample_fleet_url):
    with Store.open(sample_fleet_url) as store, serving(store) as url:
        yield url


@pytest.fixture
def clock_at_now(monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: NOW * 1_000_000)


@pytest.fixture
def sample(sample_server, clock_at_now, monkeypatch):
    """The commands ask a server with the sample fleet."""
    monkeypatch.setenv("WHYPOD_SERVER", sample_server)


@pytest.fixture
def store(sqlite_url, tmp_path, clock_at_now, monkeypatch):
    """The commands ask this empty database."""
    monkeypatch.setenv("WHYPOD_DATABASE_URL", sqlite_url)
    monkeypatch.chdir(tmp_path)
    with Store.open(sqlite_url) as opened:
        yield opened
