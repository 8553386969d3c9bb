"""Every figure here was worked out from the history in tests/support/report_history.py."""

from dataclasses import astuple, replace
from datetime import UTC, date
from itertools import combinations
from zoneinfo import ZoneInfo

import pytest

from tests.store.samples import GPU, listed, node
from tests.support.report_history import FLAKY, GIB, at, insert, wait, write_history
from whypod.core.errors import InvalidInputError
from whypod.core.time import DAY, HOUR, MINUTE, SECOND
from whypod.history.reports import GROUPINGS, Dimension, Group, Periods, Report, ReportQuery
from whypod.history.teams import Teams
from whypod.store.db import tables

BERLIN = ZoneInfo("Europe/Berlin")
WEEKEND = Periods.days(at("27 23:00"), at("30 22:00"), BERLIN)  # 24, 23 and 24 hours.
UTC_DAYS = Periods.days(at("27 00:00"), at("31 00:00"), UTC)


@pytest.fixture
def history(store, database_url):
    write_history(store, database_url)


def figures(store, report, *group_by, periods=WEEKEND, clusters=("prod",)):
    """Each row as its keys and then its figures."""
    question = ReportQuery(Report(report), periods, clusters, list(map(Dimension, group_by)))
    question = replace(question, teams=Teams("team", {}), remedy_for=lambda *causes: "-".join(causes))
    rows = store.reader.report_rows(question)
    return [(*(key for key in astuple(row.group) if key is not None), *row.values.values()) for row in rows]


def test_figures_over_a_change_of_the_clocks(store, history):
    gpu, flaky = str(GPU), str(FLAKY)
    # g1 has it throughout. g2 got it before the window, and lost it 13 hours into the short day.
    assert figures(store, "taints", "day", "taint") == [
        (0, gpu, 48 * HOUR, 0),
        (0, flaky, 45 * MINUTE, 3),
        (1, gpu, (23 + 13) * HOUR, 0),
        (1, flaky, 15 * MINUTE, 1),
        (2, gpu, 24 * HOUR, 0),
    ]
    # The taint on edge stands, but is known only up to the newest snapshot.
    assert figures(store, "taints", "cluster", "pool", clusters=["prod", "edge"]) == [
        ("prod", "gpu", 108 * HOUR, 0),
        ("edge", 24 * HOUR, 0),
        ("prod", "web", HOUR, 4),
    ]
    assert figures(store, "flapping", "node", "taint") == [("prod", "w1", flaky, 3, 1)]

    # Time waited, number, p50 and p95. The last wait ends after the window, so only its time counts.
    assert figures(store, "waits", "day") == [
        (0, 2 * HOUR + 30 * MINUTE + 30 * SECOND, 3, 20 * SECOND, 3 * HOUR),
        (1, 30 * MINUTE + HOUR, 1, HOUR, HOUR),
        (2, 24 * HOUR, 0, None, None),
    ]
    assert figures(store, "waits", "workload", "cause", "taint") == [
        ("ml", "Deployment", "train", "TAINT", gpu, 27 * HOUR, 1, 3 * HOUR, 3 * HOUR),
        ("shop", "Deployment", "api", "CPU", HOUR + 30 * SECOND, 3, 20 * SECOND, HOUR),
    ]
    assert figures(store, "waits", periods=UTC_DAYS) == [(31 * HOUR + 30 * SECOND, 5, HOUR, 27 * HOUR)]

    # Time held, periods and different workloads. A taint is no detail here, since a scope may hide its value.
    assert figures(store, "stages", "day", "cause", "detail") == [
        (0, "QUOTA", "compute", 3 * HOUR, 0, 1),
        (1, "QUOTA", "compute", 4 * HOUR + 30 * MINUTE, 3, 2),
        (2, "TAINT", 2 * HOUR, 0, 1),
    ]
    assert figures(store, "stages") == [(9 * HOUR + 30 * MINUTE, 3, 2)]

    assert figures(store, "evictions", "day", "namespace") == [(0, "shop", 1), (1, "shop", 1)]
    assert figures(store, "usage", "pool") == [
        ("web", "cpu", 7000 * HOUR, 12_000 * HOUR),
        ("gpu", "memory", 64 * GIB * HOUR, 1024 * GIB * HOUR),
    ]
    half = Periods((at("28 22:30"), at("28 23:00"), at("28 23:15")))
    assert figures(store, "usage", "day", periods=half)[:2] == [
        (0, "cpu", 500 * HOUR, 2000 * HOUR),
        (1, "cpu", 1500 * HOUR, 2000 * HOUR),
    ]
    assert figures(store, "observation", "day", "cluster", clusters=["prod", "edge"]) == [
        (0, "edge", 0, 24 * HOUR),
        (0, "prod", 24 * HOUR, 24 * HOUR),
        (1, "prod", 21 * HOUR, 23 * HOUR),
        (1, "edge", 22 * HOUR, 23 * HOUR),
        (2, "edge", 2 * HOUR, 24 * HOUR),
        (2, "prod", 20 * HOUR, 24 * HOUR),
    ]
    assert figures(store, "evictions", clusters=["edge"]) == []


