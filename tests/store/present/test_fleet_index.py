"""The index of the present: it answers as the rows do, without SQL, and follows every kind of change."""

from contextlib import ExitStack, contextmanager
from functools import partial
from random import Random

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from tests.advice.test_workload_status import NO_PODS, refused
from tests.ingest.recorder.watching import API, MAINTENANCE, Watched, at, replica, web
from tests.store.samples import all_pages, gone, listed, node, pod, prune, put, watched, workload
from tests.support.polling import eventually
from tests.support.service import Client
from whypod.history.clusters import UnreadableClusterError
from whypod.history.pending import PendingFilter
from whypod.history.search import NameSearch
from whypod.history.stages import Stage
from whypod.kube.pods import Owner
from whypod.kube.selectors import parse_selector
from whypod.kube.visibility import VisibleNamespaces
from whypod.store.db import tables
from whypod.store.present.cluster_index import ClusterIndex
from whypod.store.present.fleet_index import FleetIndex
from whypod.store.reader import HistoryReader
from whypod.store.store import Store

CLUSTERS, NAMESPACES, APPS = ["a", "b"], ("shop", "ml"), ("api", "Api-" + "x" * 70, "web")
SCOPES = (None, {"a": VisibleNamespaces(frozenset(["sh*"]))}.get)


def indexed(store):
    index = FleetIndex(
        store.database, lambda: {head[0].name: (*head, head[0].lease_epochs) for head in store.reader.heads()}
    )
    index.refresh()
    return index


def found(reader, text):
    return sorted((each.kind, each.name) for each in reader.find_names([NameSearch(text, ["prod"])]))


def pending(reader, **wanted):
    page = reader.waiting_workloads(PendingFilter(["prod"], **wanted))
    return [(each.key.name, each.pod_count) for each in page.items]


@contextmanager
def statements(store):
    seen = []

    def note(_connection, _cursor, statement, *_):
        seen.append(statement)

    sa.event.listen(store.database.engine, "before_cursor_execute", note)
    try:
        yield seen
    finally:
        sa.event.remove(store.database.engine, "before_cursor_execute", note)


def random_fact(random):
    pick = random.choice
    app, namespace, number = pick(APPS), pick(NAMESPACES), random.randrange(2)
    labels = {"app": app[:3]} | pick([{}, {"padding": "x" * 60, "more": "y" * 60}])
    match pick(["Node", "Deployment", "ReplicaSet", "Pod", "Pod", "Pod"]):
        case "Node":
            return node(f"{app[:3].lower()}-node", labels={"pool": pick(["web", "api"])})
        case "Deployment":
            uid = f"{namespace}-{app}"
            return workload("Deployment", app, uid=uid, namespace=namespace, template_labels=labels, ready=number)
        case "ReplicaSet":
            owner = pick([Owner("Deployment", app), Owner("Deployment", app), None])
            return workload("ReplicaSet", f"{app}-r", uid=f"{namespace}-{app}-r", namespace=namespace, owner=owner)
    name = f"{app}-r-{number}"
    progress = pick([{}, {}, {"node_name": "n"}, {"node_name": "n", "running": True}, {"deletion_time": 5}])
    owner, labels = (
        pick([Owner("ReplicaSet", f"{app}-r"), None]),
        labels | {"apps.kubernetes.io/pod-index": f"{number}"},
    )
    return pod(
        name,
        uid=f"{namespace}-{name}",
        namespace=namespace,
        owner=owner,
        labels=labels,
        created_at=number + 1,
        **progress,
    )


def random_answers(reader, random):
    pick = random.choice
    clusters, namespaces = pick([CLUSTERS, CLUSTERS, ["b"]]), pick([None, None, ["shop"], ["ml"]])
    selector = pick([None, None, parse_selector("app=api"), parse_selector("apps.kubernetes.io/pod-index=1")])
    wanted = PendingFilter(clusters, namespaces, selector, pick([None, None, True, False]))
    text = pick(["api", "api-r", "api-r-1", "pi-", "web", "web-node", "sho", "r-0", ""])
    search = NameSearch(text, clusters, namespaces, pick([None, None, ["Pod"], ["ReplicaSet", "Pool"]]))
    words = NameSearch(
        pick(["shop api", "ml web", "apir", "shpo"]), clusters, namespaces, ["Deployment", "Pool"], by_words=True
    )
    return (
        sorted(reader.find_names([words]), key=repr),
        all_pages(partial(reader.waiting_workloads, wanted, None), 3),
        all_pages(partial(reader.waiting_pods, wanted, None), 5),
        sorted(reader.find_names([search]), key=repr),
    )


