import pytest
import sqlalchemy as sa

from tests.support.objects import deployment, node, pod_of
from tests.support.service import NOW, put
from whypod.core.errors import DatabaseUnavailableError
from whypod.store.reader import HistoryReader
from whypod.store.store import Store

JSON = {"content-type": "application/json"}
MANIFEST = '"{kind: Pod, apiVersion: v1, metadata: {name: p}, spec: {containers: [{name: a, image: a}]}}"'


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("GET", {}, "No GraphQL query"),
        ("GET", {"params": {"query": "{ __typename }", "variables": "{"}}, "not valid JSON"),
        ("POST", {"json": {}}, "No GraphQL query"),
        ("POST", {"content": "null", "headers": JSON}, "No GraphQL query"),
        ("POST", {"content": "{ clusters { name } }", "headers": JSON}, "line 1 column 3"),
        ("POST", {"content": b"\xff\x00\xfe", "headers": JSON}, "not valid JSON"),
        ("POST", {"content": "[" * 5000, "headers": JSON}, "not valid JSON"),
        ("POST", {"json": [{"query": "{ __typename }"}]}, "not an object"),
        ("POST", {"json": {"query": 1}}, "`query` must be a string"),
        ("POST", {"json": {"query": "{ __typename }", "variables": "{}"}}, "`variables` must be an object"),
        ("POST", {"json": {"query": "query A { __typename }", "operationName": "B"}}, "Unknown operation"),
        ("POST", {"data": {"query": "{ __typename }"}}, "content type"),
    ],
)
def test_a_request_that_cannot_be_run_is_told_how_to_ask(client, method, options, cause):
    response = client.request(method, "/graphql", **options)

    [error] = response.json()["errors"]
    assert (response.status_code, error["extensions"]) == (400, {"code": "INVALID_INPUT"})
    assert cause in error["message"]
    assert "Content-Type: application/json" in error["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_is_read_as_editors_save_it(client, encoding):
    body = '{"query": "{ __typename }"}\r\n'.encode(encoding)

    assert client.request("POST", "/graphql", content=body, headers=JSON).json() == {"data": {"__typename": "Query"}}


@pytest.mark.parametrize(
    ("query", "variables", "code", "advice"),
    [
        ("{ clusters {", {}, "INVALID_QUERY", "Check the query at `locations`."),
        ("{ nonsense }", {}, "INVALID_QUERY", "for the schema and examples."),
        ("{ clustres { name } }", {}, "INVALID_QUERY", "Did you mean 'clusters'"),
        ("query ($n: Int) { waits(first: $n) { totalCount } }", {"n": "x"}, "INVALID_QUERY", "Check `variables`"),
        ("query ($n: String!) { cluster(name: $n) { name } }", {}, "INVALID_QUERY", "Check `variables`"),
        ("query ($t: DateTime) { workloads(at: $t) { totalCount } }", {"t": "x"}, "INVALID_INPUT", "$t"),
    ],
)
def test_a_mistake_in_the_query_says_what_to_do(client, query, variables, code, advice):
    for _ in ("fresh", "cached"):
        found, message = client.error(query, **variables)
        assert (found, message.count(advice)) == (code, 1)


@pytest.fixture
def damaged(store, client, tmp_path):
    """The specs and labels of cluster `bad` are overwritten."""
    web = deployment("web", cpu="64")
    for name in ("bad", "good"):
        put(store, name, NOW, node("a"), web, pod_of(web, "web-1"))
    engine = sa.create_engine(f"sqlite:///{tmp_path / 'whypod.db'}")

    def damage(rows):
        its_own = "cluster_id = (SELECT id FROM clusters WHERE name = 'bad')"
        with engine.begin() as connection:
            connection.exec_driver_sql(f"UPDATE {rows} SET body = x'017b' WHERE {its_own}")
        return client

    yield damage
    engine.dispose()


def blamed(answer):
    assert all("cluster bad cannot be read" in error["message"] for error in answer["errors"])
    return {(error["extensions"]["code"], error["extensions"]["cluster"]) for error in answer["errors"]}


@pytest.mark.parametrize(
    "field",
    [
        "workloads { staleClusters items { clusterName } }",
        "pendingPods { staleClusters items { clusterName } }",
        "pendingWorkloads { staleClusters items { clusterName } }",
        'search(text: "web") { staleClusters items { clusterName } }',
        f"checkManifest(manifest: {MANIFEST}) {{ staleClusters items: placements {{ clusterName }} }}",
    ],
)
def test_a_list_leaves_out_the_cluster_that_cannot_be_read_and_says_so(damaged, field):
    answer = damaged("contents").answer(f"{{ found: {field} }}")

    assert answer["data"] == {"found": {"staleClusters": ["bad"], "items": [{"clusterName": "good"}]}}
    assert blamed(answer) == {("UNAVAILABLE", "bad")}


def test_only_the_fields_that_need_the_unreadable_state_are_null(damaged, monkeypatch):
    client, loads, load = damaged("facts"), [], Store.load
    monkeypatch.setattr(Store, "load", lambda *given: loads.append(given[1]) or load(*given))
    answer = client.answer("""{
      pendingWorkloads { items { pendingPodCount labels { key } pods { totalCount } explanation { verdict } } }
      clusters { kubernetesVersion unreadableKinds { kind } nodes { totalCount } pods { totalCount }
        workloads { totalCount } }
      daemonSetGaps { staleClusters } drift { staleClusters }
    }""")

    bad, good = answer["data"]["pendingWorkloads"]["items"]
    assert bad == {"pendingPodCount": 1, "labels": None, "pods": None, "explanation": None}
    assert good["explanation"] == {"verdict": "UNSCHEDULABLE"}
    assert [each["nodes"]["totalCount"] for each in answer["data"]["clusters"]] == [0, 1]
    assert answer["data"]["daemonSetGaps"] == answer["data"]["drift"] == {"staleClusters": ["bad"]}
    assert blamed(answer) == {("UNAVAILABLE", "bad")}
    assert loads == ["good"]


def test_an_outage_of_the_database_is_an_error_of_the_fields_that_need_it(client, monkeypatch):
    def fail(_):
        raise DatabaseUnavailableError("Cannot use the database.")

    monkeypatch.setattr(HistoryReader, "heads", fail)
    response = client.request("POST", "/graphql", json={"query": "{ clusters { name } }"})

    [error] = response.json()["errors"]
    assert (response.status_code, error["path"], error["extensions"]["code"]) == (200, ["clusters"], "UNAVAILABLE")
    assert client.query("{ __typename }") == {"__typename": "Query"}
    assert client.request("GET", "/api/v1/clusters").status_code == 503


def test_a_defect_that_hits_every_cluster_is_blamed_on_none(damaged, client, monkeypatch):
    monkeypatch.setattr(HistoryReader, "waiting_pods", lambda *_: 1 / 0)

    assert client.error("{ pendingPods { totalCount } }")[0] == "INTERNAL"
