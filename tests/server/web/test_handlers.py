"""The views over the sample fleet, whose stories are in demo/fleet.py."""

import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest

from tests.server.web.html_page import read
from tests.server.web.sample import API
from tests.support.callers import bearer, new_token
from tests.support.service import NOW, Client
from whypod.core.time import MINUTE
from whypod.fleet import links
from whypod.store.store import Store

HOUR = 60 * MINUTE
MANUAL = Path(__file__).parents[3] / "docs/using/web.md"


def stuck(page):
    return [row[0] for row in page.part("stuck").rows]


def test_the_fleet_lists_what_has_waited_longest_first(sample):
    page = read(sample, "/")
    assert page.part("stuck").rows[0] == [
        "payments/api Deployment",
        "prod-eu",
        "3",
        "14 min",
        "No node fits",
        "Taint dedicated=payments:NoSchedule is not tolerated (on 12 nodes).",
    ]
    assert "9 stuck workloads 11 waiting pods 3 of 3 clusters with current data" in page.text
    assert sum(int(row[2]) for row in page.part("stuck").rows if not row[2].endswith(" missing")) == 11
    assert page.link("payments/api") == API


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("cluster=prod-eu&namespace=&selector=&placed=", ["payments/api Deployment", "data/queue StatefulSet"]),
        ("namespace=+ml+", ["ml/recommender Deployment", "ml/train-embeddings Job", "ml/embedder Deployment"]),
        ("stage=REFUSED", ["ml/embedder Deployment"]),
        ("selector=app%3Dqueue", ["data/queue StatefulSet"]),
        ("placed=true", ["accounts/profile Deployment"]),
        ("at=13m", ["payments/api Deployment"]),
        ("namespace=shop", []),
    ],
)
def test_filters(sample, query, expected):
    assert stuck(read(sample, f"/?{query}")) == expected


def test_a_cluster_that_was_not_watched_then_comes_first_as_stale(sample):
    page = read(sample, links.fleet(NOW - 33 * HOUR))
    assert page.part("clusters").text.startswith("stagingStale")
    assert "2 of 3 clusters with current data" in page.text


def test_an_explanation_has_its_groups_against_the_rules(sample):
    page = read(sample, API)
    matrix = page.part("nodes")
    assert [each.text for each in matrix.all("th", scope="col")][1:3] == [
        "Taints TaintToleration",
        "Selector and affinity NodeAffinity",
    ]
    meant = matrix.rows[0]
    assert meant[0].startswith("12 nodes Meant for it pool payments")
    assert meant[1:3] == ["✕taint dedicated=payments:NoSchedule is not tolerated", "✓passes"]
    assert sum(int(row[0].split()[0]) for row in matrix.rows) == 31
    assert "11:44:00, written by platform-admin@example.com with kubectl-taint" in page.part("changes").text
    assert "TOLERATION_NEAR_MISS" in page.part("findings").text
    assert [row[-1] for row in page.part("waits").rows] == ["Still waiting"] * 3


def test_a_cause_that_four_rules_report_is_shown_once(sample):
    page = read(sample, links.workload("staging", "deployment", "media", "uploader"))
    assert " ".join(page.part("nodes").rows[0]).count("claim uploads does not exist") == 1


def test_one_node_can_be_asked_about(sample):
    name = read(sample, API).part("nodes").all("a")[0].text
    answer = read(sample, f"{API}&node={name}").part("one-node").text
    assert f"{name} does not fit: taint dedicated=payments:NoSchedule is not tolerated." in answer
    assert "prod-eu has no node like 'nowhere'" in read(sample, f"{API}&node=nowhere").text


def test_a_past_wait_opens_as_of_then(sample):
    waits = read(sample, "/waits?cluster=prod-eu&cause=TAINT&min_duration=30m").part("waits")
    assert [row[3:] for row in waits.rows] == [["40 min", "Taint maintenance=kernel-patch:NoSchedule", "Placed"]] * 2
    link = waits.link("checkout-")
    page = read(sample, link)
    assert "Looking back" in page.text
    assert "The wait ended at 02:50 UTC" in page.text
    # Its nodes are shown with the taint that they had then.
    node = read(sample, page.part("nodes").link("ip-"))
    assert "maintenance=kernel-patch:NoSchedule" in node.part("taints").text
    assert "have waited up to 5 min" in read(sample, f"{link}&at=2026-03-01T02:15").text
    assert "The wait ended at 02:50 UTC" in read(sample, f"{link}&at=2026-03-01T09:00").text


def test_each_kind_of_search_result_leads_to_its_view(sample):
    gone = read(sample, "/waits?name=storefront").part("waits").all("a")[-2].text
    node = read(sample, links.cluster("prod-eu")).part("nodes").all("a")[0].text
    for text, heading in [
        ("deploy/api", "payments/api"),
        ("queue-3", "queue-3"),
        (gone, gone),
        (node, node),
        ("pool/gpu", "Pool gpu"),
    ]:
        link = read(sample, f"/search?q={text}").part("results").link("")
        assert read(sample, link).all("h1")[0].text == heading
    assert "Nothing has such a name" in read(sample, "/search?q=zzzzzz").text
    suggested = read(sample, "/search?q=recomender").part("results").link("prod-us/ml/deployment/recommender")
    assert "ml/recommender" in read(sample, suggested).part("results").text


