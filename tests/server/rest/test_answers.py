"""The answers about the sample fleet. Their JSON is held against GraphQL's, field by field."""

import pytest
import yaml

from tests.support.objects import deployment, node, pod
from tests.support.service import NOW, Client, put, snapshot
from whypod.core.time import MINUTE

FITS, TOO_BIG = (yaml.safe_dump(deployment("fresh", cpu=cpu)) for cpu in ("10m", "900"))
EXPLAINED = '{cluster(name: "prod-eu") {it: workload(kind: "Deployment", namespace: "payments", name: "api") FIELDS}}'
IN_GRAPHQL = {"nodesStaleReason": 'nodesStaleReason: staleReason(kinds: ["Node"])', "nodes": "nodes(first: 5)"}
ONLY_REST = {"summaryLines", "waitedSeconds", "failure"}


def selection(*values):
    """The GraphQL selection of all the fields that these JSON values have."""
    objects = [item for value in values for item in (value if isinstance(value, list) else [value])]
    objects = [each for each in objects if isinstance(each, dict)]
    names = dict.fromkeys(name for each in objects for name in each)
    fields = (f"{IN_GRAPHQL.get(name, name)} {selection(*(each.get(name) for each in objects))}" for name in names)
    return f"{{{' '.join(fields)}}}" if names else ""


def without_empty_lists(value):
    """GraphQL cannot select from a list whose items' fields are not known, nor what only REST has."""
    if isinstance(value, dict):
        value = value | {name: value.get(name) or [] for name in ("known", "device", "addedBy", "removedBy")}
        return {name: without_empty_lists(each) for name, each in value.items() if each != [] and name not in ONLY_REST}
    return list(map(without_empty_lists, value)) if isinstance(value, list) else value


def assert_same(client, rest, query, **variables):
    rest = without_empty_lists(rest)
    data = client.query(query.replace("FIELDS", selection(rest)), **variables)
    while "it" not in data:
        [data] = data.values()
    assert without_empty_lists(data["it"]) == rest


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("pending?first=3", "{it: pendingWorkloads(first: 3) FIELDS}"),
        (
            "pending?cluster=staging,prod-us&placed=false&namespace=search&namespace=ml&at=10m",
            '{it: pendingWorkloads(at: "2026-03-01T11:50:00Z", filter: {clusters: ["staging", "prod-us"],'
            ' placed: false, namespaces: ["search", "ml"]}) FIELDS}',
        ),
        ("taints?since=7d", '{it: taintHistory(filter: {since: "2026-02-22T12:00:00Z"}) FIELDS}'),
        (
            "taints?pool=payments&effect=NoSchedule&at=5m",
            '{it: taintHistory(filter: {pool: "payments", effect: NO_SCHEDULE, since: "2026-03-01T11:55:00Z",'
            ' until: "2026-03-01T11:55:00Z"}) FIELDS}',
        ),
        (
            "timeline?subject=taint,CORDON&first=500",
            "{it: timeline(filter: {subjects: [TAINT, CORDON]}, first: 500) FIELDS}",
        ),
    ],
)
def test_lists_agree_with_graphql(client, path, query):
    rest = client.request("GET", f"/api/v1/{path}").json()

    assert rest["items"]
    for each in rest["items"]:
        each.pop("path", None)
    assert_same(client, rest, query)


def test_clusters_agree_with_graphql(client, get):
    assert_same(client, get("clusters").json()["items"], "{it: clusters FIELDS}")


def test_an_explanation_agrees_with_graphql(client, get):
    rest = get("explain", name="deploy/api").json()

    assert (rest["clusterName"], rest["namespace"], rest["gone"]) == ("prod-eu", "payments", False)
    assert rest["explanation"]["fixes"][0]["commands"]
    assert_same(client, {"explanation": rest["explanation"]}, EXPLAINED)
    assert get("explain", name="deploy/api", format="text").text == rest["explanation"]["summary"] + "\n"


def test_what_if_agrees_with_graphql(client):
    rest = client.request("POST", "/api/v1/what-if?cluster=prod-eu", content="drain pool=web").json()

    assert (rest.pop("clusterName"), rest.pop("staleClusters")) == ("prod-eu", [])
    assert rest["evictions"]["items"]
    query = '{cluster(name: "prod-eu") {it: whatIf(changes: [{pool: "web", drain: true}]) FIELDS}}'
    assert_same(client, rest, query)


def test_a_change_that_could_be_meant_for_several_clusters_lists_them(client, get):
    error = client.request("POST", "/api/v1/what-if", content="cordon --all").json()["error"]

    assert error["code"] == "AMBIGUOUS_NAME"
    assert error["candidates"] == [each["name"] for each in get("clusters").json()["items"]]


def test_the_path_of_a_pending_workload_means_only_that_workload(get):
    for each in get("pending", brief="true").json()["items"]:
        [candidate] = get("why", name=each["path"]).json()["candidates"]

        assert each["explanation"]["summary"] == each["explanation"]["shortCause"]
        assert all(candidate[field] == each[field] for field in ("clusterName", "kind", "namespace", "name"))


