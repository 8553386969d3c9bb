"""Reports by team equal sums that are taken of a seeded history, one record and one hour at a time."""

from collections import Counter, defaultdict
from random import Random

import pytest

from tests.store.samples import gone, listed, node, put, watched
from tests.support.report_history import at, eviction, held, insert, wait
from tests.support.service import Client
from whypod.core.time import DAY, HOUR, MINUTE, SECOND, format_time
from whypod.fleet.questions.report_window import ReportWindow, TeamChoice
from whypod.fleet.questions.reports import Reports
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.history.reports import Dimension, Report
from whypod.kube.policies import Namespace
from whypod.kube.snapshot import Listing, Snapshot
from whypod.store.db import tables
from whypod.store.store import Store

BEGIN, MIDDLE, NEWEST = at("20 00:00"), at("24 00:00"), at("28 00:00") + 30 * MINUTE
CLUSTERS, NAMESPACES = ("prod", "edge"), ("shop", "ml", "ci", "never-seen")
LISTED_FROM = {"prod": BEGIN, "edge": at("21 07:00")}
REMEDIES = {
    ("RESOURCES", None): "ADD_CAPACITY",
    ("TAINT", "dedicated=gpu:NoSchedule"): "TOLERATE_TAINT",
    ("TAINT", "node.kubernetes.io/not-ready:NoSchedule"): "REPAIR_NODES",
    ("TOPOLOGY_SPREAD", None): "RELAX_PLACEMENT",
}


class History:
    """Namespaces change on the hour. No record begins or ends in the minute before or after, when labels also count."""

    def __init__(self, store, url, seed):
        self.random, self.labels, self.records = Random(seed), {}, defaultdict(list)
        for cluster in CLUSTERS:
            with store.writer(cluster, interval=DAY * 100) as writer:
                for snapshot in self._snapshots(cluster):
                    writer.commit(snapshot)
        for _ in range(150):
            self._add_records()
        for table, rows in self.records.items():
            insert(url, table, rows)
        position = {"until": NEWEST, "sequence": 3, "next_id": 1, "stages_since": BEGIN}
        insert(url, tables.recorders, [position | {"cluster_id": number} for number in (1, 2)])

    def _new_labels(self):
        random = self.random
        labels = {"team": random.choice(["red", "blue", "green"]), "example.com/owner": random.choice("ab")}
        # A long set is stored apart from its namespace.
        return dict(random.sample(sorted(labels.items()), random.randint(0, 2))) | {"x": "y" * random.choice([1, 63])}

    def _snapshots(self, cluster):
        first, changes = LISTED_FROM[cluster], []
        live = {name: Namespace(uid=name, name=name, labels=self._new_labels()) for name in NAMESPACES[:3]}
        if first > BEGIN:
            yield listed(BEGIN, node("n1"))
        yield Snapshot(first, [Listing("Namespace", list(live.values()), first)], continuous=first > BEGIN)
        for hour in range(first, NEWEST, HOUR):
            name = self.random.choice(NAMESPACES[:3])
            if hour > first and self.random.random() < 0.2:
                if name == "ci" and name in live and self.random.random() < 0.5:
                    changes.append(gone(hour, live.pop(name)))
                else:
                    uid = live[name].uid if name in live else f"{name}-{hour}"
                    live[name] = Namespace(uid=uid, name=name, labels=self._new_labels())
                    changes.append(put(hour, live[name]))
            self.labels |= {(cluster, name, hour): each.labels for name, each in live.items()}
        yield watched(NEWEST, *changes)

    def _add_records(self):
        random = self.random
        start = random.randrange(BEGIN, NEWEST - HOUR, HOUR) + random.randint(2, 20) * MINUTE
        end = start + random.choice([0, 7 * SECOND, 30 * MINUTE, 5 * HOUR, 2 * DAY, 20 * DAY])
        end = end if end <= NEWEST else None
        whose = {"cluster_id": random.choice([1, 2]), "namespace": random.choice(NAMESPACES)}
        cause, taint = random.choice(list(REMEDIES))
        self.records[tables.waits].append(wait(start, end, cause=cause, taint=taint, **whose))
        period = held(
            start, end, random.choice("abc"), *random.choice([("REFUSED", "QUOTA"), ("STARTING", "IMAGE")]), "x"
        )
        self.records[tables.stage_periods].append(period | whose)
        self.records[tables.evictions].append(eviction(start) | whose)

    def team_at(self, cluster, namespace, moment, label):
        near = (
            self.labels.get((cluster, namespace, each - each % HOUR))
            for each in (moment, moment - MINUTE, moment + MINUTE)
        )
        labels = next(filter(None, near), None)
        return "(unknown)" if labels is None else labels.get(label, "(none)")

    def sums(self, table, keys, since, until, label="team", keep=lambda _: True):
        """For each group: the seconds within the window, the number that ended in it, and the different workloads."""
        seconds, counts, workloads = Counter(), Counter(), defaultdict(set)
        for record in self.records[table]:
            start = record.get("start_at", record.get("at"))
            end = record.get("end_at", start) or NEWEST
            last = max(end - 1, start)
            cuts = {
                hour + step for hour in range(start - start % HOUR, end + HOUR, HOUR) for step in (-MINUTE, 0, MINUTE)
            }
            moments = [start, *sorted(each for each in cuts if start < each < end)]
            for moment, following in zip(moments, [*moments[1:], end], strict=True):
                cluster = CLUSTERS[record["cluster_id"] - 1]
                traits = record | {
                    "cluster": cluster,
                    "day": format_time(moment)[:10],
                    "team": self.team_at(cluster, record["namespace"], moment, label),
                    "remedy": REMEDIES.get((record.get("cause"), record.get("taint"))),
                }
                if since <= moment < until and keep(traits):
                    group = tuple(traits[key] for key in keys)
                    seconds[group] += (following - moment) // SECOND
                    counts[group] += moment <= last and following == end
                    workloads[group].add((cluster, record["namespace"], record["workload_name"]))
        return {group: (seconds[group], counts[group], len(workloads[group])) for group in seconds}


