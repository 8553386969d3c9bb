"""The report on waits equals sums and percentiles that are taken of the waits one by one."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import chain, pairwise
from random import Random
from zoneinfo import ZoneInfo

import pytest

from tests.store.samples import listed, node, watched
from tests.support.report_history import at, insert, wait
from whypod.core.errors import InvalidInputError
from whypod.core.time import DAY, HOUR, SECOND
from whypod.history.reports import Dimension, Figures, Group, Periods, Report, ReportQuery
from whypod.store.db import tables
from whypod.store.reports import records

CLUSTERS, NEWEST = ("prod", "edge", "idle"), at("31 23:00")
GROUPINGS = [[], ["cluster"], ["cause", "taint"], ["cluster", "workload"], ["day"], ["day", "cluster", "pool"]]


@pytest.fixture
def waits(store, database_url, monkeypatch):
    monkeypatch.setattr(records, "_CLUSTER_DAYS_PER_BATCH", 9)  # Two clusters, and then one that has no waits.
    for name in CLUSTERS:
        with store.writer(name, interval=10_000) as writer:
            writer.commit(listed(at("25 00:00"), node("n1")))
            writer.commit(watched(NEWEST))
    random, rows = Random(0), []
    for _ in range(200):
        start = random.randrange(at("25 00:00"), NEWEST, HOUR // 2)
        end = start + random.choice([0, SECOND, 7 * SECOND, HOUR // 2, 5 * HOUR, 2 * DAY])
        traits = {
            "cluster_id": random.choice([1, 2]),
            "workload_name": random.choice(["api", 'a",\\b', "nul\0", "größe"]),
            "cause": random.choice(["CPU", "TAINT"]),
            "taint": random.choice([None, "a=b:NoSchedule"]),
            "pool": random.choice([None, "web"]),
        }
        rows.append(wait(start, end if end <= NEWEST else None, **traits))
    insert(database_url, tables.waits, rows)
    return rows


def expected(waits, question):
    edges = question.periods.edges if "period" in question.keys else (question.periods.since, question.periods.until)
    waited, lengths = defaultdict(int), defaultdict(list)
    for each in waits:
        start, end = each["start_at"], each["end_at"] or NEWEST
        for period, (since, until) in enumerate(pairwise(edges)):
            if start < until and (end > since or start >= since):
                traits = each | {"period": period, "cluster": CLUSTERS[each["cluster_id"] - 1]}
                group = Group(**{key: traits[key] for key in question.keys})
                waited[group] += min(end, until) - max(start, since)
                lengths[group] += [end - start] if end <= until else []

    def row(group):
        found = sorted(lengths[group])
        ranks = {f"p{share}": found[math.ceil(len(found) * share / 100) - 1] if found else None for share in (50, 95)}
        return Figures(group, {"waited": waited[group], "waits": len(found), **ranks})

    def order(group):
        return group.period or 0, -waited[group], [str(getattr(group, key) or "") for key in question.keys]

    return [row(group) for group in sorted(waited, key=order)]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "Europe/Berlin"])  # Berlin's clocks change on the 29th.
def test_rows_and_pages_equal_those_of_the_waits(store, waits, zone):
    days = Periods.days(at("26 18:30"), at("30 22:00"), ZoneInfo(zone))
    questions = [ReportQuery(Report.WAITS, days, CLUSTERS, list(map(Dimension, each))) for each in GROUPINGS]
    for question in questions:
        pages = [store.reader.report(question, 7)]
        while pages[-1].has_next:
            pages.append(store.reader.report(question, 7, pages[-1].end_cursor))
        rows = expected(waits, question)

        assert list(store.reader.report_rows(question)) == rows
        assert [row for page in pages for row in page.items] == rows
        assert {page.total_count for page in pages} == {len(rows)}

    tables_of_a_document = questions[1:4]
    groupings = [(each.group_by, 3) for each in tables_of_a_document]
    by_all = replace(questions[0], group_by=list(chain(*(each.group_by for each in questions))))
    pages = store.reader.report_tables(by_all, groupings)
    assert [page.items for page in pages] == [expected(waits, each)[:3] for each in tables_of_a_document]


def test_no_waits_give_no_rows_and_another_list_s_cursor_is_refused(store, waits):
    question = ReportQuery(Report.WAITS, Periods((at("26 00:00"), NEWEST)), CLUSTERS)
    for clusters in (["idle"], []):
        assert store.reader.report(replace(question, clusters=clusters), 5).total_count == 0
    cursor = store.reader.report(question, 5).end_cursor
    with pytest.raises(InvalidInputError, match="cursor"):
        store.reader.report(replace(question, group_by=[Dimension.CAUSE]), 5, cursor)
