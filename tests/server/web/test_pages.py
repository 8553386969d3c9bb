"""What holds for every page: errors, headers, and clusters in unusual states."""

from urllib.parse import urljoin

import pytest

from tests.server.web.html_page import read
from tests.server.web.sample import API, ARN
from tests.support.objects import deployment, node, pod, pod_of
from tests.support.service import NOW, Client, put, snapshot
from whypod.core.time import MINUTE
from whypod.fleet import links
from whypod.fleet.request_context import RequestContext
from whypod.ingest.recorder.recorder import Recorder
from whypod.store.store import Store

DAY = 1440 * MINUTE
AS_BROWSER = {"headers": {"Accept": "text/html"}}


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/cluster?cluster=prod-ue", 404, "Did you mean 'prod-"),
        ("/cluster", 400, "The address lacks `cluster`"),
        ("/cluster?cluster=a%00", 400, "NUL"),
        (API + "x", 404, "prod-eu has no Deployment payments/apix"),
        (API + "&groups=7", 400, "Choose among: 10, 100"),
        (links.pod("prod-eu", "a", "b"), 404, "Search for it"),
        (links.node("prod-eu", "b"), 404, "prod-eu has no node b"),
        (links.wait("prod-eu", 10**17), 404, "has no wait"),
        (links.wait("prod-eu", 10**19), 400, "is not the number of a wait"),
        ("/?at=soon", 400, "'soon' is not a time"),
        ("/?at=2020-01-01", 400, "the history begins at"),
        ("/?at=1970-01-01", 400, "the history begins at"),
        ("/taints?at=2020-01-01", 400, "the history begins at"),
        ("/taints?at=0001-01-01", 400, "the history begins at"),
        ("/taints?at=2030-01-01", 400, "in the future"),
        ("/waits?at=2030-01-01", 400, "in the future"),
        ("/reports?at=2030-01-01", 400, "in the future"),
        ("/?at=9999-12-31T23:59:59Z", 400, "in the future"),
        ("/?after=x", 400, "cursor"),
        ("/?selector=a+in", 400, "a in"),
        ("/taints?window=long", 400, "not a length of time"),
        ("/taints?window=0s", 400, "at least a minute"),
        ("/taints?pool=web", 400, "lacks `cluster`"),
        ("/taints?cluster=prod-eu&pool=wbe", 404, "no pool wbe"),
        ("/reports?month=March", 400, "is not a month"),
        ("/nothing/here", 404, "There is no page at this address"),
    ],
)
def test_an_error_is_a_page_that_names_the_cause(sample, path, status, cause):
    page = read(sample, path, status, **AS_BROWSER)
    assert cause in page.all("main")[0].text
    assert "default-src 'none'" in page.response.headers["content-security-policy"]
    assert urljoin(path, page.all("script")[0]["src"]).startswith("/static/")


def test_a_defect_is_a_page_without_its_details(sample, monkeypatch):
    monkeypatch.setattr(RequestContext, "clusters", lambda *_: {}["private detail"])
    page = read(sample, "/", 500)
    assert "Its log has the details" in page.text
    assert "private detail" not in page.response.text


def test_assets_are_cached_only_under_their_version(sample):
    address = urljoin("/", read(sample, "/check").all("script")[0]["src"])
    assert "immutable" in sample.request("GET", address).headers["cache-control"]
    assert sample.request("GET", address + "0").headers["cache-control"] == "no-store"
    assert sample.request("GET", "/static/pages.py").status_code == 404


def test_an_empty_database_says_how_to_fill_it(store):
    assert "whypod import FILE" in read(Client(store), "/").text


def test_a_cluster_without_a_snapshot_does_not_read_as_empty(store):
    with store.writer("new", interval=MINUTE) as writer:
        writer.report_failure("connection refused")
    client = Client(store)
    tile = read(client, "/").part("clusters").text
    assert tile == "newStale Nothing is known about this moment. connection refused"
    assert "nodes" not in read(client, links.cluster("new")).all("main")[0].text