GROUPINGS = [
    (Report.WAITS, tables.waits, ["team"]),
    (Report.WAITS, tables.waits, ["day", "cluster", "team", "namespace"]),
    (Report.WAITS, tables.waits, ["team", "remedy"]),
    (Report.STAGES, tables.stage_periods, ["team", "stage"]),
    (Report.EVICTIONS, tables.evictions, ["day", "team"]),
]
FIGURES = {Report.WAITS: slice(0, 2), Report.STAGES: slice(0, 3), Report.EVICTIONS: slice(1, 2)}


def reports_of(store, since, until, choice=TeamChoice(), scope=EVERYTHING):  # noqa: B008
    fleet = Client(store, NEWEST, scopes={"shop": {"namespaces": ["shop"]}}).fleet
    return Reports(fleet.request_context(scope), ReportWindow(since, until), None, choice)


def figures(report, row):
    return tuple(row.values.get(name) for name in ("total_seconds", "count", "workload_count"))[FIGURES[report]]


def group_of(row, keys):
    return tuple(row.labels["cluster_name" if key == "cluster" else key] for key in keys)


def assert_equal_sums(history, reports, **options):
    for report, table, keys in GROUPINGS:
        rows = reports.page(report, list(map(Dimension, keys)), 500).items
        expected = history.sums(table, keys, reports.since, reports.until, **options)
        assert expected
        assert {group_of(row, keys): figures(report, row) for row in rows} == {
            group: each[FIGURES[report]] for group, each in expected.items()
        }


def prune_until(store, moment):
    for cluster in CLUSTERS:
        store.maintenance.move_horizon(cluster, store.maintenance.roll_up(cluster, moment))
        assert sum(store.maintenance.prune(cluster)) > 0


