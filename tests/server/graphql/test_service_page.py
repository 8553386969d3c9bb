import pytest
import sqlalchemy as sa

from tests.support.objects import deployment, node, pod, pod_of
from tests.support.service import NOW, Client, put
from whypod.core.time import MINUTE, format_time
from whypod.fleet.cache.states import StateCache
from whypod.ingest.recorder.recorder import Recorder
from whypod.placement import evaluation
from whypod.store.reader import HistoryReader
from whypod.store.store import Store

PAGE = """query ($selector: String, $first: Int) {
  workloads(filter: {selector: $selector}, first: $first) {
    totalCount staleClusters
    items {
      clusterName name replicas pendingPodCount waitingSince
      explanation { verdict summary findings { code } fixes { description } }
      pods(pendingOnly: true) { items { name explanation { summary } } }
      waits(first: 2) { totalCount staleClusters items { podName cause { code } periods { startedAt } } }
    }
  }
}"""
BEGAN = NOW - 10 * MINUTE


@pytest.fixture
def store(database_url):
    with Store.open(database_url) as store:
        yield store


def stuck(store, cluster, count, **labels):
    """Deployments with three pods each, which are a second apart and wait for a taint."""
    workloads = [deployment(f"app-{n}", labels={"app": f"app-{n}", **labels}, replicas=3) for n in range(count)]
    pods = [
        pod_of(each, f"app-{n}-{replica}", metadata={"creationTimestamp": format_time(BEGAN + replica * 1000)})
        for n, each in enumerate(workloads)
        for replica in range(3)
    ]
    put(store, cluster, BEGAN - MINUTE, node("a"), *workloads)
    for at in (BEGAN + MINUTE, NOW):
        put(store, cluster, at, node("a", taints=["repair:NoSchedule"]), *workloads, *pods)
    Recorder(store, cluster).catch_up()


def noting_statements(client, query, **variables):
    """The answer's data, and the SQL statements that it took."""
    seen = []

    def note(connection, cursor, statement, *_):
        seen.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        return client.query(query, **variables), seen
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


def statements(client, **variables):
    """How many the page takes, and its rows."""
    data, seen = noting_statements(client, PAGE, **variables)
    rows = data["workloads"]["items"]
    assert {(row["explanation"]["verdict"], row["waits"]["totalCount"]) for row in rows} == {("UNSCHEDULABLE", 3)}
    return len(seen), len(rows)


def test_a_healthy_workload_takes_one_evaluation_and_no_history(sqlite_url, monkeypatch):
    apps = [deployment(f"app-{n}", replicas=1) for n in range(3)]
    pods = [pod_of(each, f"app-{n}-0", on="a") for n, each in enumerate(apps)]
    query = "{ workloads { items { waitingSince explanation { verdict summary fixes { description } } } } }"
    runs, run_checks = [], evaluation.run_checks
    with Store.open(sqlite_url) as store:
        put(store, "prod", NOW, node("a"), *apps, *pods)
        client = Client(store)
        client.query("{ workloads { items { labels { key } explanation { __typename } } } }")
        _, for_names = noting_statements(client, "{ workloads { items { name } } }")
        monkeypatch.setattr(evaluation, "run_checks", lambda *given: runs.append(1) or run_checks(*given))
        data, seen = noting_statements(client, query)

    assert all("1 of 1 running" in row["explanation"]["summary"] for row in data["workloads"]["items"])
    assert (len(runs), seen) == (3, for_names)


def test_a_page_of_workloads_loads_only_its_own_clusters(sqlite_url, monkeypatch):
    query = "query ($after: String) { workloads(first: 2, after: $after) { items { id } pageInfo { endCursor } } }"
    loads, load, after, found = [], Store.load, None, []
    monkeypatch.setattr(Store, "load", lambda *given: loads.append(given[1]) or load(*given))
    with Store.open(sqlite_url) as store:
        for name in ("a", "a-b", "b"):
            put(store, name, NOW, node("a"), *(deployment(f"app-{n}") for n in range(3)))
        client = Client(store)
        for expected in (["a"], ["a", "a-b"], ["a", "a-b", "b"], ["a", "a-b", "b"], ["a", "a-b", "b"]):
            page = client.query(query, after=after)["workloads"]
            found, after = found + [each["id"] for each in page["items"]], page["pageInfo"]["endCursor"]
            assert loads == expected

        assert found == [f"{name}/default/deployment/app-{n}" for name in ("a", "a-b", "b") for n in range(3)]
        assert client.query("{ workloads(first: 1) { totalCount } }") == {"workloads": {"totalCount": 9}}


