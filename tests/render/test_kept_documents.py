"""A report on a window that has ended does not depend on the clock, so it is kept until a cluster changes."""

import pytest

from tests.support.report_history import at
from whypod.render import document

ENDED = "/api/v1/report?since=2026-03-27&until=2026-03-30&time_zone=Asia/Kolkata"


@pytest.fixture
def readings(monkeypatch):
    """Grows by one each time a document is built."""
    found, read = [], document.ReportReader
    monkeypatch.setattr(document, "ReportReader", lambda *given: found.append(1) or read(*given))
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "times"),
    [
        (ENDED, 1),
        ("/api/v1/report?since=2026-03-27T10:00:00Z&until=2026-03-31&format=html", 1),
        ("/api/v1/report?month=2026-03", 2),
        ("/api/v1/report?since=2026-03-27", 2),
        ("/api/v1/report?since=3d&until=2026-03-30", 2),
    ],
)
def test_only_a_window_that_needs_no_clock_is_kept(client, readings, path, times):
    first, second = (client.request("GET", path) for _ in range(2))
    assert (first.status_code, first.text, len(readings)) == (200, second.text, times)


def test_rolling_up_and_dropping_days_replace_a_kept_document(store, client):
    assert "only sums of UTC days" not in client.request("GET", ENDED).text
    store.maintenance.roll_up("prod", at("29 00:00"))
    rolled_up = client.request("GET", ENDED).text
    assert "only sums of UTC days" in rolled_up
    assert "2026-03-27 to" in rolled_up
    store.maintenance.drop_rollups("prod", at("28 00:00"))
    assert "2026-03-28 to" in client.request("GET", ENDED).text