def test_why_takes_a_name_that_means_nothing_for_no_error(get):
    answer = get("why", name="payments/apj").json()

    assert (answer["candidates"], answer["explained"]) == ([], None)


@pytest.mark.parametrize("report", ["taints", "flapping", "waits", "stages", "evictions", "usage", "observation"])
def test_reports_agree_with_graphql(client, get, report):
    rest = get(f"reports/{report}", group_by="day,cluster", time_zone="Asia/Tokyo", since="2026-02-24").json()
    rows = {name: rest.pop(name) for name in ("items", "totalCount", "pageInfo")}
    window = 'reports(timeZone: "Asia/Tokyo", since: "2026-02-23T15:00:00Z")'

    assert_same(client, rest, f"{{it: {window} FIELDS}}")
    assert_same(client, rows, f"{{{window} {{it: {report}(groupBy: [DAY, CLUSTER]) FIELDS}}}}")


def test_a_check_agrees_with_graphql(client):
    text = f"{FITS}---\n{TOO_BIG.replace('fresh', 'big').replace('replicas', 'replica')}"
    rest = client.request("POST", "/api/v1/check?cluster=staging", content=text).json()

    assert rest["outcome"] == "FAILED"
    assert rest["findings"]
    assert_same(
        client, rest, 'query ($m: String!) {it: checkManifest(manifest: $m, clusters: ["staging"]) FIELDS}', m=text
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_reads_the_same_in_any_encoding(client, encoding):
    def check(body):
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return client.request("POST", "/api/v1/check?cluster=staging", content=body, headers=headers).json()

    saved = check(f"# Größe + 100%\n{FITS}".replace("\n", "\r\n").encode(encoding))

    assert saved["outcome"] == "PASSED"
    assert saved == check(f"#\n{FITS}")


@pytest.mark.parametrize(
    ("text", "status", "headline"),
    [(FITS, 200, "The manifest passes."), (TOO_BIG, 422, "The manifest fails."), ("# Nothing", 422, "Whether")],
)
def test_a_gate_lets_only_what_is_known_to_fit_pass(client, text, status, headline):
    response = client.request("POST", "/api/v1/check?cluster=staging&gate=true&format=text", content=text)

    assert (response.status_code, response.text[: len(headline)]) == (status, headline)
    assert client.request("POST", "/api/v1/check?cluster=staging", content=text).status_code == 200


def test_pages_follow_each_other_in_json_and_in_text(get):
    whole = [each["name"] for each in get("pending").json()["items"]]
    first = get("pending", first=4).json()
    cursor = first["pageInfo"]["endCursor"]

    assert [each["name"] for each in first["items"] + get("pending", after=cursor).json()["items"]] == whole
    assert get("pending", first=4, format="text").text.endswith(f"after={cursor}\n")


def test_pending_as_text_gives_each_cause(get):
    assert get("pending", cluster="prod-eu", namespace="payments", format="text").text.splitlines() == [
        "1 workload waits in the namespace payments of prod-eu.",
        "  Deployment payments/api: 3 pods for 14 min."
        " Taint dedicated=payments:NoSchedule is not tolerated (on 12 nodes).",
    ]


def test_stale_data_is_said_in_every_form_and_passes_no_gate(store):
    with store.writer("staging", interval=5000) as writer:
        writer.commit(snapshot(NOW, node("n")))
    later = Client(store, NOW + 60 * MINUTE)
    for path in ("pending", "taints", "timeline"):
        assert later.request("GET", f"/api/v1/{path}?cluster=staging").json()["staleClusters"] == ["staging"]
        assert "staging is not current" in later.request("GET", f"/api/v1/{path}?cluster=staging&format=text").text
    assert later.request("POST", "/api/v1/check?cluster=staging", content=FITS).json()["outcome"] == "UNKNOWN"


def test_a_pod_that_is_gone_is_explained_as_of_then_and_odd_names_stay_text(store):
    odd = pod("odd", nodeSelector={"a": "\x1b[31m<b>"})
    put(store, "lab", NOW - 2 * MINUTE, node("n"), odd)
    put(store, "lab", NOW - MINUTE, node("n"))
    client = Client(store)
    text, markdown = (client.request("GET", f"/api/v1/explain?name=odd&format={f}").text for f in ("text", "markdown"))

    assert text.startswith("Pod odd is gone. This is how things stood at 11:58 UTC.")
    assert "[31m<b>" in text
    assert "\x1b" not in text
    assert "<b>" not in markdown


def test_the_whole_report_comes_as_markdown_or_html(client, get):
    page = client.request("GET", "/api/v1/report", headers={"Accept": "text/html,*/*;q=0.8"})

    assert get("report", since="2d").text.startswith("# Scheduling report, 2026-02-27 to 2026-03-01")
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert "<h1>Scheduling report" in page.text