@pytest.mark.parametrize(
    ("zone", "first", "hours"),
    [
        ("Europe/Berlin", date(2026, 10, 24), [24, 25, 24]),
        ("America/Santiago", date(2026, 9, 5), [24, 23, 24]),  # Its short day has no midnight.
        ("Australia/Lord_Howe", date(2026, 4, 4), [24, 24.5, 24]),
    ],
)
def test_days_have_their_true_lengths(zone, first, hours):
    since = Periods.start_of(first, ZoneInfo(zone))
    edges = Periods.days(since, since + int(sum(hours) * HOUR), ZoneInfo(zone)).edges
    assert [(edges[day + 1] - edges[day]) / HOUR for day in range(len(edges) - 1)] == hours


def test_pages_hold_every_row_once(store, history):
    question = ReportQuery(Report.TAINTS, WEEKEND, ["prod", "edge"], GROUPINGS[Report.TAINTS])
    first = store.reader.report(question, 4)
    rest = store.reader.report(question, 4, first.end_cursor)
    assert (first.total_count, first.has_next, rest.total_count, rest.has_next) == (7, True, 7, False)
    assert first.items + rest.items == list(store.reader.report_rows(question))
    with pytest.raises(InvalidInputError, match="cursor"):
        store.reader.report(ReportQuery(Report.TAINTS, WEEKEND, ["prod"]), 4, first.end_cursor)


def test_only_the_groups_that_are_asked_for(store, history):
    def node_time():
        only = [Group(cluster="edge", taint=str(GPU)), Group(cluster="prod", pool="web", taint=str(FLAKY))]
        question = ReportQuery(Report.TAINTS, UTC_DAYS, ["prod", "edge"], GROUPINGS[Report.TAINTS], only)
        return [row.values["node_time"] for row in store.reader.report_rows(question)]

    assert node_time() == [45 * MINUTE, 24 * HOUR, 15 * MINUTE]
    store.maintenance.roll_up("prod", at("29 00:00"))
    assert node_time() == [45 * MINUTE, 24 * HOUR, 15 * MINUTE]


def test_an_import_observes_no_time_but_its_waits_count(store, database_url):
    with store.writer("prod", interval=None) as writer:
        writer.commit(listed(at("28 12:00"), node("n1", GPU)))
    insert(database_url, tables.waits, [wait(at("28 10:00"), None)])
    assert figures(store, "observation") == [(0, 71 * HOUR)]
    assert figures(store, "waits", "day") == [(0, 0, 1, 2 * HOUR, 2 * HOUR)]
    assert figures(store, "taints") == [(0, 0)]


def everything(store):
    choices = {report: [(), offered] for report, offered in GROUPINGS.items()}
    return {
        (report, group_by): figures(store, report, *group_by, periods=UTC_DAYS, clusters=["prod", "edge"])
        for report in Report
        for group_by in choices[report]
    }


def test_rolling_up_changes_no_figure(store, history):
    expected = everything(store)
    # The percentiles of what is rolled up have two digits: 3 hours are 11,000 seconds.
    by_all = expected[Report.WAITS, GROUPINGS[Report.WAITS]]
    by_all[:] = [(*row[:-2], 11_000_000, 11_000_000) if row[-1] == 3 * HOUR else row for row in by_all]

    assert store.maintenance.roll_up("prod", at("29 17:00")) == at("29 00:00")
    assert store.maintenance.roll_up("prod", at("29 17:00")) == at("29 00:00")
    assert everything(store) == expected

    # The day that ends with the newest snapshot stays detail.
    assert store.maintenance.roll_up("prod", at("31 12:00")) == at("30 00:00")
    assert store.maintenance.roll_up("edge", at("31 12:00")) == at("29 00:00")
    store.maintenance.move_horizon("prod", at("30 00:00"))
    assert sum(store.maintenance.prune("prod")) > 0
    assert everything(store) == expected


def test_rolled_up_days_count_whole_and_once(store, history):
    store.maintenance.roll_up("prod", at("29 00:00"))
    # The UTC 28th stands in for Berlin's, and the detail begins an hour into the short day.
    assert figures(store, "observation", "day") == [
        (0, 24 * HOUR, 24 * HOUR),
        (1, 20 * HOUR, 22 * HOUR),
        (2, 20 * HOUR, 24 * HOUR),
    ]
    edges = [at(moment) for moment in ("27 00:00", "27 13:00", "28 11:00", "29 05:00", "31 00:00")]
    time = {
        pair: sum(row[0] for row in figures(store, "taints", periods=Periods(pair))) for pair in combinations(edges, 2)
    }
    assert time[edges[0], edges[-1]] == (96 + 40 + 1) * HOUR
    assert all(time[a, b] + time[b, c] == time[a, c] for a, b, c in combinations(edges, 3))


def test_dropping_takes_whole_days_that_are_rolled_up(store, history):
    def kept():
        [extent] = store.reader.report_extents(["prod"])
        return extent.kept_from, figures(store, "observation", periods=UTC_DAYS)

    store.maintenance.drop_rollups("prod", at("30 00:00"))
    store.maintenance.roll_up("prod", at("29 00:00"))
    assert kept() == (at("27 00:00"), [(90 * HOUR, 4 * DAY)])
    store.maintenance.drop_rollups("prod", at("28 23:00"))
    assert kept() == (at("28 00:00"), [(66 * HOUR, 4 * DAY)])
    store.maintenance.drop_rollups("prod", at("31 00:00"))
    assert kept() == (at("29 00:00"), [(42 * HOUR, 4 * DAY)])