@pytest.mark.slow
def test_an_index_that_follows_changes_answers_as_the_rows_do(store, monkeypatch):
    random, lengths = Random(0), []
    with ExitStack() as stack:
        writers = [stack.enter_context(store.writer(name, interval=1000)) for name in CLUSTERS]
        for writer in writers:
            writer.commit(listed(1000, *{fact.uid: fact for fact in (random_fact(random) for _ in range(15))}.values()))
        index = indexed(store)
        monkeypatch.setattr(ClusterIndex, "read", None)
        for moment in range(2000, 42_000, 1000):
            changes = (random.choice([put, put, gone])(moment - n, random_fact(random)) for n in (3, 2, 1))
            random.choice(writers).commit(watched(moment, *changes))
            scope = random.choice(SCOPES)
            expected = random_answers(HistoryReader(store.database, scope), Random(moment))

            assert random_answers(HistoryReader(store.database, scope, index), Random(moment)) == expected, moment
            lengths.append(tuple(map(len, expected)))
    assert list(index.current(CLUSTERS)) == CLUSTERS
    assert min(map(sum, zip(*lengths, strict=True))) > 15


def test_names_and_labels_that_arrive_later_are_found(store, writer):
    api = workload("Deployment", "api", labels={"team": "shop"})
    writer.commit(listed(1000, api, node("first"), pod("old", labels={"tier": "old"}, running=True)))
    reader = HistoryReader(store.database, None, indexed(store))
    selectors = ["team=shop", "tier in (x, old)", "team=sho", "tier=new", "job-name=job", "team=shop,no=such"]

    def matching():
        return [each for each in selectors if reader.clusters_that_may_match(["prod"], parse_selector(each), None)]

    assert (matching(), found(reader, "late")) == (selectors[:2], [])

    # So many labels are stored apart from the row, and a pod's own job-name is not in the set that pods share.
    relabelled = replace(api, template_labels={"team": "sho", "padding": "x" * 60, "more": "y" * 60})
    new = pod("job-a", labels={"tier": "new", "job-name": "job"}, owner=Owner("Job", "job"), running=True)
    arrivals = relabelled, new, workload("Deployment", "Later"), node("latest", labels={"pool": "late"})
    writer.commit(watched(2000, *(put(1500, each) for each in arrivals)))
    writer.commit(watched(3000))
    assert matching() == selectors[:5]
    assert found(reader, "late") == [("Deployment", "Later"), ("Node", "latest"), ("Pool", "late")]


def test_running_pods_that_arrive_later_are_found_by_their_name_and_by_its_words(store, writer):
    writer.commit(listed(1000, node("first"), workload("Deployment", "api")))
    reader = HistoryReader(store.database, None, indexed(store))
    brief = pod("one-off", node_name="first", running=True)
    writer.commit(watched(2000, put(1500, pod("debug-shell", node_name="first", running=True)), put(1500, brief)))
    writer.commit(watched(3000, gone(2500, brief)))

    assert found(reader, "bug-sh") == [("Pod", "debug-shell")]
    assert found(reader, "one-off") == [("Pod", "one-off")]
    for text, names in (("shell debgu", ["debug-shell"]), ("off one", [])):
        assert [each.name for each in reader.find_names([NameSearch(text, ["prod"], by_words=True)])] == names


def test_it_follows_the_stages_that_are_recorded_after_a_snapshot(store, writer):
    cluster = Watched(store, writer, "prod")
    cluster.begin(web())
    reader = HistoryReader(store.database, None, indexed(store))
    cluster.put(100, refused(API), NO_PODS)
    cluster.commit(100)
    assert pending(reader) == []

    cluster.record()
    assert pending(reader) == pending(reader, stage=Stage.REFUSED, placed=False) == [("api", 0)]
    assert pending(reader, stage=Stage.SCHEDULING) == pending(reader, selector=parse_selector("no=such")) == []

    # Until the recorder ends that period, the workload has both it and a pod, and is still listed once.
    cluster.put(200, API, replica("api-1", 200))
    cluster.commit(200)
    assert pending(reader) == [("api", 1)]


