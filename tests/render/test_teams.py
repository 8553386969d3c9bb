"""Teams, remedies and the window before, in each front end, on the history of tests/support/report_history.py."""

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from tests.store.samples import listed, node, watched
from tests.support.report_history import at, insert, wait
from tests.support.service import Client
from whypod.cli import main
from whypod.core.errors import ForbiddenError
from whypod.core.time import parse_time
from whypod.fleet.questions.report_window import ReportWindow, TeamChoice
from whypod.fleet.questions.reports import Reports
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.kube.policies import Namespace
from whypod.render.html import to_html
from whypod.store.db import tables
from whypod.store.store import Store

LAST_TWO_DAYS = "since=2026-03-29&until=2026-03-31&cluster=prod"


@pytest.mark.slow
def test_the_command_compares_and_says_what_would_have_prevented_the_waits(store, url):
    arguments = ["report", f"--database-url={url}", "--since=2026-03-29", "--until=2026-03-31", "--cluster=prod"]
    text = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    # Before: waits of 3 h, 1 h, 10 s and 20 s. Then one of 27 h, for a taint. No namespace was ever collected.
    assert "The window before runs from 2026-03-27 00:00 UTC until 2026-03-29 00:00 UTC." in text
    assert "- **1** waits (-75% from 4)" in text
    lines = text.replace("\\(", "(").replace("\\)", ")").splitlines()
    assert "| (unknown) | 27 | 4 | +574% | 1 | 27 h | 27 h |" in lines
    assert "| ml | 27 | 3 | +800% | 1 | 27 h | 27 h |" in lines
    assert "| shop | 0 | 1 | -100% | 0 | - | - |" in lines
    assert any(line.startswith("| Refused | Quota | compute | 3.5 |") for line in lines)
    assert "| Tolerate the taint, or take it off | 27 | 3 | +800% | 1 | 27 h | 27 h |" in lines
    assert "| Raise the quota of the namespace or queue | 3.5 | 4 | -12% | 2 | 3 |" in lines

    of_one_team = CliRunner().invoke(main, [*arguments, "--team=web", "--team-label=owner"]).stdout
    assert "- **0** waits (none before)" in of_one_team
    assert "whose label owner was web at the time" in of_one_team


@pytest.mark.slow
def test_rest_and_csv_have_the_figures_of_the_window_before(client):
    path = f"/api/v1/reports/waits{{}}?{LAST_TWO_DAYS}&group_by=team,remedy&compare=true"
    row, gone = client.request("GET", path.format("")).json()["items"]
    assert (gone["totalSeconds"], gone["p50Seconds"], gone["previous"]["totalSeconds"]) == (0, None, 3630)
    assert (row["group"]["team"], row["group"]["remedy"]) == ("(unknown)", "TOLERATE_TAINT")
    assert (row["totalSeconds"], row["previous"]["totalSeconds"]) == (27 * 3600, 3 * 3600)
    assert client.request("GET", path.format(".csv")).text.splitlines() == [
        "\ufeffteam,remedy,count,total_seconds,p50_seconds,p95_seconds,previous_count,previous_total_seconds,"
        "previous_p50_seconds,previous_p95_seconds",
        "'(unknown),TOLERATE_TAINT,1,97200,97200,97200,1,10800,10800,10800",
        "'(unknown),UNKNOWN,0,0,,,3,3630,20,3600",
    ]
    assert "(unknown), Tolerate the taint, or take it off: Pod-hours 27 (before: 3), Waits 1 (before: 1)" in (
        client.request("GET", path.format("") + "&format=text").text
    )
    assert "No namespace had the label teem." in client.request("GET", path.format("") + "&team_label=teem").text
    whole = client.request("GET", "/api/v1/reports/waits?compare=true").json()
    assert whole["items"][0]["previous"] is None
    assert "the history does not cover it" in whole["notes"][-1]
    for bad, message in (("team=team=web", "is not a team"), ("team_label=a b", "is not a label's key")):
        assert message in client.request("GET", f"/api/v1/reports/waits?{bad}").text


@pytest.mark.slow
def test_graphql_pages_through_the_groups_of_both_windows(client):
    def page(arguments):
        query = f"""{{ reports(clusters: ["prod"], since: "2026-03-29T00:00:00Z") {{
            waits(groupBy: [NAMESPACE], first: 1, {arguments}) {{
                totalCount pageInfo {{ hasNextPage endCursor }}
                items {{ group {{ namespace }} count previous {{ count }} }}
        }} }} }}"""
        return client.request("POST", "/graphql", json={"query": query}).json()

    first = page("compare: true")["data"]["reports"]["waits"]
    last = page(f'compare: true, after: "{first["pageInfo"]["endCursor"]}"')["data"]["reports"]["waits"]

    assert (first["totalCount"], first["pageInfo"]["hasNextPage"], last["pageInfo"]["hasNextPage"]) == (2, True, False)
    assert first["items"] + last["items"] == [
        {"group": {"namespace": "ml"}, "count": 1, "previous": {"count": 1}},
        {"group": {"namespace": "shop"}, "count": 0, "previous": {"count": 3}},
    ]
    assert "needs `compare: true`" in page("compare: false")["errors"][0]["message"]