def test_an_old_import_under_an_arn_has_every_view(database_url):
    api = deployment("api", cpu="1")
    tainted = node("n1", labels={"pool": "a"}, taints=["team=x:NoSchedule"])
    with Store.open(database_url) as store:
        put(store, ARN, NOW - 20 * DAY, tainted, api, pod_of(api, "api-1"))
        put(store, ARN, NOW - 19 * DAY, tainted, api, pod_of(api, "api-1"))
        Recorder(store, ARN).catch_up()
        client = Client(store)
        cluster = read(client, read(client, "/").link(ARN))
        assert cluster.all("h1")[0].text == ARN
        assert read(client, cluster.link("Timeline of a")).part("by-node").rows == [
            ["n1", "team=x:NoSchedule", "", "24 h"]
        ]
        assert "team=x:NoSchedule" in read(client, cluster.link("n1")).part("taints").text
        workload = read(client, cluster.link("default/api"))
        assert f"--context {ARN} " in workload.part("command-1").text
        assert "team=x:NoSchedule" in read(client, workload.part("waits").link("api-1")).part("nodes").text
        assert "team=x:NoSchedule" in read(client, cluster.link("Report")).text


def test_a_pinned_link_outlasts_what_it_shows(store):
    api = deployment("api", cpu="8")
    with store.writer("c", interval=MINUTE) as writer:
        writer.commit(snapshot(NOW - MINUTE, node("n1"), api, pod_of(api, "api-1")))
        writer.commit(snapshot(NOW - 1500, node("n1"), api, pod_of(api, "api-1"), continuous=True))
        client, live = Client(store), links.workload("c", "Deployment", "default", "api")
        pinned = read(client, live).link("Link to this moment")
        # This change was made before the page was opened, and stored after it.
        writer.commit(snapshot(NOW - 1000, node("n2"), deployment("other"), continuous=True))
    Recorder(store, "c").catch_up()
    assert "requests 8 cpu" in read(client, pinned).part("nodes").text
    gone = read(client, live)
    assert "It does not exist at this moment" in gone.text
    assert "requests 8 cpu" in read(client, gone.part("waits").link("api-1")).part("nodes").text
    assert "Node n1 was deleted" in read(client, links.node("c", "n1")).part("events").text


@pytest.mark.parametrize(("age", "hatched"), [(15 * MINUTE, [("75.00%", "25.00%")]), (50_000, [])])
def test_a_node_is_hatched_up_to_the_present_only_if_its_cluster_is_stale(store, age, hatched):
    with store.writer("c", interval=MINUTE) as writer:
        writer.commit(snapshot(NOW - 90 * MINUTE, node("n1")))
        writer.commit(snapshot(NOW - age, node("n1"), continuous=True))
    lanes = read(Client(store), links.node("c", "n1") + "&window=1h").part("by-node").all("tbody")
    assert [(each["x"], each["width"]) for lane in lanes for each in lane.all("rect")] == hatched


def test_what_could_not_be_checked_is_listed(store):
    put(store, "c", NOW, node("n1"), pod("a", schedulerName="volcano"))
    page = read(Client(store), links.pod("c", "default", "a"))
    assert "volcano" in page.part("unchecked").text
    assert "Not fully checked" in page.text


def test_each_bad_parameter_gets_its_own_message_and_the_good_ones_apply(sample):
    page = read(sample, "/?selector=a+b+c&namespace=data&stage=LOST&at=soon", 400)
    assert {each["name"] for each in page.all(**{"aria-invalid": "true"})} == {"selector", "stage", "at"}
    assert "'a b c'" in page.part("problem-selector").text
    assert "'LOST'" in page.part("problem-stage").text
    assert page.all("input", name="at")[0]["value"] == "soon"
    assert [row[0] for row in page.part("stuck").rows] == ["data/queue StatefulSet"]
    assert "This page is shown without selector." in page.text