def test_a_gap_is_drawn_where_it_was_and_listed(sample):
    """staging was not watched from 35 to 31 hours ago."""
    page = read(sample, links.timeline("staging", "data") + "&window=2d")
    for part in ("by-pool", "by-node"):
        [gap] = page.part(part).all("tbody")[0].all("rect", **{"class": "gap"})
        assert float(gap["x"][:-1]) == pytest.approx(100 * 13 / 48, abs=0.6)
        assert float(gap["width"][:-1]) == pytest.approx(100 * 4 / 48, abs=1.1)
    assert "2026-02-28 01:00:00 to 05:00:00 Gap Nothing was observed for 4 h" in page.part("events").text


def test_nodes_that_were_tainted_together_share_a_lane(sample):
    [lane] = read(sample, links.timeline("prod-eu", "payments") + "&window=1h").part("by-node").rows
    assert lane[0].startswith("12 nodes alike")
    assert lane[1:] == ["dedicated=payments:NoSchedule", "", "16 min"]


def test_a_report_ends_at_the_moment_and_offers_its_rows(sample):
    page = read(sample, "/reports?cluster=prod-eu&since=2026-02-27&at=2026-02-28T06:00:00Z")
    assert "prod-eu, from 2026-02-27 00:00 UTC until 2026-02-28 06:00 UTC" in page.text
    for link in page.part("downloads").all("a"):
        response = sample.request("GET", urljoin("/", link["href"]))
        assert response.headers["whypod-until"] == "2026-02-28T06:00:00.000Z"
        assert "staging" not in response.text


@pytest.mark.slow
def test_every_link_and_form_keeps_the_moment(sample):
    """Two pages of each view, as far as links lead. Links that say another moment are for changing it."""
    moment = "2026-03-01T11:57:00Z"
    # The waits that lasted then come first, since one that had ended is explained as of its own time.
    queue, seen = [f"/waits?counted=overlapping&at={moment}", f"/?at={moment}", f"/search?q=api&at={moment}"], {}
    while queue:
        path = queue.pop(0)
        of_view = seen.setdefault(urlsplit(path).path, set())
        if len(of_view) == 2 or path in of_view:
            continue
        of_view.add(path)
        page = read(sample, path)
        if path.startswith("/risks"):
            assert "Risks have no history" in page.text
            continue
        assert page.all("input", type="datetime-local")[0]["value"] == moment[:-1]
        for form in page.all("form"):
            [field] = form.all("input", name="at") or page.all("input", name="at", form=form["id"])
            assert field["value"].startswith(moment[:-1])
        steps = page.all("nav", **{"class": "steps"})
        exempt = [link for part in [*steps, *page.all("footer"), *page.all(id="downloads")] for link in part.all("a")]
        for link in page.all("a"):
            if link not in exempt and not link.all("time") and not link["href"].startswith("#"):
                assert parse_qs(urlsplit(link["href"]).query)["at"] == [moment], (path, link.text)
                queue.append(urljoin("/", link["href"]).partition("#")[0])
    views = "/ /cluster /search /workload /pod /wait /waits /taints /node /reports /capacity /check"
    views += " /pools /pool /mismatches /risks"
    assert sorted(seen) == sorted(views.split())


@pytest.mark.parametrize("path", re.findall(r"`(/[a-z]*(?:\?\S+)?)`", MANUAL.read_text()))
def test_the_addresses_in_the_manual_open(sample, path):
    node = read(sample, API).part("nodes").all("a")[0].text if "NODE" in path else ""
    assert read(sample, path.replace("NODE", node)).all("h1")


@pytest.mark.slow
def test_a_scope_hides_other_teams_and_node_names_in_every_view(sample_fleet_url, tmp_path):
    shutil.copy(sample_fleet_url.removeprefix("sqlite:///"), tmp_path / "copy.db")
    scopes = {"pay": {"clusters": ["prod-eu"], "namespaces": ["payments"], "node_names": False}}
    with Store.open(f"sqlite:///{tmp_path / 'copy.db'}") as store:
        client = Client(store, access={"tokens": True}, scopes=scopes)
        paths = ["/", API, "/waits", "/search?q=api", "/reports", links.cluster("prod-eu"), "/taints"]
        paths.append(links.timeline("prod-eu", "payments"))
        shown = {}
        for scope in ("all", "pay"):
            headers = bearer(new_token(store, scope, [scope]))
            node = read(client, API, headers=headers).part("nodes").link("")
            shown[scope] = " ".join(read(client, path, headers=headers).response.text for path in [*paths, node])
        for hidden in ("ip-10-42", "prod-us", "data/queue", "kube-proxy", "storefront"):
            assert hidden in shown["all"]
            assert hidden not in shown["pay"]
