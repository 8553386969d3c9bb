"""The list of risks through GraphQL, REST and the web page, and as the terminal completes it."""

import pytest

from tests.advice.risks.helpers import rolling, running
from tests.support.objects import deployment, node, pod
from tests.support.service import NOW, Client, put
from whypod.core.time import format_time
from whypod.fleet.questions.risks import answer_risks
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.ingest.recorder.recorder import Recorder
from whypod.ingest.recorder.risks import assess
from whypod.questions.risks import RisksQuery
from whypod.settings import Settings
from whypod.store.store import Store

RISKS = """query($after: String, $filter: WorkloadRiskFilter) { risks(first: 2, after: $after, filter: $filter) {
  totalCount asOf unassessedClusters staleClusters pageInfo { hasNextPage endCursor }
  items { clusterName workloadName kind resolved cause fix commands workload { name } explanation { verdict } }
} }"""
ALL = [("eu", "web", "STRANDED"), ("us", "web", "STRANDED"), ("eu", "cart", "NODE_LOSS"), ("us", "cart", "NODE_LOSS")]


def cluster(taints=("team=secret:NoSchedule",)):
    return [
        node("old", labels={"pool": "web"}, taints=taints),
        node("worker-1", labels={"pool": "cart"}),
        node("worker-2", labels={"pool": "cart"}),
        node("spare", labels={"pool": "web"}, taints=taints),
        pod("neighbour", "bank", on="worker-2", host_port=80),
        *running(rolling(deployment("web", nodeSelector={"pool": "web"})), "old"),
        *running(rolling(deployment("cart", "shop", nodeSelector={"pool": "cart"}, host_port=80), 0, 1), "worker-1"),
    ]


def assess_cluster(store, name):
    recorder = Recorder(store, name, watched=False)
    recorder.catch_up()
    assess(store, Settings(), recorder.recorded_state())


@pytest.fixture
def store(database_url):
    with Store.open(database_url) as store:
        for name in ("us", "eu"):
            put(store, name, NOW - 2000, *cluster(taints=()))
            put(store, name, NOW - 1000, *cluster())
        yield store


@pytest.mark.slow
def test_it_is_unknown_until_it_is_assessed_and_then_paged_by_urgency(store):
    client = Client(store)
    unknown = client.query(RISKS)["risks"]
    assert (unknown["items"], unknown["asOf"], unknown["unassessedClusters"]) == ([], None, ["eu", "us"])
    text = client.request("GET", "/api/v1/risks?format=text").text
    assert text.startswith("The risks are unknown.")
    assert "eu and us have not been assessed" in client.request("GET", "/risks").text

    # No snapshot comes between these answers and the kept ones above.
    assess_cluster(store, "eu")
    text = client.request("GET", "/api/v1/risks?format=text&kind=ZONE_LOSS").text
    assert text.startswith("No known risk of the kind ZONE_LOSS in eu,")
    assess_cluster(store, "us")
    first = client.query(RISKS)["risks"]
    second = client.query(RISKS, after=first["pageInfo"]["endCursor"])["risks"]
    assert [
        (each["clusterName"], each["workloadName"], each["kind"]) for each in first["items"] + second["items"]
    ] == ALL
    assert (first["totalCount"], first["asOf"], second["pageInfo"]["hasNextPage"]) == (
        4,
        format_time(NOW - 1000),
        False,
    )
    assert "What changed: taint team=secret:NoSchedule was added to old and spare" in first["items"][0]["cause"]
    assert first["items"][0]["explanation"] == {"verdict": "UNSCHEDULABLE"}
    assert client.query(RISKS, filter={"clusters": ["us"], "namespaces": ["shop"]})["risks"]["totalCount"] == 1
    assert client.request("GET", "/api/v1/risks?format=text&kind=ZONE_LOSS").text.startswith("No risk of the kind")
    page = client.request("GET", "/risks?kind=NODE_LOSS").text
    assert "shop/cart" in page
    assert "default/web" not in page


def test_a_risk_that_has_gone_since_the_assessment_says_so(store):
    assess_cluster(store, "eu")
    put(store, "eu", NOW, *cluster(taints=()))
    found = Client(store).query(RISKS, filter={"clusters": ["eu"]})["risks"]
    assert [(each["resolved"], each["fix"] is None) for each in found["items"]] == [(True, True), (False, False)]
    assert (found["asOf"], found["staleClusters"]) == (format_time(NOW - 1000), ["eu"])


def test_the_terminal_assesses_what_no_background_work_has_and_pages_both_together(store):
    assess_cluster(store, "us")
    fleet, found, after = Client(store).fleet, [], None
    for _ in ALL:
        page = answer_risks(fleet.request_context(EVERYTHING), RisksQuery(first=1, after=after), assess_now=True)
        assert (page.total_count, page.is_complete) == (4, True)
        found += [(each.cluster_name, each.workload_name, each.kind) for each in page.items]
        after = page.page_info.next_cursor
    assert (found, after) == (ALL, None)
    assert [each.cluster for each in store.reader.assessments()] == ["us"]


def test_a_scope_sees_its_own_risks_and_no_hidden_name(store):
    assess_cluster(store, "eu")
    scopes = {"shop": {"namespaces": ["shop"], "node_names": False}}
    fleet = Client(store, scopes=scopes).fleet
    [whole] = answer_risks(fleet.request_context(EVERYTHING), RisksQuery(namespace=["shop"])).items
    assert "worker-1" in whole.cause
    assert "bank/neighbour" in whole.cause
    page = answer_risks(fleet.request_context(Scope(frozenset(["shop"]))), RisksQuery())
    assert (page.total_count, page.items[0].resolved) == (1, False)
    assert not [word for word in ("worker", "bank", "neighbour") if word in repr(page)]
