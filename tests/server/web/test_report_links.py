"""Every number of waits in a report links to as many waits."""

import pytest

from tests.server.web.html_page import read
from tests.store.samples import watched
from tests.support.report_history import at, insert, wait, write_history
from tests.support.service import Client
from whypod.store.db import tables


def figures_and_totals(client, report):
    links = {each["href"]: each.text for each in report.all("a") if "/waits?" in each["href"] and each.text.isdigit()}
    return [
        (text, read(client, href[1:]).part("total").all("strong")[0].text.split()[0]) for href, text in links.items()
    ]


@pytest.mark.slow
@pytest.mark.parametrize("window", ["since=3d&time_zone=Asia/Kolkata", "at=2026-03-01T02:30"])
def test_every_figure_of_waits_equals_the_total_behind_it(sample, window):
    pairs = figures_and_totals(sample, read(sample, f"/reports?cluster=prod-eu&{window}"))
    assert len(pairs) >= 8
    assert [figure for figure, _ in pairs] == [found for _, found in pairs]


@pytest.mark.slow
def test_a_figure_still_equals_its_waits_after_later_snapshots_and_roll_ups(store, sqlite_url):
    write_history(store, sqlite_url)
    with store.database.write() as connection:
        connection.execute(tables.waits.update().where(tables.waits.c.cause == "CPU").values(cause="RESOURCES"))
    client = Client(store, at("31 00:00"))
    report = read(client, "/reports?cluster=prod")
    with store.writer("prod", interval=10_000) as writer:
        writer.commit(watched(at("31 06:00")))
    insert(sqlite_url, tables.waits, [wait(at("31 05:00"), None)])
    store.maintenance.roll_up("prod", at("29 00:00"))
    client.now = at("31 06:00")

    # One of the five waits still lasts, and the other four are rolled up.
    pairs = figures_and_totals(client, report)
    assert pairs[0] == ("5", "5")
    assert all(figure == found for figure, found in pairs)
    assert "4 are kept only as daily sums" in read(client, report.all("ul")[-1].link("5")).text