@pytest.mark.slow
def test_more_rows_take_no_more_statements(store):
    stuck(store, "large", 12, size="large", team="shop")
    for name in ("a", "b", "c"):
        stuck(store, name, 1, team="shop", place=name)

    for_one, _ = statements(Client(store), selector="size=large", first=1)
    assert statements(Client(store), selector="size=large") == (for_one, 12)

    # A state is loaded once, and keeps what its explanations have read of the history.
    client = Client(store, answers_megabytes=0)
    statements(client, selector="team=shop")
    for_one, _ = statements(client, selector="place=a")
    assert statements(client, selector="team=shop") == (for_one, 15)
    assert for_one < 20


def test_the_versions_of_a_workload_are_read_again_only_after_it_has_changed(store, monkeypatch):
    query = "{ workloads { items { explanation { summary } } } }"
    client, fitting, large = Client(store), deployment("api", cpu="1"), deployment("api", cpu="9")
    others = [node("a"), pod_of(large, "api-0", metadata={"creationTimestamp": format_time(BEGAN)})]

    def summary_after(minute, *objects):
        put(store, "prod", BEGAN + minute * MINUTE, *others, *objects)
        return client.query(query)["workloads"]["items"][0]["explanation"]["summary"]

    assert "template was changed" not in summary_after(0, fitting)
    assert "template was changed" in summary_after(1, large)
    monkeypatch.delattr(HistoryReader, "latest_versions")
    assert "template was changed" in summary_after(2, large, pod("new", "other", on="a"))


def test_explaining_more_open_waits_takes_no_more_statements(store):
    stuck(store, "a", 4)
    query = "query ($first: Int) { waits(first: $first) { items { explanation { verdict summary } } } }"

    few, many = (noting_statements(Client(store), query, first=first) for first in (1, 11))

    assert [each["explanation"]["verdict"] for each in many[0]["waits"]["items"]] == ["UNSCHEDULABLE"] * 11
    assert len(many[1]) == len(few[1])


def test_each_workload_gets_its_own_waits_and_a_cursor_to_the_rest(store):
    stuck(store, "a", 2)
    stuck(store, "b", 1)
    query = """query ($first: Int, $after: String) { workloads { items { waits(first: $first, after: $after) {
      totalCount pageInfo { hasNextPage endCursor } items { clusterName podName cause { code } } } } } }"""

    def pages(**variables):
        return [row["waits"] for row in Client(store).query(query, **variables)["workloads"]["items"]]

    first = pages(first=2)
    assert [[f"{each['clusterName']} {each['podName']}" for each in page["items"]] for page in first] == [
        ["a app-0-2", "a app-0-1"],
        ["a app-1-2", "a app-1-1"],
        ["b app-0-2", "b app-0-1"],
    ]
    rest = pages(first=2, after=first[1]["pageInfo"]["endCursor"])[1]
    assert rest["items"] == [{"clusterName": "a", "podName": "app-1-0", "cause": {"code": "TAINT"}}]
    assert pages(first=0)[0] == {"totalCount": 3, "pageInfo": {"hasNextPage": True, "endCursor": None}, "items": []}


def test_only_the_clusters_with_the_label_are_loaded(store, monkeypatch):
    wanted = {"example.com/id": "shop"}
    own = deployment("own", "other")
    own["metadata"]["labels"] = wanted
    put(store, "bare-pod", NOW, pod("bare", labels=wanted))
    put(store, "long-labels", NOW, deployment("long", labels=wanted | {"padding": "x" * 60}))
    put(store, "own-labels", NOW - MINUTE, own)
    put(store, "own-labels", NOW, own, deployment("late", labels=wanted))
    put(store, "without", NOW, deployment("near", labels={"example.com/id": "shop2"}), pod("p", labels={"id": "shop"}))
    loaded, load = set(), StateCache.state
    monkeypatch.setattr(StateCache, "state", lambda *given, **more: loaded.add(given[1].name) or load(*given, **more))

    def names(at=None, **wanted):
        query = "query ($f: WorkloadFilter, $at: DateTime) { workloads(filter: $f, at: $at) { items { name } } }"
        return [row["name"] for row in Client(store).query(query, f=wanted, at=at)["workloads"]["items"]]

    assert names(selector="example.com/id=shop") == ["bare", "long", "late", "own"]
    assert loaded == {"bare-pod", "long-labels", "own-labels"}
    assert names(selector="example.com/id in (shop, x)", at=format_time(NOW - 1)) == ["own"]
    assert names(namespaces=["other"]) == ["own"]
    assert names(selector="example.com/id!=shop", clusters=["without"]) == ["near", "p"]