def test_a_cluster_whose_changes_are_pruned_is_read_from_its_rows(store, writer):
    writer.commit(listed(1000, pod("old")))
    index = indexed(store)
    writer.commit(watched(2000, gone(1500, pod("old")), put(1500, pod("new"))))
    writer.commit(watched(4000))
    prune(store, 3000)
    reader = HistoryReader(store.database, None, index)

    assert (pending(reader), index.current(["prod"])) == ([("new", 1)], {})
    index.refresh()
    assert (pending(reader), list(index.current(["prod"]))) == ([("new", 1)], ["prod"])


def test_an_index_is_built_anew_after_a_large_list(store, writer, monkeypatch):
    monkeypatch.setattr("whypod.store.present.cluster_index._MOST_NEW_ROWS", 10)
    writer.commit(listed(1000, pod("old")))
    index = indexed(store)
    writer.commit(listed(2000, *(pod(f"new-{number}") for number in range(11))))
    reader = HistoryReader(store.database, None, index)

    assert (len(pending(reader)), index.current(["prod"])) == (11, {})
    index.refresh()
    assert (len(pending(reader)), list(index.current(["prod"]))) == (11, ["prod"])


def test_a_history_that_was_replaced_is_not_followed(store):
    with store.writer("prod", interval=None) as writer:
        writer.commit(listed(1000, pod("old")))
    reader = HistoryReader(store.database, None, indexed(store))
    store.maintenance.remove_cluster("prod")
    with store.writer("prod", interval=None) as writer:
        writer.commit(listed(1000, pod("new")))

    assert pending(reader) == [("new", 1)]


def test_a_damaged_cluster_gets_no_index_and_keeps_no_other_from_one(store, writer):
    writer.commit(listed(1000, pod("p")))
    with store.database.write() as connection:
        connection.execute(tables.contents.delete())
    with store.writer("test", interval=None) as other:
        other.commit(listed(1000, pod("q")))
    index = indexed(store)

    assert list(index.current(["prod", "test"])) == ["test"]
    with pytest.raises(UnreadableClusterError):
        pending(HistoryReader(store.database, None, index))


@pytest.mark.parametrize(
    ("query", "count", "statement_count"),
    [
        ("pendingWorkloads { totalCount staleClusters unrecordedClusters items { name pendingPodCount } }", 2, 0),
        ('pendingPods(first: 0, filter: {selector: "app=api"}) { totalCount }', 2, 0),
        ('workloads(filter: {selector: "app=api"}) { totalCount items { name } }', 2, 0),
        # The waits of all the workloads on a page, and then their causes.
        ('workloads(filter: {selector: "app=api"}) { totalCount items { waits { totalCount staleClusters } } }', 2, 2),
        ('search(text: "default/api") { totalCount }', 2, 0),
        # Not the names of all pods, but only the deleted nodes and the waits.
        ('search(text: "nothing") { totalCount suggestions }', 0, 2),
        # A deleted node, and a pod or workload that has waited, may have had that name.
        ('search(text: "ap") { totalCount }', 2, 2),
    ],
)
def test_a_running_service_answers_the_present_from_memory(sqlite_url, monkeypatch, query, count, statement_count):
    monkeypatch.setattr("whypod.fleet.cache.heads.OLDEST_SECONDS", 3600)
    monkeypatch.setattr("whypod.fleet.cache.heads._POLL_SECONDS", 3600)
    monkeypatch.setattr("whypod.fleet.cache.refresher._POLL_SECONDS", 3600)
    with Store.open(sqlite_url) as store:
        for name in CLUSTERS:
            with store.writer(name, interval=5000) as writer:
                cluster = Watched(store, writer, name)
                cluster.begin(web("web-1", MAINTENANCE), API, replica("api-1"))
                cluster.record(60)
        client = Client(store, at(60), answers_megabytes=0)
        with client.fleet.refreshing():
            from_rows = client.query(f"{{ page: {query} }}")
            eventually(lambda: len(client.fleet.index.current(CLUSTERS)) == 2)
            with statements(store) as seen:
                assert client.query(f"{{ page: {query} }}") == from_rows

    assert (from_rows["page"]["totalCount"], len(seen)) == (count, statement_count)


def test_a_running_service_builds_the_indexes_before_anyone_asks(sqlite_url, monkeypatch):
    monkeypatch.setattr("whypod.store.present.fleet_index._SECONDS_AFTER_THE_START", 0)
    with Store.open(sqlite_url) as store:
        with store.writer("a", interval=5000) as writer:
            Watched(store, writer, "a").begin(web("web-1", MAINTENANCE))
        fleet = Client(store, at(60)).fleet
        with fleet.refreshing():
            # Asking for an index would count as a use.
            assert eventually(lambda: list(fleet.index._entries)) == ["a"]
