"""Tallies and sums must change no answer. Lists are checked against plain Python, over every row."""

import shutil
from contextlib import closing
from itertools import combinations, product
from random import Random
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from benchmarks.fleet.builder import write_past
from benchmarks.fleet.plan import END, FleetPlan, FleetSize
from benchmarks.fleet.present import write_present
from whypod.core.time import DAY, HOUR, MINUTE
from whypod.history.reports import Dimension, Periods, Report, ReportQuery
from whypod.history.spans import SpanFilter, TaintSet
from whypod.history.waits import CauseCode, WaitFilter, WaitOutcome
from whypod.kube.selectors import parse_selector
from whypod.kube.visibility import VisibleNamespaces
from whypod.store.db import tables
from whypod.store.db.database import Database
from whypod.store.maintenance.transfer import copy_into_postgresql
from whypod.store.reader import HistoryReader
from whypod.store.store import Store

PLAN = FleetPlan(FleetSize(3, 12, 6, days=18, taint_spans=900, waits=450, services=30, services_per_cluster=12))
NAMES = [cluster.name for cluster in PLAN.clusters]
STAMPED = "DeletionCandidateOfClusterAutoscaler"
SELECTORS = (
    "pool=spot",
    "pool=system",
    "pool!=general",
    "pool in (gpu,data),capacity-type",
    "!pool",
    "pool!=spot,!other",
    "no=such",
    "kubernetes.io/hostname,pool=spot",
    "kubernetes.io/hostname!=no-such",
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet") / "db"
    with Store.open(f"sqlite:///{path}") as store:
        for cluster in PLAN.clusters:
            write_present(store, cluster)
    write_past(PLAN, path)
    return path


@pytest.fixture
def url(file, empty_database_url):
    if empty_database_url.startswith("sqlite"):
        shutil.copy(file, sa.make_url(empty_database_url).database)
    else:
        copy_into_postgresql(file, empty_database_url)
    return empty_database_url


def summarize(store):
    return sum(1 for name in NAMES for _ in store.maintenance.summarize(name))


class Rows:
    def __init__(self, url, random):
        self.random = random
        with closing(Database(url)) as database, database.read() as connection:

            def read(table):
                return connection.execute(sa.select(table)).all()

            self.names = {row.id: row.name for row in read(tables.clusters)}
            self.spans, self.waits = read(tables.taint_spans.table), read(tables.waits)
            self.causes = {(row.cluster_id, row.wait_id, row.cause) for row in read(tables.wait_causes)}
            self.labels = {}
            for row in read(tables.label_spans.table):
                self.labels.setdefault(row.node_uid, {})[row.key] = row.value

    def maybe(self, *values):
        return self.random.choice(values) if self.random.random() < 0.25 else None

    def common(self, rows):
        """With edges that fall on those of rows, of days and of weeks."""
        row, day = self.random.choice(rows), self.random.randrange(PLAN.start, END) // DAY * DAY
        moments = [row.start_at, row.end_at or END, day, day - day % (7 * DAY), PLAN.start + HOUR, END - DAY]
        since, until = sorted(self.random.choices(moments, k=2))
        return {
            "clusters": self.maybe(NAMES[:1], NAMES[1:]),
            "since": self.random.choice((since, None)),
            "until": self.random.choice((until, None)),
            "least_duration": self.maybe(MINUTE, 4**9, DAY, (row.end_at or END) - row.start_at),
        }

    def newest_first(self, rows, wanted):
        return [
            row
            for row in sorted(rows, key=lambda row: (row.start_at, row.cluster_id, row.id), reverse=True)
            if self.names[row.cluster_id] in (wanted.clusters or NAMES)
            and (row.end_at is None or row.end_at >= (wanted.since or 0))
            and row.start_at <= (wanted.until or END)
            and (row.end_at or END) - row.start_at >= (wanted.least_duration or 0)
        ]

    def check_spans(self, store):
        like, selector = self.random.choice(self.spans), self.maybe(*SELECTORS)
        same = {name: self.maybe(getattr(like, name)) for name in ("key", "value", "effect", "pool")}
        wanted = SpanFilter(
            **self.common(self.spans),
            **same,
            changed_only=bool(self.maybe(True)),
            node_selector=selector and parse_selector(selector),
            among=self.maybe(TaintSet([STAMPED], {}, {"dedicated": ["data"]})),
        )
        expected = [
            f"{row.cluster_id}-{row.id}"
            for row in self.newest_first(self.spans, wanted)
            if all(value in (None, getattr(row, name)) for name, value in same.items())
            and not (wanted.changed_only and row.last_seen_absent_at is None)
            and (not selector or wanted.node_selector.matches(self.labels[row.node_uid]))
            and (not wanted.among or row.key == STAMPED or (row.key, row.value) == ("dedicated", "data"))
        ]
        check_pages(store.reader.taint_spans, wanted, expected, lambda span: span.id)

    def check_waits(self, store):
        visible = VisibleNamespaces(frozenset([self.maybe(self.waits[0].namespace, "s*") or "*"]))
        wanted = WaitFilter(
            **self.common(self.waits),
            cause=self.maybe(CauseCode.RESOURCES),
            any_cause=self.maybe(CauseCode.TAINT, CauseCode.RESOURCES),
            outcome=self.maybe(*WaitOutcome),
            workload_kind=self.maybe("Deployment"),
        )
        expected = [
            (self.names[row.cluster_id], row.id)
            for row in self.newest_first(self.waits, wanted)
            if all(
                getattr(wanted, name) in (None, getattr(row, name)) for name in ("cause", "outcome", "workload_kind")
            )
            and (not wanted.any_cause or (row.cluster_id, row.id, wanted.any_cause) in self.causes)
            and visible.includes(row.namespace)
        ]
        reader = HistoryReader(store.database, lambda _: visible)
        check_pages(reader.waits, wanted, expected, lambda it: (it[0].cluster, it[0].id))


def check_pages(read, wanted, expected, identity):
    size = len(expected) * 2 // 3
    first = read(wanted, size)
    second = read(wanted, size + 2, first.end_cursor)
    assert first.total_count == len(expected), wanted
    assert list(map(identity, first.items + second.items)) == expected, wanted


@pytest.mark.slow
def test_lists_are_exact_before_and_after_tallies_and_pruning(url):
    random = Random(1)

    def check(times):
        rows = Rows(url, random)
        for _ in range(times):
            rows.check_spans(store)
            rows.check_waits(store)

    with Store.open(url) as store:
        check(2)
        assert summarize(store) > 0
        assert summarize(store) == 0
        check(16)
        store.maintenance.move_horizon(NAMES[1], PLAN.start + 5 * DAY)
        list(store.maintenance.prune(NAMES[1]))
        check(4)
        assert summarize(store) > 0
        check(4)


@pytest.mark.slow
def test_a_window_is_counted_exactly_wherever_in_a_week_its_ends_lie(url):
    spans = Rows(url, None).spans
    moments = range(PLAN.start - DAY, END, 2 * DAY + 5 * HOUR)
    with Store.open(url) as store:
        summarize(store)
        for since, until in combinations(moments, 2):
            if until >= PLAN.start:
                expected = sum(row.start_at <= until and (row.end_at or END) >= since for row in spans)
                assert store.reader.taint_spans(SpanFilter(since=since, until=until), 1).total_count == expected


def test_a_least_duration_is_counted_exactly_also_when_its_tallied_weeks_are_kept(file, tmp_path):
    url = f"sqlite:///{shutil.copy(file, tmp_path / 'db')}"
    rows = Rows(url, None)
    with Store.open(url) as store:
        summarize(store)
        for since in (None, PLAN.start + DAY, PLAN.start + 2 * DAY, END - 8 * DAY):
            for least, pool in product((MINUTE, 2 * MINUTE), (None, "spot")):
                spans, waits = (
                    SpanFilter(since=since, least_duration=least, pool=pool),
                    WaitFilter(since=since, least_duration=least),
                )
                expected = [row for row in rows.newest_first(rows.spans, spans) if pool in (None, row.pool)]
                assert store.reader.taint_spans(spans, 1).total_count == len(expected)
                assert store.reader.waits(waits, 1).total_count == len(rows.newest_first(rows.waits, waits))


def test_counts_read_the_tallies(file, tmp_path):
    """Without this, the test above would pass if they were never used."""
    url = f"sqlite:///{shutil.copy(file, tmp_path / 'db')}"
    with Store.open(url) as store, closing(Database(url)) as database:

        def counts():
            selected = SpanFilter(node_selector=parse_selector("pool"))
            pages = (
                store.reader.taint_spans(SpanFilter()),
                store.reader.taint_spans(selected),
                store.reader.waits(WaitFilter()),
            )
            return [page.total_count for page in pages]

        before = counts()
        for _ in zip(range(2), store.maintenance.summarize(NAMES[0]), strict=False):
            pass
        with database.write() as connection:
            for tally in (tables.taint_tallies, tables.labelled_taint_tallies, tables.wait_tallies):
                is_one = (tally.c.serial == 1) & (tally.c.at == connection.scalar(sa.func.min(tally.c.at)))
                connection.execute(tally.update().where(is_one).values(count=tally.c["count"] + 1))
        assert counts() == [count + 1 for count in before]


@pytest.mark.slow
def test_reports_are_the_same_from_the_sums_of_finished_days(url):
    utc, berlin = ZoneInfo("UTC"), ZoneInfo("Europe/Berlin")
    windows = [Periods.days(PLAN.start, END, utc), Periods.days(END - 9 * DAY - HOUR, END - 2 * DAY, berlin)]
    windows.append(Periods.days(END - 9 * DAY, END - 2 * DAY, ZoneInfo("Asia/Kolkata")))
    groupings = {
        Report.TAINTS: ([Dimension.DAY], [Dimension.CLUSTER, Dimension.TAINT]),
        Report.FLAPPING: ([Dimension.TAINT],),
        Report.USAGE: ([Dimension.POOL],),
    }
    questions = [
        ReportQuery(report, days, NAMES, by) for days in windows for report in groupings for by in groupings[report]
    ]

    def answers():
        rows = ((each, row) for each in questions for row in store.reader.report_rows(each))
        return {(id(each), row.group, name): value for each, row in rows for name, value in row.values.items()}

    with Store.open(url) as store:
        from_detail = answers()
        summarize(store)
        assert answers() == pytest.approx(from_detail, rel=1e-12)
        # Rolling up the same days for good must not count them twice.
        store.maintenance.roll_up(NAMES[0], PLAN.start + 3 * DAY)
        assert answers() == pytest.approx(from_detail, rel=1e-12)
