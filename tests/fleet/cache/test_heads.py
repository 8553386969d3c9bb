"""Heads: threads share a read, but never one that is too old for them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.objects import node
from tests.support.polling import eventually
from tests.support.service import NOW, put
from whypod.fleet.cache.heads import HeadCache
from whypod.store.store import Store


@pytest.fixture
def store(sqlite_url):
    with Store.open(sqlite_url) as opened:
        yield opened


class HeldReads:
    """Counts a store's reads of the heads, and keeps the first from returning until `release` is set."""

    def __init__(self, store, monkeypatch):
        self.count, self.release, self._read = 0, threading.Event(), store.reader.heads
        monkeypatch.setattr(store.reader, "heads", self)

    def __call__(self):
        found = self._read()
        self.count += 1
        if self.count == 1:
            self.release.wait(30)
        return found


@pytest.mark.parametrize(("oldest_seconds", "clusters", "reads"), [(3600, ["a"], 1), (0, ["a", "b"], 2)])
def test_a_read_in_progress_serves_only_those_for_whom_it_is_new_enough(
    store, monkeypatch, oldest_seconds, clusters, reads
):
    monkeypatch.setattr("whypod.fleet.cache.heads._LONGEST_WAIT_SECONDS", 30)
    put(store, "a", NOW, node("n"))
    held, cache = HeldReads(store, monkeypatch), HeadCache(store, lambda: NOW)
    with ThreadPoolExecutor() as threads:
        threads.submit(cache.read)
        eventually(lambda: held.count)
        put(store, "b", NOW, node("n"))
        later = threads.submit(cache.read, oldest_seconds)
        held.release.set()

    assert (list(later.result().records), held.count) == (clusters, reads)


def test_a_read_that_hangs_does_not_hold_up_the_others(store, monkeypatch):
    monkeypatch.setattr("whypod.fleet.cache.heads._LONGEST_WAIT_SECONDS", 0.01)
    put(store, "a", NOW, node("n"))
    held, cache = HeldReads(store, monkeypatch), HeadCache(store, lambda: NOW)
    with ThreadPoolExecutor() as threads:
        hanging = threads.submit(cache.read)
        eventually(lambda: held.count)

        assert (list(cache.read().records), hanging.done()) == (["a"], False)
        held.release.set()
