import pytest
from msgspec.structs import replace

from tests.store.samples import GPU, SPEC, gone, listed, node, objects, pod, prune, put, watched, workload
from tests.support.databases import new_store
from tests.support.sqlite_steps import steps_of
from whypod.core.errors import OutOfRangeError
from whypod.history.pending import PendingFilter
from whypod.history.spans import SpanFilter
from whypod.kube.base import Fact
from whypod.kube.catalog import Catalog, LazyFact
from whypod.kube.kinds import KINDS, Kind
from whypod.kube.pods import Owner, Resize
from whypod.kube.podspec import PodSpec
from whypod.kube.workloads import Workload
from whypod.store.snapshots.states import FactChanges


class Gadget(Fact, frozen=True, kw_only=True):
    spec: PodSpec
    size: int = 0


class ApiGadget:
    def to_fact(self) -> Gadget:
        """Only its return type is read."""


def test_a_workload_is_decoded_when_it_is_first_looked_at_and_without_the_database(store, writer):
    web, api = workload("Deployment", "web", template=SPEC), workload("Deployment", "api", template=SPEC)
    writer.commit(listed(1000, web, api))
    entries = store.load("prod").entries
    assert all(isinstance(each, LazyFact) for each in entries)
    writer.commit(watched(2000, gone(1500, web), gone(1500, api)))
    writer.commit(watched(3000))
    prune(store, 3000)

    catalog = Catalog(entries)
    assert catalog.find("Deployment", "shop", "web") == web
    assert catalog.find("Deployment", "shop", "web") is catalog.find("Deployment", "shop", "web")
    assert list(catalog.changed(removals=[web.key]).workloads("Deployment")) == [api]
    assert list(Catalog(entries).changed(removals=[api.key._replace(uid="x")]).workloads("Deployment")) == [web, api]


def test_a_brief_state_leaves_out_only_images_and_the_templates_of_owned_replica_sets(store, writer):
    labels, owner = {"example.com/long": "x" * 80}, Owner("Deployment", "web" * 30)
    replicas = workload("ReplicaSet", "web-1", owner=owner, labels=labels, template=SPEC)
    writer.commit(listed(1000, node("a", GPU, labels=labels, images=bytes(160)), replicas, pod("p", labels=labels)))
    found = {fact.kind: fact for fact in store.load("prod", brief=True).facts}
    assert found["Node"] == node("a", GPU, labels=labels)
    assert found["ReplicaSet"] == workload("ReplicaSet", "web-1", owner=owner, labels=labels)
    assert found["Pod"] == pod("p", labels=labels)


def test_a_replica_that_comes_later_shares_the_spec_of_a_loaded_one(store, writer):
    writer.commit(listed(1000, pod("first")))
    [first] = objects(store)
    writer.commit(watched(2000, put(1500, pod("second"))))
    [second] = store.changes("prod", 1).upserts
    assert second.spec is first.spec


def test_every_kind_comes_back_even_one_added_later(store, writer, monkeypatch):
    facts = [pod("p", pinned_node="a", resize=Resize({"app": {"cpu": 2}}), handwritten=True, owner=Owner("X", "y"))]
    for name, kind in KINDS.items():
        if kind.fact_type is Workload:
            facts.append(workload(name, "w", template=SPEC))
        elif name != "Pod":
            facts.append(kind.fact_type(uid="same", name="same"))
    known = sorted(facts, key=lambda fact: fact.key)
    with monkeypatch.context() as patch:
        patch.setitem(KINDS, "Gadget", Kind("Gadget", "v1", "gadgets", ApiGadget))
        gadget = Gadget(uid="g", name="g", spec=SPEC, size=2**70)
        writer.commit(listed(1000, *facts, gadget))
        assert objects(store) == sorted([*known, gadget], key=lambda fact: fact.key)
    assert objects(store) == known


def test_loaded_pods_share_their_parts(store, writer):
    for at, name in ((1000, "web-1"), (2000, "web-2")):
        sibling = pod(name, spec=replace(SPEC), labels={"app": "web"}, owner=Owner("X", "web"), node_name="node-a")
        writer.commit(watched(at, put(at, sibling)))
    one, other = objects(store)
    for field in ("spec", "labels", "owner", "node_name", "namespace"):
        assert getattr(one, field) is getattr(other, field)


def test_a_moment_before_the_history_is_an_error(store, writer):
    writer.commit(listed(1000, node("a")))
    with pytest.raises(OutOfRangeError, match=r"begins at 1970-01-01T00:00:01\.000Z"):
        store.load("prod", 999)


def test_changes_hold_only_what_changed(store, writer):
    writer.commit(listed(1000, node("a"), node("b"), pod("p"), pod("q"), pod("r")))
    changed = [node("a", GPU), pod("p", node_name="a")]
    writer.commit(watched(2000, *(put(1500, fact) for fact in changed), gone(1600, pod("q"))))
    writer.commit(watched(3000))
    assert store.changes("prod", 1) == FactChanges(3, changed, [pod("q").key])
    assert store.changes("prod", 2) == FactChanges(3, [], [])


def test_the_work_of_small_requests_does_not_grow_with_the_history(tmp_path):
    def work(store, writer, at):
        waiting = pod(f"new-{at}", owner=Owner("Job", f"job-{at}"))
        new = [node(f"new-{at}", GPU), waiting, workload("Job", f"other-{at}")]
        writer.commit(watched(at, *(put(at, fact) for fact in new)))
        store.changes("prod", store.reader.cluster("prod").sequence - 1)
        store.load("prod", at)
        store.reader.bound_at("prod", waiting)
        store.reader.waiting_pods(PendingFilter())
        store.reader.waiting_workloads(PendingFilter(), at)
        store.reader.open_taint_spans("prod", GPU, at)
        store.reader.taint_spans(SpanFilter(["prod"], node_name=f"new-{at}"))
        writer.commit(watched(at + 1, *(gone(at + 1, fact) for fact in new)))

    with new_store(tmp_path) as store, store.writer("prod", interval=1000) as writer:
        writer.commit(listed(1000, node("a")))
        before = steps_of(lambda: work(store, writer, 2000))
        past = [each for n in range(600) for each in (node(f"{n}", GPU), pod(f"{n}", labels={"n": f"{n}"}))]
        writer.commit(watched(4000, *(put(3000, each) for each in past), *(gone(4000, each) for each in past)))
        assert steps_of(lambda: work(store, writer, 10**6)) < 1.3 * before
