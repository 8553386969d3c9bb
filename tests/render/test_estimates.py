"""Requests and idle resources that are not exact say so in each front end."""

import pytest

from tests.support.report_history import at, insert
from whypod.store.db import tables

GRAPHQL = '{ pools(clusters: ["prod"], name: "web") { items { usage { notes } idle { notes } } } }'
PATHS = [
    "/api/v1/reports/usage?",
    "/api/v1/reports/idle.csv?",
    "/api/v1/pool-history?pool=web&",
    "/api/v1/report?",
    "/pools?",
    "/pool?name=web&",
]


@pytest.mark.slow
def test_every_answer_says_when_changes_were_measured_together(client, url):
    insert(url, tables.pool_estimates, [{"start_at": at("30 10:00"), "end_at": at("30 10:05")}])
    note = "estimates for some of the time in prod"

    def answer(path, since):
        response = client.request("GET", f"{path}cluster=prod&since={since}")
        assert response.status_code == 200
        return response.text + response.headers.get("Whypod-Notes", "")

    for path in PATHS:
        assert note in answer(path, "2026-03-30")
    assert note not in answer(PATHS[0], "2026-03-30T10:05:00Z")
    assert note in answer(f"{PATHS[0]}compare=true&", "2026-03-30T12:00:00Z")
    assert client.request("POST", "/graphql", json={"query": GRAPHQL}).text.count(f"{note} (5 min)") == 2


def test_a_window_that_cuts_an_hour_of_the_earlier_release_says_so(client):
    def notes(zone):
        return client.request("GET", f"/api/v1/reports/usage?cluster=prod&time_zone={zone}").text

    assert "hourly means" in notes("Asia/Kolkata")
    assert "hourly means" not in notes("Europe/Berlin")