@pytest.mark.slow
def test_a_full_table_keeps_the_group_that_got_better(client, url):
    small = [wait(at("30 01:00"), at("30 01:01"), namespace=f"n{number}") for number in range(20)]
    insert(url, tables.waits, small)

    text = client.request("GET", f"/api/v1/report?{LAST_TWO_DAYS}").text
    assert "| shop | 0 | 1 | -100% | 0 | - | - |" in text.splitlines()


@pytest.mark.slow
def test_the_sample_fleet_has_a_namespace_that_changed_hands(sample_fleet_url):
    query = """{ reports(clusters: ["prod-eu"], since: "2026-02-26T00:00:00Z", until: "2026-03-01T00:00:00Z",
                         teams: ["web", "retail"]) {
        teamLabel previousSince previousUntil
        waits(groupBy: [TEAM, NAMESPACE], compare: true) {
            items { group { team namespace } count previous { count } }
        }
        remedies: waits(groupBy: [REMEDY], first: 1) { items { group { remedy remedyText } } }
    }
    before: reports(clusters: ["prod-eu"], since: "2026-02-23T00:00:00Z", until: "2026-02-26T00:00:00Z") {
        since until waits(groupBy: [TEAM, NAMESPACE]) { items { group { team namespace } count } }
    } }"""
    with Store.open(sample_fleet_url) as store:
        found, earlier = Client(store).request("POST", "/graphql", json={"query": query}).json()["data"].values()

    def of_shop(reports):
        return {
            each["group"]["team"]: each for each in reports["waits"]["items"] if each["group"]["namespace"] == "shop"
        }

    now, before = of_shop(found), of_shop(earlier)
    assert [found[name] for name in ("teamLabel", "previousSince", "previousUntil")] == [
        "team",
        earlier["since"],
        earlier["until"],
    ]
    assert (set(now), set(before)) == ({"web", "retail"}, {"web", "retail"})
    assert now["web"]["count"] == 0
    assert all(now[team]["previous"]["count"] == before[team]["count"] for team in now)
    assert found["remedies"]["items"] == [
        {"group": {"remedy": "ADD_CAPACITY", "remedyText": "Add nodes sooner, or request less"}}
    ]


@pytest.mark.parametrize(
    ("asked", "since", "until"),
    [
        ({"month": "2026-03"}, "2026-02-01T00:00Z", "2026-03-01T00:00Z"),
        ({"month": "2026-03", "time_zone": "Europe/Berlin"}, "2026-01-31T23:00Z", "2026-02-28T23:00Z"),
        ({"month": "2026-04"}, "2026-03-01T00:00Z", "2026-03-10T12:00Z"),  # As much of it as has passed of April.
        ({}, "2026-02-10T00:00Z", "2026-03-11T12:00Z"),
        (
            {"since": at("29 22:00"), "until": at("30 22:00"), "time_zone": "Europe/Berlin"},
            "2026-03-28T23:00Z",
            "2026-03-29T22:00Z",
        ),
        ({"since": at("20 10:00"), "until": at("20 13:00")}, "2026-03-20T07:00Z", "2026-03-20T10:00Z"),
        ({"month": "2026-01"}, None, None),
    ],
)
def test_the_window_before(sqlite_url, asked, since, until):
    now = parse_time("2026-04-10T12:00Z")
    with Store.open(sqlite_url) as store:
        with store.writer("prod", interval=10_000) as writer:
            writer.commit(listed(parse_time("2025-12-15T00:00Z"), node("n1")))
            writer.commit(watched(now))
        before = Reports(
            Client(store, now).fleet.request_context(EVERYTHING), ReportWindow.read(**asked), None
        ).previous

    assert (before and (before.since, before.until)) == (since and (parse_time(since), parse_time(until)))


def test_a_scope_that_hides_nodes_cannot_group_by_a_label_that_names_one(store):
    fleet = Client(store, at("31 00:00"), scopes={"shop": {"namespaces": ["shop"], "node_names": False}}).fleet
    with pytest.raises(ForbiddenError, match="hides the values"):
        Reports(fleet.request_context(Scope(frozenset(["shop"]))), ReportWindow(), None, TeamChoice("example.com/node"))


@pytest.mark.slow
def test_the_statements_of_a_document_do_not_grow_with_clusters_or_teams(store):
    def statements():
        found, request = [], Client(store, at("31 00:00")).fleet.request_context(EVERYTHING)
        reports = Reports(request, ReportWindow(at("29 00:00"), at("31 00:00")), None)

        def note(_connection, _cursor, statement, *_):
            found.append(statement)

        sa.event.listen(store.database.engine, "before_cursor_execute", note)
        assert "Before" in to_html(reports)
        sa.event.remove(store.database.engine, "before_cursor_execute", note)
        return found

    def add_cluster(name):
        spaces = [Namespace(uid=f"n{n}", name=f"n{n}", labels={"team": f"t{n}", "x": "y" * 63}) for n in range(20)]
        with store.writer(name, interval=10_000) as writer:
            writer.commit(listed(at("27 00:00"), node("n1"), *spaces))
            writer.commit(watched(at("31 00:00")))

    # Up to ten clusters, the document also loads their states, for the taints that match nothing.
    for number in range(11):
        add_cluster(f"first-{number}")
    few = statements()
    for number in range(10):
        add_cluster(f"more-{number}")
    many = statements()

    assert len(many) == len(few) <= 100
    # The waits are the largest table that it reads: once for the window, and once for the one before.
    assert sum("JOIN waits" in statement for statement in many) == 2