@pytest.mark.slow
def test_sums_equal_those_of_the_history_before_and_after_it_is_rolled_up(store, database_url):
    history = History(store, database_url, seed=1)
    assert {team for (team,) in history.sums(tables.waits, ["team"], BEGIN, NEWEST)} == {
        *("red", "blue", "green", "(none)", "(unknown)")
    }
    assert_equal_sums(history, reports_of(store, at("21 05:00"), at("26 17:00")))
    for rolled_up_until in (None, at("26 00:00")):
        if rolled_up_until:
            prune_until(store, rolled_up_until)
        assert_equal_sums(history, reports_of(store, BEGIN, None))
        owner = TeamChoice("example.com/owner", ["a", "(unknown)"])
        assert_equal_sums(
            history,
            reports_of(store, at("21 00:00"), at("27 00:00"), owner),
            label=owner.label,
            keep=lambda traits: traits["team"] in ("a", "(unknown)"),
        )
        of_shop = reports_of(store, BEGIN, None, scope=Scope(frozenset(["shop"])))
        assert_equal_sums(history, of_shop, keep=lambda traits: traits["namespace"] == "shop")
        assert {namespace for _, namespace in of_shop.teams.changes} == {"shop"}

        later = reports_of(store, MIDDLE, at("28 00:00"))
        assert (later.previous.since, later.previous.until) == (BEGIN, MIDDLE)
        rows = list(later.compared_rows(Report.WAITS, [Dimension.TEAM, Dimension.REMEDY]))
        expected = history.sums(tables.waits, ["team", "remedy"], BEGIN, MIDDLE)
        assert {(row.group.team, row.group.remedy) for row in rows} >= set(expected)
        assert [figures(Report.WAITS, row.previous) for row in rows] == [
            expected.get((row.group.team, row.group.remedy), (0, 0))[:2] for row in rows
        ]


@pytest.mark.slow
def test_the_waits_behind_a_figure_are_as_many_as_it_says(store, database_url):
    history = History(store, database_url, seed=2)
    prune_until(store, at("22 00:00"))
    for (team,), (_, count, _) in history.sums(tables.waits, ["team"], BEGIN, at("26 17:00")).items():
        reports = reports_of(store, BEGIN, at("26 17:00"), TeamChoice(teams=[team]))
        pages = [reports.counted_waits({}, 0, False, 5, None)]
        while pages[-1].page.has_next:
            pages.append(reports.counted_waits({}, 0, False, 5, pages[-1].page.end_cursor))
        waits = [wait for each in pages for wait, _ in each.page.items]

        assert len({each.id for each in waits}) == pages[0].page.total_count == count - pages[0].rolled_up
        assert [each.start for each in waits] == sorted((each.start for each in waits), reverse=True)
        last_instants = [(each.cluster, each.pod.workload.namespace, max(each.end - 1, each.start)) for each in waits]
        assert {history.team_at(*each, "team") for each in last_instants} <= {team}


def history_of_shop(store, url, *changes):
    """The namespace is red, and then changes as given. One pod waits from the 20th until the 23rd."""
    shop = Namespace(uid="shop", name="shop", labels={"team": "red"})
    with store.writer("prod", interval=DAY * 100) as writer:
        writer.commit(listed(BEGIN, shop))
        relabelled = (
            put(moment, Namespace(uid="shop", name="shop", labels={"team": team})) for moment, team in changes
        )
        writer.commit(watched(NEWEST, *relabelled))
    insert(url, tables.waits, [wait(BEGIN, at("23 00:00"))])
    store.maintenance.move_horizon("prod", store.maintenance.roll_up("prod", MIDDLE))
    list(store.maintenance.prune("prod"))


def hours_by_team(store):
    rows = reports_of(store, BEGIN, None).page(Report.WAITS, [Dimension.TEAM], 10).items
    return {row.group.team: row["total_seconds"] / 3600 for row in rows}


def test_days_that_an_earlier_release_rolled_up_are_unknown_unless_the_labels_held_all_day(sqlite_url):
    with Store.open(sqlite_url) as store:
        history_of_shop(store, sqlite_url, (at("21 06:00"), "blue"))
        assert hours_by_team(store) == {"red": 30, "blue": 42}
        with store.database.write() as connection:
            connection.execute(tables.daily_waits.update().values(labelled_at=None))
            connection.execute(tables.facts.delete().where(tables.facts.c.end_at < MIDDLE))
        assert hours_by_team(store) == {"(unknown)": 48, "blue": 24}


def test_old_labels_are_deleted_with_the_last_day_that_needs_them(sqlite_url):
    with Store.open(sqlite_url) as store:
        history_of_shop(store, sqlite_url, (at("21 06:00"), "blue"), (at("22 06:00"), "green"))
        store.maintenance.drop_rollups("prod", at("22 00:00"))
        store.maintenance.move_horizon("prod", store.maintenance.roll_up("prod", at("25 00:00")))
        list(store.maintenance.prune("prod"))

        assert hours_by_team(store) == {"blue": 6, "green": 18}
        assert len(store.reader.versions_of("prod", ("Namespace", "", "shop"), None, None, 10)) == 2
