from tests.ingest.recorder.watching import API, MAINTENANCE, at, replica, web
from tests.support.objects import deployment, node, workload
from tests.support.service import Client
from whypod.core.time import format_time

BIG = workload("StatefulSet", "db", "data", cpu="64")
BATCH = deployment("batch", nodeSelector={"pool": "batch"})
WAITS = """query ($filter: WaitFilter, $first: Int, $after: String) {
  waits(filter: $filter, first: $first, after: $after) {
    totalCount staleClusters pageInfo { endCursor } items { podName overlapsGap durationSeconds }
} }"""
EXPLAINED = """query ($name: String, $at: DateTime) { waits(filter: {workloadName: $name}) { items {
  periods { startedAt endedAt causes { code detail } } explanation(at: $at) { verdict summary }
} } }"""


def time(seconds):
    return format_time(at(seconds))


def a_bad_hour(cluster):
    """`gone` and its node are deleted, `late` waits through an outage, and `db-0` still waits."""
    batch = node("batch-1", labels={"pool": "batch"}, taints=[MAINTENANCE])
    cluster.begin(web(), batch, API, BIG, replica("victim", on="web-1"))
    cluster.put(10, web("web-1", MAINTENANCE))
    cluster.put(20, replica("gone", 20, refused="no"))
    cluster.put(30, late := replica("late", 30, of=BATCH, refused="no"))
    cluster.put(100, web())
    cluster.put(105, replica("gone", 20, on="web-1"))
    cluster.put(200, web("web-1", "drain:NoExecute"))
    cluster.put(201, replica("victim", on="web-1", evicted=True))
    cluster.delete(202, replica("victim"), replica("gone"), web())
    cluster.commit(300)
    cluster.return_from_outage(900, batch, late)
    cluster.delete(950, late)
    cluster.put(960, replica("db-0", 960, of=BIG, refused="no"))
    cluster.record(1000)
    return Client(cluster.store, at(1000))


def test_filters_and_pages(cluster):
    client = a_bad_hour(cluster)

    def names(**wanted):
        return [each["podName"] for each in client.query(WAITS, filter=wanted)["waits"]["items"]]

    assert names() == names(clusters=["prod"]) == ["db-0", "late", "gone"]
    assert names(namespaces=["data"]) == names(workloadKind="statefulset") == names(open=True) == ["db-0"]
    assert names(workloadName="api") == names(outcome="PLACED") == names(until=time(25)) == ["gone"]
    assert names(cause="TAINT") == ["db-0", "late", "gone"]
    assert (names(cause="RESOURCES"), names(anyCause="RESOURCES")) == ([], ["db-0"])
    assert names(minDurationSeconds=41) == names(open=False) == ["late", "gone"]
    assert names(minDurationSeconds=40, since=time(951)) == ["db-0"]
    assert names(namespaces=[]) == []

    first = client.query(WAITS, first=1)["waits"]
    rest = client.query(WAITS, after=first["pageInfo"]["endCursor"])["waits"]
    assert (first["totalCount"], rest["totalCount"], rest["staleClusters"]) == (3, 3, [])
    assert [tuple(each.values()) for each in first["items"] + rest["items"]] == [
        ("db-0", False, 40),
        ("late", True, 920),
        ("gone", False, 85),
    ]
    assert client.error(WAITS, filter={"clusters": ["prd"]})[0] == "NOT_FOUND"
    assert "minDurationSeconds" in client.error(WAITS, filter={"minDurationSeconds": -1})[1]


def test_explanation_outlives_pod_and_node(cluster):
    client = a_bad_hour(cluster)

    def wait(name, **moment):
        return client.query(EXPLAINED, name=name, **moment)["waits"]["items"][0]

    assert wait("api")["periods"] == [
        {"startedAt": time(20), "endedAt": time(100), "causes": [{"code": "TAINT", "detail": MAINTENANCE}]},
        {"startedAt": time(100), "endedAt": time(105), "causes": [{"code": "NOT_BLOCKED", "detail": None}]},
    ]
    assert MAINTENANCE in wait("api")["explanation"]["summary"]
    assert wait("api")["explanation"]["verdict"] == wait("db")["explanation"]["verdict"] == "UNSCHEDULABLE"
    assert wait("api", at=time(102))["explanation"]["verdict"] == "SCHEDULABLE"
    assert "outside the wait" in client.error(EXPLAINED, name="api", at=time(106))[1]


def test_the_start_of_a_wait_is_explained_though_the_pod_was_seen_later(cluster):
    cluster.begin(web("web-1", MAINTENANCE))
    cluster.put(20.4, replica("p", 20, refused="no"))
    cluster.put(100, web(cpu="100m"))
    cluster.delete(500, replica("p"))
    cluster.record(600)

    (wait,) = Client(cluster.store, at(600)).query(EXPLAINED, name="api", at=time(20))["waits"]["items"]

    assert wait["periods"][0]["startedAt"] == time(20)
    assert MAINTENANCE in wait["explanation"]["summary"]


def test_from_a_span_and_from_a_workload(cluster):
    found = a_bad_hour(cluster).query("""{
      taintHistory { items { nodeName blockedWaits { items { podName } } evictions { items { podName } } } }
      cluster(name: "prod") {
        workload(kind: "Deployment", namespace: "default", name: "api") { waits { items { podName } } }
      }
      evictions(filter: {workloadName: "api"}) { items { podName taint { text } } }
      later: evictions(filter: {since: "2026-03-01T12:04:00Z"}) { totalCount }
    }""")

    def pods(page):
        return [each["podName"] for each in page["items"]]

    spans = found["taintHistory"]["items"]
    assert [(each["nodeName"], pods(each["blockedWaits"]), pods(each["evictions"])) for each in spans] == [
        ("web-1", [], ["victim"]),
        ("web-1", ["gone"], []),
        ("batch-1", ["db-0", "late"], []),
    ]
    assert pods(found["cluster"]["workload"]["waits"]) == ["gone"]
    assert found["evictions"]["items"] == [{"podName": "victim", "taint": {"text": "drain:NoExecute"}}]
    assert found["later"]["totalCount"] == 0


def test_cluster_that_is_not_being_recorded_is_stale(cluster):
    cluster.begin(web())
    cluster.record()
    cluster.commit(3600)

    assert Client(cluster.store, at(3600)).query(WAITS)["waits"]["staleClusters"] == ["prod"]
