from random import Random

import pytest
from msgspec.structs import replace

from tests.store import samples
from tests.store.samples import prune
from tests.support.objects import node, pod
from tests.support.service import NOW, put, snapshot
from whypod.core.deadlines import Deadline, Stopped
from whypod.core.errors import OutOfRangeError
from whypod.fleet.cache.states import StateCache
from whypod.fleet.fleet import Fleet
from whypod.fleet.scope.scope import EVERYTHING
from whypod.history.state_parts import StatePart
from whypod.kube.pods import Owner, WaitStatus
from whypod.settings import Settings
from whypod.store.store import Store


@pytest.fixture
def store(database_url):
    with Store.open(database_url) as store:
        put(store, "prod", NOW, node("a"), pod("old", on="a"))
        yield store


def names(state):
    return sorted(fact.name for fact in (*state.nodes.nodes, *state.pods))


def collect(store, at, *objects):
    with store.writer("prod", interval=1000) as writer:
        writer.commit(snapshot(at, *objects))


def test_state_follows_the_store_without_loading_it_again(store, monkeypatch):
    cache = StateCache(store, 2**30)
    collect(store, NOW + 1, node("a"), pod("old", on="a"))
    first = cache.state(store.reader.cluster("prod"), None)
    monkeypatch.delattr(Store, "load")

    collect(store, NOW + 2, node("a"), pod("old", on="a"))
    assert cache.state(store.reader.cluster("prod"), None) is first

    collect(store, NOW + 3, node("b"), pod("new"))
    assert names(cache.state(store.reader.cluster("prod"), None)) == ["b", "new"]
    assert names(first) == ["a", "old"]


def test_past_state_is_kept_apart_from_the_present(store):
    cache = StateCache(store, 2**30)
    put(store, "prod", NOW + 10, node("b"))
    past = cache.state(store.reader.cluster("prod"), NOW + 5)
    put(store, "prod", NOW + 20, node("c"))

    assert names(cache.state(store.reader.cluster("prod"), None)) == ["c"]
    assert cache.state(store.reader.cluster("prod"), NOW + 5) is past
    assert names(past) == ["a", "old"]


def next_version(pod, at, random):
    """A pod after one more step of its life."""
    if not pod.node_name:
        return random.choice([replace(pod, node_name="n0"), replace(pod, status=WaitStatus(message=f"{at}"))])
    if pod.start_time is None:
        return replace(pod, start_time=at)
    if not pod.running:
        return replace(pod, running=True, status=samples.pod("").status)
    return random.choice([replace(pod, deletion_time=pod.deletion_time or at), replace(pod, labels={"at": f"{at}"})])


@pytest.mark.slow
def test_a_past_state_that_is_made_from_another_equals_a_loaded_one(store, monkeypatch):
    random, pods, moments = Random(0), {}, range(1000, 60_000, 500)
    with store.writer("changing", interval=1000) as writer:
        writer.commit(samples.listed(1000, samples.node("n0")))
        for at in range(2000, 61_000, 1000):
            name = f"p{random.randrange(4)}"
            if name in pods and random.random() < 0.15:
                change = samples.gone(at, pods.pop(name))
            else:
                new = replace(samples.pod(name), uid=f"{at}")
                pods[name] = next_version(pods[name], at, random) if name in pods else new
                change = samples.put(at, pods[name])
            other = random.choice([samples.node("n1", labels={"at": f"{at}"}), samples.workload("Job", "job")])
            writer.commit(samples.watched(at, change, random.choice([samples.put, samples.gone])(at, other)))
    expected = {at: samples.objects(store, at, "changing") for at in moments}
    cache, record = StateCache(store, 2_000_000), store.reader.cluster("changing")  # Three states.
    cache.state(record, 30_000)
    monkeypatch.delattr(Store, "load")

    for at in random.sample(moments, len(moments)):
        state = cache.state(record, at)
        facts = [*state.nodes.nodes, *state.pods, *state.catalog.workloads("Job")]
        assert sorted(facts, key=lambda fact: fact.key) == expected[at]


def test_a_state_of_daemon_sets_follows_only_those_and_yields_to_a_whole_one(store):
    def daemon(name):
        return samples.pod(name, owner=Owner("DaemonSet", "agent"), node_name="n")

    def state(at=None):
        return cache.state(store.reader.cluster("other"), at, part=StatePart.DAEMON_SETS)

    cache, workloads = StateCache(store, 2**30), [samples.workload(kind, "agent") for kind in ("DaemonSet", "Job")]
    with store.writer("other", interval=1000) as writer:
        writer.commit(samples.listed(1000, samples.node("n"), daemon("first"), samples.pod("web"), *workloads))
        assert (names(state()), state().catalog.fact_count) == (["first", "n"], 1)

        changed = replace(daemon("first"), owner=None), daemon("second"), samples.pod("api")
        writer.commit(samples.watched(2000, *(samples.put(2000, each) for each in changed)))
    assert (names(state()), names(state(1500))) == (["n", "second"], ["first", "n"])

    whole = cache.state(store.reader.cluster("other"), None)
    assert state() is whole


def test_budget_drops_the_state_that_was_used_longest_ago(store):
    put(store, "prod", NOW + 10, node("a"))
    record = store.reader.cluster("prod")
    cache = StateCache(store, 1_500_000)  # Two small states.
    first, second = cache.state(record, NOW + 1), cache.state(record, NOW + 2)
    cache.state(record, NOW + 1)
    cache.state(record, NOW + 3)

    assert cache.state(record, NOW + 1) is first
    assert cache.state(record, NOW + 2) is not second


def test_state_larger_than_the_budget_is_still_kept(store):
    cache, record = StateCache(store, 1), store.reader.cluster("prod")

    assert cache.state(record, None) is cache.state(record, None)


def test_a_request_keeps_the_state_that_it_first_saw(store):
    fleet = Fleet(store, Settings(), lambda: NOW)
    request_context = fleet.request_context(EVERYTHING)
    assert request_context.cluster("prod").node("a")
    put(store, "prod", NOW + 1, node("b"))

    assert names(fleet.request_context(EVERYTHING).cluster("prod").state) == ["b"]
    assert names(request_context.cluster("prod").state) == ["a", "old"]


def test_state_that_missed_pruned_removals_is_loaded_again(store):
    cache = StateCache(store, 2**30)
    cache.state(store.reader.cluster("prod"), None)
    put(store, "prod", NOW + 10, node("b"), pod("new"))
    put(store, "prod", NOW + 20, node("b"), pod("new"))
    prune(store, NOW + 20)

    assert names(cache.state(store.reader.cluster("prod"), None)) == ["b", "new"]


def test_cached_state_before_the_horizon_is_not_served(store):
    cache = StateCache(store, 2**30)
    put(store, "prod", NOW + 10, node("b"))
    cache.state(store.reader.cluster("prod"), NOW + 5)
    prune(store, NOW + 10)

    with pytest.raises(OutOfRangeError):
        cache.state(store.reader.cluster("prod"), NOW + 5)


def test_a_present_state_is_loaded_to_the_end_when_time_runs_out(store):
    put(store, "prod", NOW + 1, node("b"))
    cache, record, deadline = StateCache(store, 2**30), store.reader.cluster("prod"), Deadline()
    deadline.has_passed = True

    with deadline.applied():
        assert names(cache.state(record, None)) == ["b"]
        with pytest.raises(Stopped):
            cache.state(record, NOW)
